"""Checks a benchmark's short samples against a long run, which also meets work that is rare."""

import collections
import dataclasses
import math
import re
import statistics
from collections.abc import Collection, Sequence

from compiler_opt.measuring.schedule.sampler import Attempt, Batch, Outcomes, Sampler

# With the usual min_time, a long run lasts as long as one that Google Benchmark makes by default.
_LONGER = 10
_OWN_LENGTH = re.compile(r"/(iterations|min_time):")
_TRIALS = 3
_SHORT_RUNS = 2  # Before a long run, and again after it.
# What a long run may differ by beyond the noise: in the change, and in a variant's own time.
_MOST_DISAGREEMENT, _MOST_EXCESS = 0.02, 0.05

_Run = list[float]  # The logarithm of each variant's time.


def lengthen(
    sampler: Sampler, alone: Outcomes, min_time: float, shifts: int, attempt: Attempt
) -> None:
    """Gives long runs to the cases that short ones would misjudge.

    A sample has a run at each of `shifts` places, and they share `min_time`.
    """
    seconds = _LONGER * min_time
    short: dict[str, list[_Run]] = collections.defaultdict(list)

    def part(batch: Batch, names: Collection[str]) -> Batch:
        own = [name for name in batch.names if name in names]
        return dataclasses.replace(batch, names=own, min_time=min_time / shifts)

    def long(batch: Batch, names: Collection[str]) -> Batch:
        own = dataclasses.replace(part(batch, names), min_time=seconds, turns=0, is_long=True)
        own.iterations = batch.iterations | {
            name: math.ceil(seconds * 1e9 / math.exp(max(short[name][0])))
            for name in own.names
            if name in batch.iterations and short[name]
        }
        return own

    def run(own: list[Batch]) -> dict[str, _Run]:
        outcomes = attempt(own)
        found = ((name, sampler.readings(outcomes, name)) for each in own for name in each.names)
        return {
            name: [math.log(max(each.times["real_time"], 1e-3)) for each in readings]
            for name, readings in found
            if readings
        }

    def run_short(batch: Batch, names: Collection[str]) -> None:
        for _ in range(_SHORT_RUNS):
            for name, times in run([part(batch, names)]).items():
                short[name].append(times)

    def can_be_longer(name: str) -> bool:
        """One iteration may be a long run already."""
        times = (each.times["real_time"] for each in sampler.readings(alone, name))
        return min(times, default=math.inf) < seconds * 1e9 and not _OWN_LENGTH.search(name)

    for batch in [*sampler.batches]:
        doubtful = set(filter(can_be_longer, batch.names))
        for _ in range(_TRIALS):
            run_short(batch, doubtful)
            doubtful = {name for name in doubtful if short[name]}
            whole = run([long(batch, doubtful)])
            run_short(batch, doubtful)
            doubtful = {n for n in doubtful if n not in whole or not agree(short[n], whole[n])}
        if doubtful and not sampler.regroup([long(batch, doubtful)]):
            sampler.batches[sampler.batches.index(batch)] = long(batch, batch.names)


def agree(short: Sequence[_Run], long: _Run) -> bool:
    """Whether the long run shows the same changes as the short ones, and is no slower."""

    def excess(own: list[float], other: float) -> tuple[float, float]:
        """How far the other lies above these, and how much of that may be noise."""
        error = statistics.stdev(own) / math.sqrt(len(own)) if len(own) > 1 else 0
        return other - statistics.fmean(own), 2 * error

    level, noise = excess([run[0] for run in short], long[0])
    changes = (
        excess([run[at] - run[0] for run in short], long[at] - long[0]) for at in range(len(long))
    )
    return level <= _MOST_EXCESS + noise and all(
        abs(gap) <= _MOST_DISAGREEMENT + noise for gap, noise in changes
    )
