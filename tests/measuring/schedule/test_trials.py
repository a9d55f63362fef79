"""How the warm-up and the trials decide to time a case, on a simulated machine."""

import types
from pathlib import Path

import numpy as np
import pytest

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.harnesses.google_benchmark import GoogleBenchmark
from compiler_opt.harnesses.outcome import Reading
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule import interleaving, rare_work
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
    """Each case's batch, and the number of pairs. Undisturbed, an iteration takes 100 ns.

    The `rare` cases of a variant take a fifth longer, all of it once in a `period` of iterations.
    """
    monkeypatch.setattr(LayoutSampler, "_observe", lambda *_: [])
    monkeypatch.setattr(interleaving, "can_run_together", lambda traces: True)

    def warmed_up(
        cases,
        threaded=(),
        load=1,
        wait=0,
        rare=(),
        period=8e5,
        unlucky=(),
        variants=("base", "exp"),
    ):
        pairs = []

        def run(wanted):
            for pair in wanted:
                pairs.append(pair)
                for position, request in enumerate(pair.requests):
                    for index in request.chosen:
                        own = request.slices and request.slices.iterations.get(index)
                        count = own or round(request.limits.min_time * 1e7)
                        flushes = (cases[index], request.program.name) in rare
                        cpu = 100 + flushes * (count // period) * 20 * period / count
                        cpu *= 1.3 if unlucky and unlucky[0] < count < unlucky[1] else 1
                        real = cpu * (1 if pair.pinning in ON_ONE else load) + wait
                        times = {"real_time": real, "cpu_time": cpu}
                        pair.receive(position, index, Reading(count, times=times))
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
    assert pairs < 30


@pytest.mark.parametrize("load", [1, 5])
@pytest.mark.parametrize("flushing", [["base"], ["exp"], ["base", "exp"]])
def test_only_a_case_with_rare_work_gets_long_runs(warmed_up, load, flushing):
    batches, _ = warmed_up(["even", "rare"], load=load, rare={("rare", each) for each in flushing})
    assert (batches["even"].is_long, batches["rare"].is_long) == (False, True)
    assert batches["rare"].iterations["rare"] > 4.9e6
    assert batches["even"].turns > batches["rare"].turns == 0


@pytest.mark.parametrize("period", np.arange(0.6e6, 5e6, 0.33e6))
def test_long_runs_meet_rare_work_often_enough_to_show_its_size(warmed_up, period):
    batches, _ = warmed_up(["rare"], rare={("rare", "exp")}, period=period)
    counts = np.array([rare_work.varied(batches["rare"]).iterations["rare"] for _ in range(200)])
    assert np.mean(counts // period * period / counts) > 0.85


@pytest.mark.parametrize("threaded", [(), ["even", "rare"]])
def test_so_does_one_that_is_not_interleaved(warmed_up, threaded):
    batches, _ = warmed_up(["even", "rare"], threaded, rare={("rare", "base")}, variants=["base"])
    assert batches["even"].min_time == 0 and batches["rare"].min_time >= 0.5


def test_a_burst_in_each_long_run_is_not_taken_for_rare_work(warmed_up):
    assert not warmed_up(["even"], unlucky=(4e6, 8e6))[0]["even"].is_long


def test_noise_is_seldom_taken_for_rare_work_and_hides_little():
    chance = np.random.default_rng(1)

    def share_found(slower):
        def agrees():
            short = chance.normal(0, 0.02, (4, 2)).tolist()
            return rare_work.agree(short, chance.normal([0, slower], 0.004).tolist())

        return np.mean([not any(agrees() for _ in range(3)) for _ in range(200)])

    assert (share_found(0), share_found(0.1)) == (0, pytest.approx(1, abs=0.1))


def test_a_case_that_sleeps_is_timed_alone(warmed_up):
    assert warmed_up(["sleep"], wait=1)[0]["sleep"].pinning is Pinning.TOGETHER
    assert warmed_up(["sleep"], wait=10)[0]["sleep"].pinning is Pinning.ONE
