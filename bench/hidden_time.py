"""Slowdowns that short slices and CPU time would hide, and drift between separate runs."""

import contextlib
import io
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.experiments import experiment
from bench.figures import Figure
from bench.verdicts import NEIGHBOUR
from compiler_opt.analysis.comparison import compare_results
from compiler_opt.api.commands import measure_path

_PROJECT = """cmake_minimum_required(VERSION 3.21)
project(hidden CXX)
add_executable(hidden main.cpp)
target_link_libraries(hidden benchmark)
"""
# With SLOW, each of the first three takes 10% longer on average.
_SOURCE = """
#include <benchmark/benchmark.h>
#include <sys/prctl.h>
#include <time.h>
#include <numeric>
#include <vector>

static volatile int slow = SLOW;
static unsigned long Steps(unsigned long x, long steps) {
  for (; steps; --steps) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
  return x;
}
static void Rare(benchmark::State& state) {
  unsigned long x = 1;
  long left = state.range(0);
  for (auto _ : state) {
    x = Steps(x, 10);
    if (!--left) x = Steps(x, slow * (left = state.range(0)));
    benchmark::DoNotOptimize(x);
  }
}
BENCHMARK(Rare)->Arg(1000)->Arg(1000000);

static long Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}
static void Wait(benchmark::State& state) {
  prctl(PR_SET_TIMERSLACK, 1);
  for (auto _ : state) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 100; clock() < end;) Now();
    const timespec wait{0, 1000000};
    if (slow) nanosleep(&wait, nullptr);
  }
}
BENCHMARK(Wait);

static void Sum(benchmark::State& state) {
  const std::vector<int> numbers(1 << 20, 1);
  for (auto _ : state) benchmark::DoNotOptimize(std::accumulate(numbers.begin(), numbers.end(), 0));
}
BENCHMARK(Sum);
BENCHMARK_MAIN();
"""
_EXPERIMENTS = 20


def run(folder: Path) -> Iterator[Figure]:
    source = folder / "source"
    source.mkdir()
    (source / "CMakeLists.txt").write_text(_PROJECT)
    (source / "main.cpp").write_text(_SOURCE)
    variants = {"base": ["-DSLOW=0"], "slow": ["-DSLOW=1"]}
    suite = {"kind": "cmake", "source": source}
    results = experiment(folder, variants, suite=suite, filter="Rare|Wait")
    for row in compare_results(*results.values()).rows:
        yield Figure(f"planted 10% in {row.case[1]}", 100 * row.change, "%", at_least=8, at_most=12)

    def measure(variant: str):
        path = folder / "builds" / f"{variant}-plain" / "hidden"
        with contextlib.redirect_stderr(io.StringIO()):
            return measure_path(path, [], None, None, counters=["time"], filter="Sum")

    # The two differ in one word of data, which this case does not read.
    false = 0
    for _ in range(_EXPERIMENTS):
        base = measure("base")
        with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as neighbour:
            try:
                (row,) = compare_results(base, measure("slow")).rows
            finally:
                neighbour.kill()
        false += row.verdict != "inconclusive"
    yield Figure("separate runs, one of them busy: false verdicts, of 20", false, "", at_most=2)
