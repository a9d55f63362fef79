"""How the warm-up and the trials decide to time a case, on a simulated machine."""

import types
from pathlib import Path

import pytest

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.harnesses.google_benchmark import GoogleBenchmark
from compiler_opt.harnesses.outcome import Reading
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule import interleaving
from compiler_opt.measuring.schedule.cores import ON_ONE, Pinning
from compiler_opt.measuring.schedule.layout_sampler import LayoutSampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.journal import Journal
from compiler_opt.measuring.store.samples import SampleStore

pytestmark = pytest.mark.quick

TIME = Pass("time", [Counter("time", "time")], timed=True)


class Benchmarks(GoogleBenchmark):
    def interleaves(self, program, case):
        return "slices"


@pytest.fixture
def warmed_up(monkeypatch):
    """Each case's batch, and the number of pairs. Undisturbed, an iteration takes 100 ns."""
    monkeypatch.setattr(LayoutSampler, "_observe", lambda *_: [])
    monkeypatch.setattr(interleaving, "can_run_together", lambda traces: True)

    def warmed_up(cases, threaded=(), load=1, waits=(0, 0), variants=("base", "exp")):
        pairs = []

        def run(wanted):
            for pair in wanted:
                pairs.append(pair)
                real = 100 * (1 if pair.pinning in ON_ONE else load)
                real += waits[pair.pinning is Pinning.TOGETHER]
                times = {"real_time": real, "cpu_time": 100}
                for position, request in enumerate(pair.requests):
                    for index in request.chosen:
                        pair.receive(position, index, Reading(1, times=times))
                seen = {cases[index] for index in pair.requests[0].chosen} & {*threaded}
                watched = Pinning.ALL if seen else Pinning.ONE
                pair.finish(0.001, watched if pair.pinning is Pinning.WATCH else pair.pinning)

        def side(name):
            inputs = types.SimpleNamespace(now=None, at_the_start=set, news=lambda trace: set())
            samples = SampleStore(name, "bench", Journal(), name, inputs)
            programs = {"plain": Program(name, Path(name), Path())}
            return Side(programs, Benchmarks(), cases, dict(enumerate(cases)), samples, 0.0)

        sampler = LayoutSampler(list(map(side, variants)), 0, TIME, Measurement(), "r", False)
        sampler.warm_up(run)
        return {name: batch for batch in sampler.batches for name in batch.names}, len(pairs)

    return warmed_up


@pytest.mark.parametrize("variants", [["base"], ["base", "exp"]])
def test_only_the_cases_with_threads_keep_every_cpu(warmed_up, variants):
    cases = [f"c{number}" for number in range(300)]
    batches, _ = warmed_up(cases, {"c3", "c200"}, variants=variants)
    assert [name for name in cases if batches[name].pinning not in ON_ONE] == ["c3", "c200"]


def test_cases_that_all_have_threads_are_not_tried_one_by_one(warmed_up):
    cases = [f"c{number}" for number in range(300)]
    batches, pairs = warmed_up(cases, cases, variants=["base"])
    assert {batch.pinning for batch in batches.values()} == {Pinning.ALL}
    assert pairs < 20


def test_a_long_run_is_as_long_on_a_busy_machine(warmed_up, monkeypatch):
    monkeypatch.setattr(interleaving, "_MOST_DISAGREEMENT", -1)  # As with rare work.
    for load in 1, 5:
        batches, _ = warmed_up(["rare"], load=load)
        assert batches["rare"].iterations["rare"] >= 2_000_000


def test_a_wait_that_sharing_would_shorten_is_timed_alone(warmed_up):
    assert warmed_up(["sleep"], waits=(200, 200))[0]["sleep"].pinning is Pinning.TOGETHER
    assert warmed_up(["deadline"], waits=(200, 100))[0]["deadline"].pinning is Pinning.ONE
