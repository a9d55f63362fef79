"""The hashes that say what a region asked of code without counters."""

import platform

import pytest
from build_kit import AARCH64, build

from compiler_opt.engines.base import Pass
from compiler_opt.engines.exact import Exact
from compiler_opt.harnesses.base import Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.toolchain.installed import find_toolchain

MARKED = """
#include <optbench.h>
#include <unistd.h>
#define APART __attribute__((noinline))
#define REGION(name, work) \\
  for (int i = 0; i < 2; ++i) { optbench_begin(name); work; optbench_end(); }
volatile int n = 3, sink;
int in_other_file(void);
int (*volatile pointer)(void) = in_other_file;
APART int tail(void) { return getpid(); }
APART int choose(int x) {
  switch (x) {
    case 0: return sink += 3;
    case 1: return sink *= 5;
    case 2: return sink ^= n;
    case 3: return sink -= n;
    case 4: return sink /= n;
    case 5: return sink |= n;
    case 6: return pointer();
  }
  return 0;
}
int main(void) {
  REGION("table", for (int k = 0; k < 2 * n; ++k) choose(k); in_other_file())
  REGION("outer", optbench_begin("inner"); ++sink; optbench_end())
  REGION("three", getpid(); getpid(); getpid())
  REGION("three by tail calls", for (int k = 0; k < n; ++k) sink = tail())
  REGION("two", getpid(); getpid())
  REGION("three others", getuid(); getuid(); getuid())
  REGION("pointer", pointer())
  REGION("pointer in a tail call", sink = choose(2 * n))
}
"""
LOOPS = """
#include <benchmark/benchmark.h>
#include <unistd.h>
void Pure(benchmark::State& state) {
  for (auto _ : state) state.PauseTiming(), getuid(), state.ResumeTiming();
}
void Calls(benchmark::State& state) { while (state.KeepRunning()) getpid(), getpid(); }
BENCHMARK(Pure);
BENCHMARK(Calls);
BENCHMARK_MAIN();
"""


def hashes(path):
    program = Program(path.name, path, path.parent)
    harness, counting = harness_of(program), Pass(Exact.name, instrumented=True)
    cases = harness.list_cases(program, Limits())
    outcomes = harness.collect(Request(program, cases, range(len(cases)), counting, Limits()))
    return {cases[index]: (each.calls, each.callees) for index, each in outcomes}


def marked(folder, flags, compiler=None):
    sources = [folder / "main.c", folder / "other.c"]
    sources[0].write_text(MARKED)
    sources[1].write_text("extern volatile int sink; int in_other_file(void) { return sink; }")
    link = [AARCH64, "-fuse-ld=lld"] if AARCH64 in flags else []
    clang = compiler and find_toolchain(compiler)
    return hashes(build(folder / "p", sources, ["-O2", *flags], link, clang=clang))


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return marked(tmp_path_factory.mktemp("calls"), [])


def test_they_tell_callees_and_their_calls_apart(usual):
    assert usual["table"] == usual["outer"] == usual["inner"] == (0, 0)
    assert usual["three"] == usual["three by tail calls"]
    assert usual["pointer"] == usual["pointer in a tail call"]
    calls, callees = zip(*map(usual.get, ["three", "two", "three others", "pointer"]), strict=True)
    assert len({0, *calls}) == 5
    assert len({0, *callees}) == 4
    assert callees[0] == callees[1]


@pytest.mark.parametrize(
    "flags",
    [
        ["-mllvm", "-regalloc=basic", "-fno-plt", "-g"],
        ["-flto=thin"],
        ["-fno-plt", AARCH64, "-mllvm", "-aarch64-min-jump-table-entries=4"],
    ],
    ids=str,
)
def test_equal_calls_have_equal_hashes(tmp_path, usual, flags):
    assert marked(tmp_path, flags) == usual


@pytest.mark.skipif(platform.machine() != "x86_64", reason="GCC's code is counted only there")
def test_gcc_gives_the_same_hashes(tmp_path, usual):
    assert marked(tmp_path, ["-g"], "gcc") == usual


def test_the_ends_of_a_benchmarks_loop_are_not_outside_work(tmp_path, usual):
    (tmp_path / "loops.cpp").write_text(LOOPS)
    program = build(tmp_path / "p", [tmp_path / "loops.cpp"], ["-O1"], ["-lbenchmark"])
    assert hashes(program) == {"Pure": (0, 0), "Calls": usual["two"]}
