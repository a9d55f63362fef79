"""Waiting for a core's other thread to rest, against scripted probes."""

import subprocess

import pytest
from build_kit import ROOT, build

# Arguments: the busy and the free spell in ms, and the free core's `wide` for a `narrow` of 10 us.
# Prints the shares of the time spent waiting, of the rounds that began on a free core, and of those
# whose state it judged rightly.
SOURCE = r"""
#include <cstdio>
#include "pmu/sibling.h"
int main(int, char** words) {
  const long busy = atol(words[1]) * 1000000, calm = atol(words[2]) * 1000000;
  long now = 1000000000000, waited = 0, rounds = 0, free_rounds = 0, probes = 0, agreed = 0;
  const long start = now, free_wide = atol(words[3]);
  const auto is_free = [&] { return (now - start) % (busy + calm) >= busy; };
  const auto take = [&] {
    const long wide = is_free() ? free_wide : free_wide * 14 / 10 + ++probes * 7919 % 5000;
    return optbench::CoreProbe{wide, 10000, now += wide + 10000};
  };
  optbench::CalmWatch watch;
  for (; now < start + 60000000000; now += 1000000, ++rounds) {
    const long before = now;
    agreed += watch.IsBusy(watch.Wait(words[4][0] == 'y', take)) != is_free();
    waited += now - before;
    free_rounds += is_free();
  }
  printf("%f %f %f", 1.0 * waited / (now - start), 1.0 * free_rounds / rounds,
         1.0 * agreed / rounds);
}
"""


@pytest.fixture(scope="module")
def shares(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calm")
    (folder / "p.cpp").write_text(SOURCE)
    flags = ["-O1", "-std=c++20", f"-I{ROOT}/cpp"]
    program = build(folder / "p", [folder / "p.cpp"], flags, [], instrument=False)

    def run(busy, calm, wide=10200, patient="y"):
        argv = map(str, [program, busy, calm, wide, patient])
        return tuple(map(float, subprocess.check_output(list(argv)).split()))

    return run


@pytest.mark.parametrize("wide", [7500, 13300])
@pytest.mark.parametrize(("busy", "calm"), [(0, 1), (50, 50), (70, 30), (900, 2000)])
def test_rounds_begin_on_a_free_core(shares, busy, calm, wide):
    waiting, free, _ = shares(busy, calm, wide)
    assert free > 0.99
    assert waiting < busy / (busy + calm) + 0.2


def test_a_long_spell_is_waited_out_once_that_has_been_earned(shares):
    assert shares(4000, 4000)[1] > 0.85


@pytest.mark.parametrize(("busy", "calm"), [(10**6, 1), (95, 5)])
def test_a_core_that_is_hardly_ever_free_costs_little(shares, busy, calm):
    assert shares(busy, calm)[0] < 0.35


def test_without_patience_nothing_waits(shares):
    waiting, free, _ = shares(50, 50, patient="n")
    assert waiting < 0.05
    assert free == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("wide", [5000, 9400, 20000])
def test_a_busy_core_is_told_whatever_a_free_one_gives(shares, wide):
    assert shares(50, 50, wide, patient="n")[2] > 0.99
