"""False verdicts on time beside a busy neighbour, ours and those of Google Benchmark's compare.py.

Each experiment has three variants: a baseline, the same code again, and one with a planted change.
"""

import contextlib
import io
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from compiler_opt.analysis.comparison import compare_results
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.experiment.commands import run_config
from compiler_opt.support import process

_COMPARE_PY = Path("/usr/share/benchmark/compare.py")
_EXPERIMENTS = 20
# For both tools. The defaults, 10 samples of 0.05 s, would take twice as long.
_REPETITIONS, _MIN_TIME = 20, 0.01

_SOURCE = """
#include <benchmark/benchmark.h>

// Each step waits for the last, so the time is in proportion to their number.
static void Chain(benchmark::State& state, int steps, int shift) {
  unsigned long x = 1;
  for (auto _ : state) {
    for (int i = 0; i < steps; ++i) x = (x ^ x >> shift) * 0x9e3779b97f4a7c15;
    benchmark::DoNotOptimize(x);
  }
}

static void Walk(benchmark::State& state) {
  static unsigned table[1 << 17];
  for (unsigned i = 0; i < 1 << 17; ++i) table[i] = (i * 1664525 + 1013904223) % (1 << 17);
  unsigned at = 0;
  for (auto _ : state) {
    for (int i = 0; i < 1000; ++i) at = table[at];
    benchmark::DoNotOptimize(at);
  }
}

BENCHMARK_CAPTURE(Chain, planted, STEPS, 29);
BENCHMARK_CAPTURE(Chain, short, 100, 31);
BENCHMARK(Walk);
BENCHMARK_MAIN();
"""
_PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(verdicts CXX)
find_package(benchmark REQUIRED)
add_executable(cases cases.cpp)
target_link_libraries(cases PRIVATE benchmark::benchmark)
"""
_CONFIG = f"""
counters = ["time"]
repetitions = {_REPETITIONS}
min_time = {_MIN_TIME}
measure_same_code = true
record_code_size = false
suite = {{kind = "cmake", source = "source"}}
variants.base.flags = ["-DSTEPS=2000"]
variants.same.flags = ["-DSTEPS=2000"]
variants.slow.flags = ["-DSTEPS=2100"]
"""
# Spells of copying memory and of rest, of up to a second each. It ends when its parent does.
_NEIGHBOUR = """
import os, random, time
random.seed(1)
parent, data = os.getppid(), bytearray(32 << 20)
while os.getppid() == parent:
    end = time.monotonic() + random.random()
    while time.monotonic() < end:
        bytes(data)
    time.sleep(random.random() / 2)
"""


def run(folder: Path) -> Iterator[Figure]:
    if not _COMPARE_PY.exists():
        raise UsageError(f"There is no {_COMPARE_PY}: sudo apt-get install libbenchmark-tools")
    (folder / "source").mkdir()
    (folder / "source" / "cases.cpp").write_text(_SOURCE)
    (folder / "source" / "CMakeLists.txt").write_text(_PROJECT)
    (folder / "experiment.toml").write_text(_CONFIG)
    with subprocess.Popen([sys.executable, "-c", _NEIGHBOUR]) as neighbour:
        try:
            outcomes = [(*_ours(folder), _theirs(folder)) for _ in range(_EXPERIMENTS)]
        finally:
            neighbour.kill()
    false, found, theirs = map(sum, zip(*outcomes, strict=True))
    yield Figure("A/A experiments with a false verdict, of 20", false, "", at_most=3)
    yield Figure("the same for compare.py", theirs, "")
    yield Figure("planted 5% slowdown found, of 20", found, "", at_least=18)


def _ours(folder: Path) -> tuple[bool, bool]:
    """Whether a case or the geomean of the same code has a verdict, and the change is found."""
    with contextlib.redirect_stderr(io.StringIO()):
        base, same, slow = run_config(folder / "experiment.toml", folder / "out").values()
    alike, planted = compare_results(base, same), compare_results(base, slow).rows
    verdicts = {row.verdict for row in alike.rows} | {entry["verdict"] for entry in alike.summary}
    (verdict,) = (row.verdict for row in planted if row.case[1] == "Chain/planted")
    return verdicts != {"inconclusive"}, verdict == "worse"


def _theirs(folder: Path) -> bool:
    """Whether its U test of wall time calls a case different, at its default level of 5%."""
    programs = [folder / "out" / "builds" / f"{name}-plain" / "cases" for name in ("base", "same")]
    flags = [f"--benchmark_repetitions={_REPETITIONS}", f"--benchmark_min_time={_MIN_TIME}"]
    dump = folder / "theirs.json"
    output = process.capture(
        [sys.executable, "-B", _COMPARE_PY, "-d", dump, "benchmarks", *programs, *flags]
    )
    if not output.ok:
        raise OptbenchError(f"compare.py failed:\n{output.text[-2000:]}")
    tests = [row["utest"] for row in json.loads(dump.read_bytes()) if row["utest"]]
    return min(test["time_pvalue"] for test in tests) < 0.05
