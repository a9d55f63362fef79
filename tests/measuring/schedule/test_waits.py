"""A time includes the program's own waits, but not the time that a neighbour has the CPU."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from build_kit import build
from interleaving_kit import interleaved, noted, timed

from compiler_opt.harnesses.outcome import WALL_TIME, Reading
from compiler_opt.measuring.schedule import cores, waits

pytestmark = pytest.mark.newest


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
