"""What Google Benchmark allows its users to do."""

import pytest
from build_kit import build

from compiler_opt.api.commands import measure_path

pytestmark = [pytest.mark.newest, pytest.mark.quick]

BENCHMARKS = """
#include <benchmark/benchmark.h>
#include <dlfcn.h>
#include <cstdlib>
#include <cstring>
#include <locale>

volatile int sink;
void Work(const benchmark::State&) { for (int i = 0; i < 1000; ++i) sink = i; }
void Loop(benchmark::State& state) { for (auto _ : state) Work(state); }
BENCHMARK(Loop);
BENCHMARK(Loop)->Name("Prepared")->Setup(Work)->Teardown(Work);
BENCHMARK(Loop)->Name("Prepared")->Setup(Work)->Threads(2);

// Like an inlined function, that of a second copy of the library gets past the hooks.
auto Unhooked(const char* name) {
  static void* copy = dlmopen(LM_ID_NEWLM, "libbenchmark.so", RTLD_NOW);
  return reinterpret_cast<void (*)(benchmark::State*)>(dlsym(copy, name));
}
void Pauses(benchmark::State& state) {
  const auto pause = Unhooked("_ZN9benchmark5State11PauseTimingEv");
  const auto resume = Unhooked("_ZN9benchmark5State12ResumeTimingEv");
  for (auto _ : state) {
    state.range(0) & 1 ? pause(&state) : state.PauseTiming();
    Work(state);
    state.range(0) & 2 ? resume(&state) : state.ResumeTiming();
  }
}
BENCHMARK(Pauses)->DenseRange(0, 3)->Iterations(5);

void Clashing(benchmark::State& state) {
  Loop(state);
  for (auto name : {"real_time", "iterations", "skipped"}) state.counters[name] = -1;
}
BENCHMARK(Clashing);

void Environment(benchmark::State& state) {
  Loop(state);
  const char* padding = std::getenv("OPTBENCH_PADDING");
  state.SetIterationTime(1 + (padding ? std::strlen(padding) : 0));
}
BENCHMARK(Environment)->UseManualTime()->Iterations(1);

// The library formats numbers by the global locale, so this one's row is not JSON.
struct Comma : std::numpunct<char> { char do_decimal_point() const override { return ','; } };
void German(benchmark::State& state) {
  Loop(state);
  std::locale::global(std::locale(std::locale::classic(), new Comma));
}
BENCHMARK(German);
void After(benchmark::State& state) {
  Loop(state);
  std::locale::global(std::locale::classic());
}
BENCHMARK(After);
BENCHMARK_MAIN();
"""


def built(folder, instrument):
    source = folder / "source.cpp"
    source.write_text(BENCHMARKS)
    return build(folder / "program", [source], ["-O0"], ["-lbenchmark"], instrument=instrument)


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    return built(tmp_path_factory.mktemp("counted"), instrument=True)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return built(tmp_path_factory.mktemp("plain"), instrument=False)


def measured(program, counter, pattern, repetitions=1):
    settings = {"counters": [counter], "filter": pattern, "repetitions": repetitions}
    return measure_path(program, [], None, None, min_time=0.001, **settings)


def test_a_setup_callback_is_neither_a_run_nor_counted(benchmarks):
    result = measured(benchmarks, "stores", "Loop|Prepared")
    assert not result.failures
    loop, prepared, threaded = result.benchmarks
    # An iteration has about 9,000 instructions, and each of two threads runs them all.
    assert (prepared["iterations"], threaded["iterations"]) == (10_000, 2 * 3000)
    # A counted callback would add 0.1 or more to each iteration.
    assert loop["stores"] == prepared["stores"] == pytest.approx(threaded["stores"], abs=0.01)
    assert loop["stores"] > 1000


def test_a_pause_that_was_inlined_fails_its_case(benchmarks):
    result = measured(benchmarks, "stores", "Pauses")
    (seen,) = result.benchmarks
    assert seen["stores"] < 100
    assert ["was inlined" in each["message"] for each in result.failures] == [True] * 3


def test_a_users_counter_does_not_replace_the_librarys_field(plain):
    (row,) = measured(plain, "time", "Clashing").benchmarks
    assert min(row["real_time"], row["iterations"]) > 0


def test_broken_json_fails_its_case_and_no_other(plain):
    result = measured(plain, "time", "Loop|German|After")
    assert [row["name"] for row in result.benchmarks] == ["Loop", "After"]
    (failure,) = result.failures
    assert failure["name"] == "German"
    assert "not valid JSON" in failure["message"]


def test_each_timed_sample_has_its_stack_elsewhere(plain):
    rows = measured(plain, "time", "Environment", repetitions=4).benchmarks
    assert len({row["real_time"] for row in rows}) > 1
