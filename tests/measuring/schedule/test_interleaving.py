"""Variants that run side by side on one CPU: their order, their times and their failures."""

import itertools
import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from build_kit import build

from compiler_opt import _core
from compiler_opt.engines.choose import plan_passes
from compiler_opt.harnesses.outcome import WALL_TIME, Reading
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.self_paced import does_less_when_sharing
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.schedule import cores, interleaving, rare_work, waits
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


@pytest.fixture
def fair(monkeypatch):
    """What the trials find depends on the machine."""
    monkeypatch.setattr(interleaving, "_MOST_COST", math.inf)
    monkeypatch.setattr(interleaving, "_LEVELS", (0, math.inf))
    monkeypatch.setattr(interleaving, "_MOST_DISAGREEMENT", 0.5)
    monkeypatch.setattr(rare_work, "_MOST_DISAGREEMENT", 0.3)
    monkeypatch.setattr(rare_work, "_LENGTHS", (10, 12, 12))
    monkeypatch.setattr(rare_work, "_MOST_EXCESS", math.inf)
    monkeypatch.setattr(waits, "_STEADY", math.inf)
    monkeypatch.setattr(waits, "_FEWEST_SAMPLES", 0)
    monkeypatch.setattr(cores.ThreadWatch, "pinning", cores.Pinning.ONE)


def timed(path, folder, *arguments, **settings):
    def variant(name):
        environment = {"VARIANT": name, "TRACE": f"{folder}/{name}", "BREAK": f"{folder}/break"}
        program = Program("p", path, path.parent, arguments, environment)
        return BuiltVariant({"variant": name}, {"plain": Build([program], {}, {})}, None)

    settings = {"repetitions": 3, "min_time": 0.01, **settings}
    passes = plan_passes(["time"], "auto", {})
    return sample(list(map(variant, "ab")), passes, Measurement(**settings))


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


# It uses 20 ms of CPU time in a and 40 in b, and then sleeps for 20 ms if $SLEEPS is set.
BODY = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
static void Note(char c) {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  FILE* trace = fopen(getenv("TRACE"), "a");
  fprintf(trace, "%011ld%09ld%c\n", now.tv_sec, now.tv_nsec, c);
  fclose(trace);
}
static void Body() {
  Note('(');
  const clock_t end = clock() + CLOCKS_PER_SEC / 50 * (*getenv("VARIANT") - 'a' + 1);
  while (clock() < end) {}
  if (getenv("SLEEPS")) usleep(20000);
  Note(')');
}
"""
HARNESSES = {
    "gtest": ("#include <gtest/gtest.h>\nTEST(A, B) { Body(); }", ["-lgtest", "-lgtest_main"]),
    "doctest": (
        "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n"
        'TEST_CASE("a") { Body(); }',
        [],
    ),
    "marks": (
        '#include <optbench.h>\nint main() { optbench_begin("a"); Body(); optbench_end(); }',
        [],
    ),
    "benchmark": (
        "#include <benchmark/benchmark.h>\n"
        "static void A(benchmark::State& state) { for (auto _ : state) Body(); }\n"
        "BENCHMARK(A)->Iterations(1);\nBENCHMARK_MAIN();",
        ["-lbenchmark"],
    ),
    "program": ("int main() { Body(); }", []),
}


@pytest.fixture
def crowded_cpu():
    """We have one CPU, and another process always wants it."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(allowed)])
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as neighbour:
        yield
        neighbour.kill()
    os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("harness", HARNESSES)
def test_every_harness_has_its_own_time_and_waits_but_no_neighbours(
    tmp_path, harness, fair, monkeypatch, request
):
    code, libraries = HARNESSES[harness]
    (tmp_path / "p.cpp").write_text(BODY + code)
    path = build(tmp_path / "p", [tmp_path / "p.cpp"], ["-O0"], libraries, instrument=False)
    request.getfixturevalue("crowded_cpu")
    overlaps = []
    for together in (True, False):
        if not together:
            monkeypatch.setenv("SLEEPS", "1")
        results = timed(path, tmp_path)
        assert len(interleaved(results[0])) == together
        overlaps.append(noted(tmp_path).count("(())") - sum(overlaps))
        least = [min(row["real_time"] for row in each.benchmarks) for each in results]
        assert least == pytest.approx([20e6, 40e6] if together else [40e6, 60e6], rel=0.2)
    assert overlaps == [1 + 3, 0]  # One trial and three samples.


def test_a_short_program_is_timed_from_its_start(tmp_path, fair):
    """It may have ended before optbench has the CPU again."""
    for result in timed(Path(shutil.which("true")), tmp_path, repetitions=40):
        assert all(row["real_time"] > row["cpu_time"] / 3 for row in result.benchmarks)


# Whatever its work takes, 6 ms in a and 12 in b, each of its four frames lasts 60 ms.
FRAMES = r"""
#include <stdlib.h>
#include <time.h>
int main() {
  timespec end;
  clock_gettime(CLOCK_MONOTONIC, &end);
  for (int frame = 1; frame <= 4; ++frame) {
    while (clock() < CLOCKS_PER_SEC / 1000 * 6 * frame * (*getenv("VARIANT") - 'a' + 1)) {}
    end.tv_nsec += 60000000;
    end.tv_sec += end.tv_nsec / 1000000000;
    end.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, 0);
  }
}
"""


def test_a_wait_for_a_deadline_is_not_shortened_by_a_neighbour(tmp_path, request):
    (tmp_path / "p.cpp").write_text(FRAMES)
    path = build(tmp_path / "p", [tmp_path / "p.cpp"], ["-O0"], instrument=False)
    request.getfixturevalue("crowded_cpu")
    for result in timed(path, tmp_path):
        assert min(row["real_time"] for row in result.benchmarks) >= 0.97 * 240e6


@pytest.mark.quick
@pytest.mark.parametrize(
    ("sleep", "load", "plain"),
    [
        (lambda delay: 5, 2, False),
        (lambda delay: 5 - delay, 2, True),
        (lambda delay: 5 - delay / 2, 2, True),  # As much is lost after the wait as before it.
        (lambda delay: 5 - delay, 0.05, False),
        (lambda delay: 0, 2, False),
    ],
)
def test_others_time_is_left_out_only_if_the_waits_do_not_depend_on_it(sleep, load, plain):
    chance = np.random.default_rng(1)
    for _ in range(50):
        readings = []
        for delay in chance.uniform(0, load, 10):
            own = 3 + max(sleep(delay) + chance.normal(0, 0.02), 0)
            times = {"cpu_time": 3, "real_time": own, WALL_TIME: own + delay}
            readings.append(Reading(times=times))
        assert waits.needs_the_plain_clock([readings]) == plain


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


# It uses 30 ms of CPU time, of which in b a child does a tenth.
DELEGATES = r"""
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
int main() {
  const int own = *getenv("VARIANT") == 'a' ? 30 : fork() ? 27 : 3;
  wait(0);
  while (clock() < CLOCKS_PER_SEC / 1000 * own) {}
}
"""


def test_work_in_a_child_goes_by_the_same_clock_as_in_its_parent(tmp_path, monkeypatch, request):
    monkeypatch.setattr(cores.ThreadWatch, "pinning", cores.Pinning.ONE)
    (tmp_path / "p.cpp").write_text(DELEGATES)
    path = build(tmp_path / "p", [tmp_path / "p.cpp"], ["-O0"], instrument=False)
    request.getfixturevalue("crowded_cpu")
    for result in timed(path, tmp_path, repetitions=5):
        assert np.median([row["real_time"] for row in result.benchmarks]) > 45e6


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
