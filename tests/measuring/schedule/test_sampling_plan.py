"""The order and number of samples, and the stopping rule, on a simulated machine."""

import collections
import itertools
import math
import random
import re
import types
from pathlib import Path

import numpy as np
import pytest

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import BUILTIN, Experiment, overridden, validated
from compiler_opt.harnesses.google_benchmark import GoogleBenchmark
from compiler_opt.harnesses.outcome import (
    Reading,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.layout_sampler import LayoutSampler
from compiler_opt.measuring.schedule.pairs import Executor
from compiler_opt.measuring.schedule.rounds import LOOKS, Schedule
from compiler_opt.measuring.schedule.sampler import Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.journal import Journal, open_journal
from compiler_opt.measuring.store.samples import SampleStore
from compiler_opt.statistics import yuen
from compiler_opt.statistics.stopping import half_widths

pytestmark = pytest.mark.quick


TIME = Pass("time", [Counter("time", "time")], timed=True)
EXACT = Pass("exact", [Counter("loads", "loads")], default_repetitions=2, deterministic=True)


class Machine(Executor):
    """`value(variant, case, position in its process)` gives each sample."""

    def __init__(self, value, case_seconds=0.1, break_after=math.inf):
        self.value, self.case_seconds, self.break_after = value, case_seconds, break_after
        self.now, self.pairs, self.log = 0.0, [], []

    def run(self, pairs):
        for pair in pairs:
            self.pairs.append(pair)
            for position, request in enumerate(pair.requests):
                for place, index in enumerate(request.chosen):
                    if len(self.log) >= self.break_after:
                        raise KeyboardInterrupt
                    self.now += self.case_seconds
                    self.log.append((request.program.name, request.cases[index]))
                    value = self.value(*self.log[-1], place)
                    reading = Reading(1, counts={"loads": value}, times={"real_time": value})
                    pair.receive(position, index, reading)
            pinning = Pinning.ONE if pair.pinning is Pinning.WATCH else pair.pinning
            pair.finish(len(pair.requests[0].chosen) * self.case_seconds, pinning)


def measure(
    machine, counting, cases, *, journal=None, run="r", start_up=0.0, relink=None, **settings
):
    """Each variant's rows, and why sampling ended."""
    settings = Measurement(**{"warmup": 0, **settings})
    sides = []
    for variant in ("base", "exp"):
        inputs = types.SimpleNamespace(now=None, at_the_start=set, news=lambda trace: set())
        samples = SampleStore(variant, "bench", journal or Journal(), variant, inputs)
        samples.order = cases
        programs = {"plain": Program(variant, Path(variant), Path(), relink=relink)}
        chosen = dict(enumerate(cases))
        sides.append(Side(programs, GoogleBenchmark(), cases, chosen, samples, start_up))
    sampler = (LayoutSampler if counting.noisy else Sampler)(
        sides, 0, counting, settings, run, spreads=False
    )
    reason = Schedule([sampler], settings, machine, clock=lambda: machine.now).run()
    return *(list(side.samples.rows([counting])) for side in sides), reason


def resumed(tmp_path, machines, counting, cases, **settings):
    """Every machine but the last breaks off."""
    for number, machine in enumerate(machines[:-1]):
        with pytest.raises(KeyboardInterrupt), open_journal(tmp_path / "r", False) as journal:
            measure(machine, counting, cases, journal=journal, run=str(number), **settings)
    with open_journal(tmp_path / "r", False) as journal:
        return measure(machines[-1], counting, cases, journal=journal, run="last", **settings)


def counts(rows):
    return collections.Counter(row["name"] for row in rows)


@pytest.fixture(autouse=True)
def seeded():
    random.seed(1)


def test_the_sides_of_a_pair_are_neighbours_in_a_balanced_random_order():
    machine = Machine(lambda *_: 1.0)
    cases = [f"c{i}" for i in range(20)]
    base, exp, _ = measure(machine, TIME, cases)
    assert counts(base) == counts(exp) == dict.fromkeys(cases, 10)
    firsts = collections.defaultdict(list)
    for (one, case), (other, same) in zip(machine.log[::2], machine.log[1::2], strict=True):
        assert (case, {one, other}) == (same, {"base", "exp"})
        firsts[case].append(one)
    assert all(order.count("base") == 5 for order in firsts.values())
    assert len(set(map(tuple, firsts.values()))) > 10
    assert [pair.pinning for pair in machine.pairs] == [Pinning.WATCH] * 20 + [Pinning.ONE] * 180


def test_a_slow_start_is_shared_by_many_cases():
    machine = Machine(lambda *_: 1.0)
    measure(machine, TIME, [f"c{i}" for i in range(200)], start_up=1.0, repetitions=2)
    sizes = [len(pair.requests[0].chosen) for pair in machine.pairs]
    assert sizes == [1, 8, 50, 50, 50, 41] * 2


@pytest.mark.parametrize(
    ("settings", "pinning"), [({"pin": False}, Pinning.NONE), ({"num_threads": 2}, Pinning.ALL)]
)
def test_what_is_not_pinned_to_one_cpu(settings, pinning):
    machine = Machine(lambda *_: 1.0)
    measure(machine, TIME, ["a", "b"], **settings)
    assert {pair.pinning for pair in machine.pairs} == {pinning}


def test_counts_that_vary_on_one_side_are_sampled_on_both():
    machine = Machine(lambda *who: random.random() if who[:2] == ("exp", "racy") else 7)
    base, exp, _ = measure(machine, EXACT, ["steady", "racy"])
    assert counts(base) == counts(exp) == {"steady": 2, "racy": 10}


def test_a_budget_is_used_and_kept():
    machine = Machine(lambda *_: random.lognormvariate(0, 0.1))
    base, _, reason = measure(machine, TIME, ["a", "b"], time_budget=10.1)
    assert (counts(base), reason) == ({"a": 25, "b": 25}, "time_budget")


def test_by_default_sampling_stops_at_half_a_percent_or_after_30_seconds():
    def value(_, case, __):
        return random.lognormvariate(0, {"calm": 0.001, "wild": 0.1}[case])

    base, _, reason = measure(Machine(value), TIME, ["calm", "wild"])
    assert (counts(base), reason) == (
        {"calm": 10, "wild": pytest.approx(140, abs=1)},
        "time_budget",
    )
    base, _, _ = measure(Machine(value, case_seconds=60), TIME, ["wild"])
    assert len(base) == 10


@pytest.mark.parametrize(("seconds", "pairs"), [(1, 22), (60, 18)])
def test_trials_use_at_most_a_quarter_of_the_budget(monkeypatch, seconds, pairs):
    machine = Machine(lambda *_: random.uniform(1, 2))
    monkeypatch.setattr(LayoutSampler, "warm_up", lambda *_: setattr(machine, "now", seconds))
    base, _, _ = measure(machine, TIME, ["a", "b"], time_budget=10.1)
    assert counts(base) == {"a": pairs, "b": pairs}


def test_a_budget_counts_the_time_before_a_break(tmp_path):
    machines = [Machine(lambda *_: 1.0, break_after=n) for n in (40, math.inf)]
    base, _, _ = resumed(tmp_path, machines, TIME, ["a", "b"], time_budget=10.1)
    assert counts(base) == {"a": 25, "b": 25}


def test_each_case_is_sampled_until_it_is_precise(capsys):
    noise = {"calm": 0.001, "lively": 0.03, "slower": 0.001, "wild": 1}

    def value(variant, case, _):
        return random.lognormvariate(0.5 * ((variant, case) == ("exp", "slower")), noise[case])

    base, exp, reason = measure(Machine(value), TIME, list(noise), precision=1.0, time_budget=150.0)
    taken = counts(base)
    assert taken["calm"] == taken["slower"] == 10
    assert 60 < taken["lively"] < 250 < taken["wild"]
    assert reason == "time_budget"
    said = capsys.readouterr().err
    assert "the noisiest, wild," in said
    assert "1 of the cases did not reach ±1%. More time is unlikely" in said
    assert "--time_budget=" not in said
    fit = yuen.fit(*(times(rows, "lively") for rows in (base, exp)), paired=True)
    assert 0.007 < yuen.margin(fit.error, fit.freedom, 4)[0] < 0.0105


def test_over_many_layouts_the_precision_holds_for_the_wider_intervals(monkeypatch):
    monkeypatch.setattr(LayoutSampler, "_observe", lambda *_: [])  # It runs real programs.
    cases = [f"c{i}" for i in range(30)]
    machine = Machine(lambda *_: random.lognormvariate(0, 0.01))
    base, exp, _ = measure(machine, TIME, cases, relink=lambda *_: None, precision=1.0)
    for case in cases:
        fit = yuen.fit(times(base, case), times(exp, case), paired=True)
        assert yuen.margin(fit.error, fit.freedom, 2 * len(cases))[0] <= 0.01


def test_a_large_change_is_not_called_noise(capsys):
    noise = itertools.cycle([1, 1.02, 0.99, 1.01, 0.97])
    machine = Machine(lambda variant, *_: next(noise) * (1 if variant == "base" else 1.5))
    base, exp, _ = measure(machine, TIME, ["a"], time_budget=0.1)
    fit = yuen.fit(times(base, "a"), times(exp, "a"), paired=True)
    shown = 100 * np.expm1(yuen.margin(fit.error, fit.freedom, 1)[0])
    assert f"known to ±{shown:.2g}%" in capsys.readouterr().err


def test_two_wild_pairs_give_no_forecast(capsys):
    values = itertools.cycle([1, 2, 5, 1.5, 3])
    measure(Machine(lambda *_: next(values)), TIME, ["a"], time_budget=0.1)
    said = capsys.readouterr().err
    assert "a typical case's change is not even known to ±100%" in said
    assert "--time_budget=" not in said


def advice(capsys, noise, budget, precision):
    """The reason why sampling stopped, and the budget that was advised, if any."""
    values = itertools.cycle(np.exp(np.random.default_rng(1).normal(0, noise, 23)).tolist())
    machine = Machine(lambda *_: next(values))
    *_, reason = measure(machine, TIME, ["a"], time_budget=budget, precision=precision)
    advised = re.search(r"--time_budget=(\d+)", capsys.readouterr().err)
    return reason, advised and float(advised[1])


def test_an_advised_budget_is_about_what_it_takes(capsys):
    reason, advised = advice(capsys, 0.03, 10.0, 0.5)
    assert reason == "time_budget"
    assert advice(capsys, 0.03, 1.5 * advised, 0.5) == ("precision", None)
    assert advice(capsys, 0.03, advised / 2, 0.5)[0] == "time_budget"


def test_a_few_pairs_advise_no_budget(capsys):
    assert advice(capsys, 0.01, 0.7, 0.5) == ("time_budget", None)


def times(rows, name):
    return np.array([[row["real_time"] for row in rows if row["name"] == name]])


def alarms(base, exp):
    fit = yuen.fit(base, exp, paired=True)
    return np.abs(np.log(fit.exp / fit.base)) > yuen.margin(fit.error, fit.freedom, 1)


def test_stopping_on_a_precision_raises_no_false_alarms_under_drift_and_outliers():
    def value(*_):
        wild = random.random() < 0.03
        return random.lognormvariate(0.2 * math.sin(machine.now / 20) + wild, 0.02)

    found, pairs = 0, set()
    for _ in range(300):
        machine = Machine(value)
        base, exp, reason = measure(machine, TIME, ["a"], precision=1.7)
        assert reason == "precision"
        found += alarms(times(base, "a"), times(exp, "a"))[0]
        pairs.add(len(base))
    assert len(pairs) > 4
    assert found <= 22  # 5% would be 15, give or take 4.


def test_the_rule_against_fixed_samples_and_against_peeking():
    """Enough experiments to see an excess of half a percent."""
    base, exp = np.exp(np.random.default_rng(1).normal(0, 0.01, (2, 20_000, 62)))

    def peeking(base, exp, percent, tests):
        fit = yuen.fit(base, exp, paired=True)
        return yuen.margin(fit.error, fit.freedom, tests) < percent / 100

    def rate(rule):
        left, found = np.arange(len(base)), 0
        for pairs in itertools.takewhile(lambda pairs: pairs <= 62, LOOKS):
            a, b = base[left, :pairs], exp[left, :pairs]
            stop = rule(a, b, 0.9, 1) | (pairs == 62)
            found += alarms(a, b)[stop].sum()
            left = left[~stop]
        return found / len(base)

    def blind(base, exp, percent, tests):
        return half_widths(base, exp, tests) <= percent

    fixed = alarms(base[:, :20], exp[:, :20]).mean()
    assert rate(blind) < fixed + 0.004
    assert rate(peeking) > fixed + 0.01


def test_no_pair_spans_a_break(tmp_path):
    machines = [Machine(lambda *_: 1.0, break_after=n) for n in (7, 1, 12, math.inf)]
    base, exp, _ = resumed(tmp_path, machines, TIME, ["a", "b"])
    ids = [[(row["name"], row["run"], row["pair"]) for row in rows] for rows in (base, exp)]
    assert ids[0] == ids[1]
    assert collections.Counter(run for _, run, _ in ids[0]) == {"0": 3, "2": 6, "last": 11}


def test_finished_counts_are_not_taken_again(tmp_path):
    machines = [Machine(lambda *_: 7, break_after=n) for n in (5, math.inf)]
    base, exp, _ = resumed(tmp_path, machines, EXACT, list("abcd"))
    assert counts(base) == counts(exp) == dict.fromkeys("abcd", 2)
    assert len(machines[1].log) == 16 - 5


@pytest.mark.parametrize("breaks", list(itertools.product(range(1, 9), (1, 3, 5, 7))))
def test_a_count_that_depends_on_its_neighbours_survives_breaks(tmp_path, breaks):
    def first_pays(variant, case, place):
        return 7 + 100 * (place == 0)

    machines = [Machine(first_pays, break_after=n) for n in (*breaks, math.inf)]
    for rows in resumed(tmp_path, machines, EXACT, list("abcd"))[:2]:
        assert [row["loads"] for row in rows] == [107, 107, 7, 7, 7, 7, 7, 7]


def test_a_flag_replaces_the_configs_way_to_stop():
    counted = validated(Experiment, {**BUILTIN, "repetitions": 5, "pin": False}, "x")
    precise = overridden(counted, {"precision": 0.5})
    assert (precise.repetitions, precise.precision, precise.pin) == (None, 0.5, False)
    assert overridden(precise, {"repetitions": 5}) == counted


@pytest.mark.parametrize(
    "keys",
    [
        {"repetitions": 5, "time_budget": 9},
        {"precision": 0},
        {"precision": math.nan},
        {"precision": "1%"},
        {"warmup": -1},
        {"pin": 3},
    ],
    ids=str,
)
def test_bad_settings_are_refused_by_name(keys):
    with pytest.raises(UsageError, match=next(iter(keys))):
        validated(Measurement, keys, "x")
