"""Google Benchmark under the perf engine, with the kernel's own events."""

import pytest
from build_kit import Measured, build
from perf_kit import needs_perf_events

pytestmark = [pytest.mark.newest, needs_perf_events]

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <sys/mman.h>
#include <unistd.h>
#include <thread>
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
template <bool kChild> void Pool(benchmark::State& state) {
  static int to[2], from[2];
  static auto serve = [] {
    for (char c; read(to[0], &c, 1); write(from[1], &c, 1)) Touch(Fresh());
  };
  static int once = [] {
    pipe(to), pipe(from);
    if (!kChild) std::thread(serve).detach();
    else if (!fork()) close(to[1]), serve(), _exit(0);
    return 0;
  }();
  char c;
  for (auto _ : state) write(to[1], &c, 1), read(from[0], &c, 1);
}
BENCHMARK(Kept<0>);
BENCHMARK(Kept<1>)->Iterations(2);
BENCHMARK(Kept<2>)->MinTime(0.002)->MinWarmUpTime(0.002);
BENCHMARK(Kept<3>)->Repetitions(1);
BENCHMARK(New);
BENCHMARK(New)->Threads(2);
BENCHMARK(Heavy);
BENCHMARK(Pool<false>)->Threads(1)->Threads(2);
BENCHMARK(Pool<true>)->Threads(1)->Threads(2);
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


def test_a_pool_from_before_the_loop_counts_or_fails_the_case(program):
    flags = ["--iterations=2", "--repetitions=1", "--filter=Pool"]
    measured = Measured(program, "--counters=page-faults", *flags)
    assert {row["name"]: row["page-faults"] for row in measured.rows} == pytest.approx(
        {"Pool<false>/threads:1": 200, "Pool<true>/threads:1": 200}, abs=3
    )
    for name in ("Pool<false>/threads:2", "Pool<true>/threads:2"):
        assert "started before the loop" in measured.failures[name]["message"]


def test_a_heavy_case_gets_fewer_iterations(program):
    flags = ["--counters=page-faults", "--repetitions=1", "--filter=Heavy|Kept<3>"]
    light, heavy = (row["iterations"] for row in Measured(program, *flags).rows)
    assert heavy == 1 < light
