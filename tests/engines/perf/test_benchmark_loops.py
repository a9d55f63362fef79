"""Google Benchmark under the perf engine, with the kernel's own events."""

import pytest
from build_kit import Measured, build
from perf_kit import needs_perf_events

pytestmark = [pytest.mark.newest, needs_perf_events]

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <sys/mman.h>
static char* Fresh() {
  return (char*)mmap(nullptr, 4096 * 200, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
static void Touch(volatile char* pages) { for (int i = 0; i < 200; i++) pages[4096 * i] = 1; }
template <int> void Kept(benchmark::State& state) {
  static char* pages = Fresh();
  for (auto _ : state) Touch(pages);
}
static void New(benchmark::State& state) {
  for (auto _ : state) Touch(Fresh());
}
static void Heavy(benchmark::State& state) {
  for (auto _ : state) for (int i = 0; i < 100'000'000; i++) benchmark::DoNotOptimize(i);
}
BENCHMARK(Kept<0>);
BENCHMARK(Kept<1>)->Iterations(2);
BENCHMARK(Kept<2>)->MinTime(0.002)->MinWarmUpTime(0.002);
BENCHMARK(Kept<3>)->Repetitions(1);
BENCHMARK(New);
BENCHMARK(New)->Threads(2);
BENCHMARK(Heavy);
BENCHMARK_MAIN();
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    (folder / "b.cpp").write_text(SOURCE)
    return build(folder / "b", [folder / "b.cpp"], ["-O1", "-w"], ["-lbenchmark"], instrument=False)


def test_the_counted_run_follows_one_that_warms_up(program):
    flags = ["--counters=page-faults", "--iterations=2", "--repetitions=1", "--filter=Kept|New"]
    measured = Measured(program, *flags)
    faults = [row["page-faults"] for row in measured.rows]
    assert faults == pytest.approx([0, 0, 0, 0, 200, 200], abs=3)
    assert measured.context["counters"]["page-faults"]["definition"] == 2


def test_a_heavy_case_gets_fewer_iterations(program):
    flags = ["--counters=page-faults", "--repetitions=1", "--filter=Heavy|Kept<3>"]
    light, heavy = (row["iterations"] for row in Measured(program, *flags).rows)
    assert heavy == 1 < light
