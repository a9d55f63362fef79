"""Which CPUs a measured program gets."""

import os
import threading

import pytest
from build_kit import build
from resume_kit import traced, traced_benchmark

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.schedule import cores
from compiler_opt.measuring.schedule.cores import Pinning, exclusive_cpus, local_cpus
from compiler_opt.measuring.settings import Measurement
from compiler_opt.suites.build import Build

with local_cpus(Pinning.ALL) as usable:
    pytestmark = pytest.mark.skipif(len(usable) < 2, reason="needs two CPUs")


@pytest.fixture
def widths(tmp_path, tmp_path_factory):
    """For each start of a case, how many CPUs it could use."""
    path = traced_benchmark(tmp_path_factory.getbasetemp(), False)
    program = Program("traced", path, tmp_path, environment={"TRACE": str(tmp_path / "trace")})

    def widths(**settings):
        subject = BuiltVariant({}, {"plain": Build([program], {}, {})}, None)
        time = Pass("time", [Counter("time", "time")], timed=True)
        # So short that the library runs each case once.
        (result,) = sample(
            [subject], [time], Measurement(repetitions=2, min_time=1e-12, **settings)
        )
        assert len(result.benchmarks) == 2
        return [int(count) for _, count, _ in traced(tmp_path / "trace")]

    return widths


def test_one_thread_is_pinned_after_a_warm_up(widths):
    assert widths(filter="Work/6") == [len(usable), 1, 1]


def test_threads_keep_every_cpu(widths):
    assert widths(filter="Threads") == [len(usable)] * 6


# In one variant two processes work side by side, and in the other one works for much longer.
FORKS = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
int main(void) {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  const int is_child = PARALLEL && !fork();
  while (clock() < CLOCKS_PER_SEC / (PARALLEL ? 20 : 3)) {}
  wait(0);
  if (!is_child) fprintf(fopen("widths", "a"), "%d\n", CPU_COUNT(&cpus));
}
"""


def test_children_that_work_side_by_side_in_one_variant_keep_every_cpu(tmp_path):
    (tmp_path / "p.c").write_text(FORKS)
    variants = []
    for way in "01":
        flags = [f"-DPARALLEL={way}"]
        path = build(tmp_path / way / "p", [tmp_path / "p.c"], flags, instrument=False)
        builds = {"plain": Build([Program("p", path, path.parent)], {}, {})}
        variants.append(BuiltVariant({"variant": way}, builds, None))
    time = Pass("time", [Counter("time", "time")], timed=True)
    sample(variants, [time], Measurement(repetitions=2))
    assert min(map(int, (tmp_path / "1/widths").read_text().split())) >= len(usable)


def test_both_can_be_turned_off(widths):
    assert widths(filter="Work/6", pin=False, warmup=0) == [len(os.sched_getaffinity(0))] * 2


def test_a_hybrid_cpu_uses_its_big_cores(monkeypatch):
    monkeypatch.setattr(cores, "performance_cores", lambda: [usable[0]])
    for need in (Pinning.ONE, Pinning.ALL, Pinning.WATCH):
        with local_cpus(need) as cpus:
            assert cpus == [usable[0]]


def test_workers_never_share_a_core():
    busy, clashes = set(), []

    def measure(need):
        for _ in range(5):
            with exclusive_cpus(need) as cpus:
                clashes.append(busy.intersection(cpus))
                busy.update(cpus)
                threading.Event().wait(0.005)
                busy.difference_update(cpus)

    needs = [Pinning.ONE] * (len(usable) + 1) + [Pinning.ALL, Pinning.WATCH]
    threads = [threading.Thread(target=measure, args=[need]) for need in needs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert clashes == [set()] * 5 * len(needs)
