"""Checks a benchmark's short samples against a long run, which also meets work that is rare."""

import collections
import dataclasses
import math
import random
import re
import statistics
from collections.abc import Collection, Sequence

from compiler_opt.harnesses.base import Limits
from compiler_opt.measuring.schedule.sampler import Attempt, Batch, Outcomes, Sampler

# Of long runs, in units of min_time. By default the first is as long as Google Benchmark's own.
_LENGTHS = (10, 40, 160)
_SPREAD = 1.5  # The longest of them, against its nominal length.
_OWN_LENGTH = re.compile(r"/(iterations|min_time):")
_TRIALS = 3
_SHORT_RUNS = 2  # Before a long run, and again after it.
# What a long run may differ by beyond the noise: in the change, and in a variant's own time.
_MOST_DISAGREEMENT, _MOST_EXCESS = 0.02, 0.05

_Run = list[float]  # The logarithm of each variant's time.


def lengthen(
    sampler: Sampler, alone: Outcomes, limits: Limits, shifts: int, attempt: Attempt
) -> None:
    """Gives long runs to the cases that short ones would misjudge.

    A sample has a run at each of `shifts` places, and they share `min_time`.
    """

    def can_be_longer(name: str) -> bool:
        """One iteration may be a long run already."""
        times = (each.times["real_time"] / 1e9 for each in sampler.readings(alone, name))
        is_short = min(times, default=math.inf) < _LENGTHS[0] * limits.min_time
        return is_short and not _OWN_LENGTH.search(name)

    for batch in [*sampler.batches]:
        check = _Check(sampler, batch, limits, shifts, attempt)
        lengths = check.lengths(check.misjudged(set(filter(can_be_longer, batch.names))))
        parts = [
            check.long([name for name in lengths if lengths[name] == length], length)
            for length in set(lengths.values())
        ]
        if parts and not sampler.regroup(parts):  # Its cases have to stay in one process.
            whole = check.long(batch.names, max(lengths.values()))
            sampler.batches[sampler.batches.index(batch)] = whole


def varied(batch: Batch) -> Batch:
    """A long run of another length. Equal ones would all end at the same point between two rare
    events, and so agree on the same error."""
    factor = random.uniform(1, _SPREAD)
    iterations = {name: math.ceil(factor * each) for name, each in batch.iterations.items()}
    return dataclasses.replace(batch, iterations=iterations, min_time=factor * batch.min_time)


class _Check:
    def __init__(
        self, sampler: Sampler, batch: Batch, limits: Limits, shifts: int, attempt: Attempt
    ) -> None:
        self._sampler, self._limits, self._attempt = sampler, limits, attempt
        self._batch = dataclasses.replace(batch, min_time=limits.min_time / shifts)
        self._short: dict[str, list[_Run]] = collections.defaultdict(list)
        self._long: dict[str, list[_Run]] = collections.defaultdict(list)

    def misjudged(self, names: set[str]) -> set[str]:
        """The cases whose long runs never agree with their short ones."""
        for trial in range(_TRIALS):
            self._run_short(names)
            names = {name for name in names if self._short[name]}
            long = self._run(self.long(names, _LENGTHS[0] * _SPREAD ** (trial / (_TRIALS - 1))))
            self._run_short(names)
            for name, run in long.items():
                self._long[name].append(run)
            names = {n for n in names if n not in long or not agree(self._short[n], long[n])}
        return names

    def lengths(self, names: set[str]) -> dict[str, int]:
        """A run that meets a rare event only a few times is still off by up to one of them.

        That error falls with the length, so a longer run shows how long is long enough.
        """
        first, second, last = _LENGTHS
        lengths = dict.fromkeys(names, first)
        for name, run in self._run(self.long([n for n in names if self._long[n]], second)).items():
            if agree(self._short[name], run):  # The others were disturbed.
                del lengths[name]
            elif not all(agree([each], run) for each in self._long[name]):
                lengths[name] = second if agree(self._long[name], run, second / first) else last
        return lengths

    def long(self, names: Collection[str], length: float) -> Batch:
        seconds = length * self._limits.min_time
        batch = dataclasses.replace(self._part(names), min_time=seconds, turns=0, is_long=True)
        batch.timeout = self._limits.timeout + 10 * seconds * len(self._sampler.sides)
        batch.iterations = batch.iterations | {
            name: math.ceil(seconds * 1e9 / math.exp(max(self._short[name][0])))
            for name in batch.names
            if name in batch.iterations and self._short[name]
        }
        return batch

    def _part(self, names: Collection[str]) -> Batch:
        return dataclasses.replace(self._batch, names=[n for n in self._batch.names if n in names])

    def _run_short(self, names: Collection[str]) -> None:
        for _ in range(_SHORT_RUNS):
            for name, run in self._run(self._part(names)).items():
                self._short[name].append(run)

    def _run(self, batch: Batch) -> dict[str, _Run]:
        outcomes = self._attempt([batch])
        return {
            name: [math.log(max(each.times["real_time"], 1e-3)) for each in readings]
            for name in batch.names
            if (readings := self._sampler.readings(outcomes, name))
        }


def agree(short: Sequence[_Run], long: _Run, slack: float = 1) -> bool:
    """Whether the long run shows the same changes as the short ones, and is no slower."""

    def excess(own: list[float], other: float) -> tuple[float, float]:
        """How far the other lies above these, and how much of that may be noise."""
        error = statistics.stdev(own) / math.sqrt(len(own)) if len(own) > 1 else 0
        return other - statistics.fmean(own), 2 * error

    level, noise = excess([run[0] for run in short], long[0])
    changes = (
        excess([run[at] - run[0] for run in short], long[at] - long[0]) for at in range(len(long))
    )
    return level <= slack * (_MOST_EXCESS + noise) and all(
        abs(gap) <= slack * (_MOST_DISAGREEMENT + noise) for gap, noise in changes
    )
