"""Programs run side by side only where a run alone has shown that this harms nothing."""

import itertools
import os

import pytest
from build_kit import build
from experiment_kit import needs_exact

from compiler_opt.engines.choose import plan_passes
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.schedule import cores, interleaving
from compiler_opt.measuring.settings import Measurement
from compiler_opt.suites.build import Build
from compiler_opt.support import memory

pytestmark = [
    needs_exact,
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores"),
]

# It notes in its own $LOG when it ran, and opens $SHARED in $MODE from its run number $FROM on.
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
static double Now(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}
int main(void) {
  FILE* log = fopen(getenv("LOG"), "a");
  const long run = ftell(log) / 40;
  fprintf(log, "%19.6f ", Now(CLOCK_MONOTONIC));
  char* volatile held = malloc(32 << 20);
  memset(held, 1, 32 << 20);
  if (run >= atoi(getenv("FROM"))) fopen(getenv("SHARED"), getenv("MODE"));
  while (Now(CLOCK_PROCESS_CPUTIME_ID) < 0.06) {}
  fprintf(log, "%19.6f\n", Now(CLOCK_MONOTONIC));
}
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    (folder / "p.c").write_text(SOURCE)
    roles = (False, True)
    return {each: build(folder / f"{each}/p", [folder / "p.c"], instrument=each) for each in roles}


@pytest.fixture
def overlaps(programs, tmp_path, monkeypatch):
    """For each of the first variant's runs, whether one of the second's overlapped it."""
    # What the trials find depends on the machine.
    monkeypatch.setattr(interleaving, "_MOST_COST", 1e9)
    monkeypatch.setattr(cores.ThreadWatch, "pinning", cores.Pinning.ONE)
    monkeypatch.setattr("compiler_opt.measuring.schedule.rounds.NEW_SECOND", 0)
    monkeypatch.setattr("compiler_opt.measuring.schedule.sampler._CONVINCING", 2)
    # The program is paced, so that it lasts long enough on any machine.
    monkeypatch.setattr("compiler_opt.measuring.sampling.fail_paced_cases", lambda *_: None)
    (tmp_path / "shared").touch()

    def overlaps(counter, modes, first=0):
        (counting,) = plan_passes([counter], "auto", {})
        path, variants = programs[counting.instrumented], []
        for name, mode in zip("ab", modes, strict=True):
            environment = {"LOG": f"{tmp_path}/{name}", "SHARED": f"{tmp_path}/shared"}
            environment |= {"MODE": mode, "FROM": str(first)}
            built = Build([Program("p", path, path.parent, (), environment)], {}, {})
            variants.append(BuiltVariant({"variant": name}, {counting.role: built}, None))
        for result in sample(variants, [counting], Measurement(repetitions=2)):
            assert not result.failures
        a, b = ((tmp_path / name).read_text().split() for name in "ab")
        a, b = (list(itertools.pairwise(map(float, times)))[::2] for times in (a, b))
        return [any(start < stop and begin < end for begin, stop in b) for start, end in a]

    return overlaps


EITHER = pytest.mark.parametrize("counter", ["instructions", "time"])


@EITHER
def test_programs_that_only_read_a_file_run_together_after_a_run_alone(overlaps, counter):
    first, *later = overlaps(counter, "rr")
    assert not first
    assert any(later)


@EITHER
@pytest.mark.parametrize("modes", [("w", "w"), ("r", "r+"), ("a", "a"), ("a", "r")], ids="-".join)
def test_programs_that_share_a_file_which_one_writes_never_overlap(overlaps, counter, modes):
    assert not any(overlaps(counter, modes))


@EITHER
def test_no_more_run_at_once_than_fit_in_memory(overlaps, counter, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 100 << 20)
    assert not any(overlaps(counter, "rr"))


def test_a_run_that_shares_more_than_it_did_alone_is_done_again(overlaps):
    assert overlaps("instructions", "ww", first=1)[:3] == [False, True, False]


def test_a_containers_memory_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available_bytes() > 1 << 20
    for folder, name in ((tmp_path, "memory.max"), (tmp_path / "memory", "memory.limit_in_bytes")):
        folder.mkdir(exist_ok=True)
        (folder / name).write_text("1048576\n")
    assert memory.available_bytes() == 1 << 20
    assert memory.how_many_fit([100 << 10, 300 << 10, 200 << 10]) == 2
