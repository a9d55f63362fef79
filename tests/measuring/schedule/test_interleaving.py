"""Variants that run side by side on one CPU: their order, their times and their failures."""

import itertools
import json

import numpy as np
import pytest
from build_kit import build
from interleaving_kit import interleaved, noted, timed

from compiler_opt import _core
from compiler_opt.harnesses.outcome import WALL_TIME, Reading
from compiler_opt.harnesses.self_paced import does_less_when_sharing
from compiler_opt.measuring.schedule import interleaving, rare_work
from compiler_opt.statistics import slices

pytestmark = pytest.mark.newest


# Each run notes the time and its variant in $TRACE. The variant b does twice the work of a.
SOURCE = r"""
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <unistd.h>
#include <chrono>
#include <cstdio>
#include <cstdlib>
static const char* variant = getenv("VARIANT");
static void Work(long steps) {
  unsigned long x = 1;
  for (long i = steps * (*variant - 'a' + 1); i; --i) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
  benchmark::DoNotOptimize(x);
}
static void Steady(benchmark::State& state) {
  static const int trace = open(getenv("TRACE"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  for (auto _ : state) Work(2000);
  state.SetItemsProcessed(state.iterations());
  const long now = std::chrono::steady_clock::now().time_since_epoch().count();
  dprintf(trace, "%020ld%s\n", now, variant);
}
static void Fails(benchmark::State& state) {  // In b, once the trials are over.
  if (*variant == 'b' && access(getenv("BREAK"), F_OK) == 0)
    state.range(0) ? abort() : void(pause());
  for (auto _ : state) Work(2000);
}
static void Rare(benchmark::State& state) {  // In b, it takes three times as long on average.
  unsigned long done = 0, x = 1;
  for (auto _ : state) {
    long steps = ++done % 250000 == 0 && *variant == 'b' ? 20 + 40 * 250000 : 20;
    for (; steps; --steps) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
    benchmark::DoNotOptimize(x);
  }
}
static void Sleeps(benchmark::State& state) {
  for (auto _ : state) *variant == 'a' ? Work(2000) : void(usleep(300));
}
BENCHMARK(Rare);
BENCHMARK(Sleeps);
BENCHMARK(Fails)->Arg(0)->Arg(1);
BENCHMARK(Steady);
BENCHMARK(Steady)->Name("Fixed")->Iterations(3);
int main(int count, char** words) {
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks();
}
"""
WHOLE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static void Note(char c) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  fprintf(fopen(getenv("TRACE"), "a"), "%011ld%09ld%c\n", now.tv_sec, now.tv_nsec, c);
}
int main(int count, char** words) {
  Note('(');
  while (clock() < CLOCKS_PER_SEC / 10 * (*getenv("VARIANT") - 'a' + 1)) {}
  if (count > 1) usleep(200000);
  Note(')');
}
"""


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slices")
    (folder / "p.cpp").write_text(SOURCE)
    return build(folder / "p", [folder / "p.cpp"], ["-O1", "-w"], ["-lbenchmark"], instrument=False)


def ratio(results, name, key="real_time"):
    a, b = ([row[key] for row in each.benchmarks if row["name"] == name] for each in results)
    return np.median(np.divide(b, a))


def test_benchmarks_take_turns_of_two_slices(benchmarks, tmp_path, fair):
    results = timed(benchmarks, tmp_path, filter="Steady")
    assert interleaved(results[0]) == {"Steady"}
    last_pair = noted(tmp_path)[-32:]
    assert last_pair in ("aabb" * 8, "bbaa" * 8)
    assert ratio(results, "Steady") == pytest.approx(2, rel=0.2)
    assert ratio(results, "Steady", "items_per_second") == pytest.approx(0.5, rel=0.2)
    assert 0 <= results[0].context["optbench"]["busy_sibling"] <= 1
    json.dumps(results[0].benchmarks)


def test_a_benchmark_keeps_iterations_of_its_own(benchmarks, tmp_path, fair):
    results = timed(benchmarks, tmp_path, filter="Steady|Fixed")
    assert interleaved(results[0]) == {"Steady", "Fixed/iterations:3"}
    assert {row["iterations"] for row in results[1].benchmarks if "Fixed" in row["name"]} == {3}


@pytest.mark.parametrize(("case", "status"), [("Fails/0", "timeout"), ("Fails/1", "crashed")])
def test_a_failure_in_one_variant_costs_the_other_nothing(
    benchmarks, tmp_path, fair, monkeypatch, case, status
):
    lengthen = rare_work.lengthen
    monkeypatch.setattr(
        rare_work, "lengthen", lambda *given: (lengthen(*given), (tmp_path / "break").touch())
    )
    a, b = timed(benchmarks, tmp_path, filter=f"{case}|Steady", timeout=4.0)
    assert interleaved(a) == {case, "Steady"}
    assert (a.failures, len(a.benchmarks)) == ([], 6)
    assert [(each["name"], each["status"]) for each in b.failures] == [(case, status)]
    assert [row["name"] for row in b.benchmarks] == ["Steady"] * 3


def test_rare_work_and_waiting_count_in_full(benchmarks, tmp_path, fair):
    results = timed(benchmarks, tmp_path, filter="Rare|Sleeps", min_time=0.005)
    assert interleaved(results[0]) == {"Rare"}
    counts = np.array([row["iterations"] for row in results[1].benchmarks if row["name"] == "Rare"])
    flushed = np.median(counts // 250_000 * 250_000 / counts)
    assert flushed > 0 and len(set(counts)) > 1
    assert ratio(results, "Rare") == pytest.approx(1 + 2 * flushed, rel=0.2)
    assert min(row["real_time"] for row in results[1].benchmarks if row["name"] == "Sleeps") > 3e5


def test_a_case_runs_alone_if_sharing_costs_it_too_much(benchmarks, tmp_path, fair, monkeypatch):
    monkeypatch.setattr(interleaving, "_MOST_COST", -1)
    results = timed(benchmarks, tmp_path, filter="Steady")
    assert (interleaved(results[0]), len(results[0].benchmarks)) == (set(), 3)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "p.c").write_text(WHOLE)
    return build(folder / "p", [folder / "p.c"], instrument=False)


def test_whole_programs_run_together_and_each_has_its_own_time(whole, tmp_path, fair):
    results = timed(whole, tmp_path)
    assert interleaved(results[0]) == {"p"}
    assert "(())" in noted(tmp_path)
    assert ratio(results, "p") == pytest.approx(2, rel=0.2)


def test_a_program_that_sleeps_is_timed_alone(whole, tmp_path, fair):
    a, _ = timed(whole, tmp_path, "sleep")
    assert interleaved(a) == set()
    assert np.median([row["real_time"] for row in a.benchmarks]) == pytest.approx(0.3e9, rel=0.15)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("sharing", "paced"),
    [
        ([(50, 100), (48, 101)], True),
        ([(100, 200), (98, 199)], False),
        ([(60, 60), (62, 62)], False),  # The machine has become faster.
        ([(50, 100), (100, 200)], False),
    ],
)
def test_a_case_that_ends_on_time_with_half_a_cpu_is_paced(sharing, paced):
    def readings(times):
        return [Reading(times={"cpu_time": a, "real_time": a, WALL_TIME: b}) for a, b in times]

    assert does_less_when_sharing(readings([(100, 100), (99, 130)]), readings(sharing)) == paced


@pytest.mark.quick
@pytest.mark.parametrize(
    ("cpu", "wall", "shares"), [(98, 200, True), (78, 160, False), (78, 78, True)]
)
def test_a_case_that_sharing_makes_much_faster_runs_alone(cpu, wall, shares):
    def runs(cpu, wall):
        return [[Reading(times={"cpu_time": cpu, "real_time": cpu, WALL_TIME: wall})]]

    assert (interleaving._cost_of_sharing(runs(100, 100), runs(cpu, wall)) < 0.1) == shares


def test_a_paced_case_is_missing(whole, tmp_path, fair, monkeypatch):
    monkeypatch.setattr(interleaving, "does_less_when_sharing", lambda alone, sharing: True)
    for result in timed(whole, tmp_path):
        assert not result.benchmarks
        assert [each["status"] for each in result.failures] == ["missing"]


@pytest.mark.quick
def test_slices_find_a_small_change_under_bursts_and_drift():
    chance = np.random.default_rng(1)
    for variants, _ in itertools.product((2, 5), range(20)):
        truth = 1 + 0.01 * np.arange(variants)
        speed = chance.choice([1, 1.8], 16).repeat(2)
        times = np.outer(truth, speed) * chance.lognormal(0, 0.001, (variants, 32))
        times[:, ::2] *= 1.04
        times[chance.random(times.shape) < 0.04] *= 30
        found = slices.typical(times)
        assert found / found[0] == pytest.approx(truth, abs=0.003)
        assert slices.cold_cost(times) == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize(
    ("budget", "first", "later"), [(None, True, True), (0.001, False, False), (1e6, False, True)]
)
def test_slices_wait_for_calm_unless_the_budget_is_short(
    benchmarks, tmp_path, fair, monkeypatch, budget, first, later
):
    asked, rota = [], _core.Rota
    monkeypatch.setattr(_core, "Rota", lambda seats, wait: asked.append(wait) or rota(seats, False))
    timed(
        benchmarks, tmp_path, filter="Steady", time_budget=budget, precision=90.0, repetitions=None
    )
    assert (asked[0], asked[-1]) == (first, later)
