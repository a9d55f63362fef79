"""Variants that run side by side on one CPU: their order, their times and their failures."""

import itertools
import json
import math

import numpy as np
import pytest
from build_kit import build

from compiler_opt import _core
from compiler_opt.engines.choose import plan_passes
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.schedule import cores, interleaving
from compiler_opt.measuring.settings import Measurement
from compiler_opt.statistics import slices
from compiler_opt.suites.build import Build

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
  if (count > 1) usleep(500000);
  Note(')');
}
"""


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slices")
    (folder / "p.cpp").write_text(SOURCE)
    return build(folder / "p", [folder / "p.cpp"], ["-O1", "-w"], ["-lbenchmark"], instrument=False)


@pytest.fixture
def fair(monkeypatch):
    """What the trials find depends on the machine."""
    monkeypatch.setattr(interleaving, "_MOST_COLD_COST", math.inf)
    monkeypatch.setattr(interleaving, "_MOST_RARE_COST", math.inf)
    monkeypatch.setattr(cores.ThreadWatch, "pinning", cores.Pinning.BUSY)


def timed(path, folder, *arguments, **settings):
    def variant(name):
        environment = {"VARIANT": name, "TRACE": f"{folder}/{name}", "BREAK": f"{folder}/break"}
        program = Program("p", path, path.parent, arguments, environment)
        return BuiltVariant({"variant": name}, {"plain": Build([program], {}, {})}, None)

    passes = plan_passes(["time"], "auto", {})
    return sample(list(map(variant, "ab")), passes, Measurement(**{"repetitions": 3, **settings}))


def noted(folder):
    """Each variant has its own file, or they could not run together."""
    lines = [line for name in "ab" for line in (folder / name).read_text().split()]
    return "".join(line[-1] for line in sorted(lines))


def interleaved(result):
    return set(result.context["optbench"]["executables"]["p"].get("interleaved", ()))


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


def test_a_benchmark_with_iterations_of_its_own_is_not_sliced(benchmarks, tmp_path, fair):
    results = timed(benchmarks, tmp_path, filter="Steady|Fixed")
    assert interleaved(results[0]) == {"Steady"}
    assert {row["iterations"] for row in results[1].benchmarks if "Fixed" in row["name"]} == {3}


@pytest.mark.parametrize(("case", "status"), [("Fails/0", "timeout"), ("Fails/1", "crashed")])
def test_a_failure_in_one_variant_costs_the_other_nothing(
    benchmarks, tmp_path, fair, monkeypatch, case, status
):
    arrange = interleaving.arrange
    monkeypatch.setattr(
        interleaving, "arrange", lambda *given: (arrange(*given), (tmp_path / "break").touch())
    )
    a, b = timed(benchmarks, tmp_path, filter=f"{case}|Steady", timeout=4.0)
    assert interleaved(a) == {case, "Steady"}
    assert (a.failures, len(a.benchmarks)) == ([], 6)
    assert [(each["name"], each["status"]) for each in b.failures] == [(case, status)]
    assert [row["name"] for row in b.benchmarks] == ["Steady"] * 3


@pytest.mark.parametrize("limit", ["_MOST_COLD_COST", "_MOST_RARE_COST"])
def test_a_case_takes_whole_turns_where_slices_would_mislead(
    benchmarks, tmp_path, fair, monkeypatch, limit
):
    monkeypatch.setattr(interleaving, limit, -1)
    results = timed(benchmarks, tmp_path, filter="Steady")
    assert (interleaved(results[0]), len(results[0].benchmarks)) == (set(), 3)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "p.c").write_text(WHOLE)
    return build(folder / "p", [folder / "p.c"], instrument=False)


def test_whole_programs_run_together_and_are_judged_by_cpu_time(whole, tmp_path, fair):
    results = timed(whole, tmp_path)
    assert interleaved(results[0]) == {"p"}
    assert "(())" in noted(tmp_path)
    assert ratio(results, "p") == pytest.approx(2, rel=0.2)


def test_a_program_that_waits_runs_alone_and_its_wait_counts(whole, tmp_path):
    a, _ = timed(whole, tmp_path, "sleep")
    assert "((" not in noted(tmp_path)
    assert min(row["real_time"] for row in a.benchmarks) > 0.6e9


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


def test_work_in_a_few_slices_is_noticed():
    times = np.ones((2, 32))
    times[1, ::8] = 5
    assert slices.rare_cost(times) == 0.5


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
