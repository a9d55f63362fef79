"""A benchmark that tells what ran where, and the means to break off a run of it."""

import functools
import os
import subprocess
import time

from build_kit import build
from experiment_kit import OPTBENCH

from compiler_opt.measuring.schedule.pairs import Executor

CASES = [f"Work/{size}" for size in range(1, 7)]

# Each run of a case adds a line to $TRACE: its name, its number of CPUs, and its parent. It
# waits for as long as the file $TRACE.<name> exists, or $TRACE.<name>.gate is locked.
SOURCE = r"""
#include <benchmark/benchmark.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static void Trace(const char* name, long size) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  char stall[4096];
  snprintf(stall, sizeof stall, "%s.%s%ld", getenv("TRACE"), name, size);
  // A run that asks for a process's id would be repeated, in case its counts depend on that.
  const int parent = access(stall, F_OK) == 0 ? getppid() : 0;
  FILE* trace = fopen(getenv("TRACE"), "a");
  fprintf(trace, "%s/%ld %d %d\n", name, size, CPU_COUNT(&cpus), parent);
  fclose(trace);
  while (access(stall, F_OK) == 0) usleep(10000);
  if (FILE* gate = fopen(strcat(stall, ".gate"), "r")) flock(fileno(gate), LOCK_SH);
}

static void Work(benchmark::State& state) {
  Trace("Work", state.range(0));
  for (auto _ : state) {
    for (long i = 0; i < state.range(0) * 10; ++i) benchmark::DoNotOptimize(i);
  }
}
BENCHMARK(Work)->DenseRange(1, 6);

static void Threads(benchmark::State& state) {
  Trace("Threads", 2);
  for (auto _ : state) usleep(300000);
}
BENCHMARK(Threads)->Threads(2)->Iterations(1);
BENCHMARK_MAIN();
"""


@functools.cache
def traced_benchmark(folder, instrument):
    source = folder / "traced.cpp"
    source.write_text(SOURCE)
    output = folder / ("instrumented" if instrument else "plain") / "traced"
    return build(output, [source], ["-O1"], ["-lbenchmark"], instrument=instrument)


def traced(trace):
    """Each line's words."""
    return [line.split() for line in trace.read_text().splitlines()] if trace.exists() else []


def counted(result):
    return sorted((row["name"], row["pair"], row["instructions"]) for row in result["benchmarks"])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start(*words, cwd):
    return subprocess.Popen(
        [OPTBENCH, *map(str, words)],
        cwd=cwd,
        env={**os.environ, "TMPDIR": str(cwd.parent)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


class Breaking(Executor):
    """Ctrl-C after so many samples."""

    def __init__(self, samples):
        self.left = samples

    def run(self, pairs):
        def breaking(pair):
            keep = pair.receive

            def receive(*outcome):
                keep(*outcome)
                self.left -= 1
                if not self.left:
                    raise KeyboardInterrupt

            pair.receive = receive
            return pair

        super().run(map(breaking, pairs))
