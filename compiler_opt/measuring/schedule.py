"""Takes samples in rounds: one pair of every case, then the next, until there are enough.

A disturbance then costs each case one sample, and a run that ends early has treated all alike.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence

from compiler_opt.measuring.cores import Pinning
from compiler_opt.measuring.executables import Executable
from compiler_opt.measuring.pairs import Executor, Pair
from compiler_opt.measuring.sampler import Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.results.model import Row
from compiler_opt.support import console

MOST_PAIRS = 1000
_FEWEST_PAIRS = 2  # One cannot show the noise.
# When to ask whether a case is precise enough: from 10 pairs on, each time a fifth more.
LOOKS = [pairs for step in range(26) if (pairs := 2 * round(5 * 1.2**step)) <= MOST_PAIRS]

_Plan = Callable[[Sampler, int], Iterable[Pair]]


@dataclasses.dataclass
class Schedule:
    samplers: Sequence[Sampler]
    settings: Measurement
    executor: Executor
    advance: console.Advance = lambda done, total: None
    checkpoint: Callable[[], None] = lambda: None  # Called when no time is being taken here.
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        kept = {side.samples for sampler in self.samplers for side in sampler.sides}
        self._done = sum(samples.count() for samples in kept)
        self._total = sum(sampler.size * sampler.pairs for sampler in self.samplers)
        self._spent = sum(samples.seconds for samples in kept)
        self._last = self.clock()

    def run(self) -> str:
        """Gives what ended the sampling: repetitions, precision, time_budget or limit."""
        steady = [sampler for sampler in self.samplers if not sampler.noisy]
        self._fixed(steady, Sampler.lacking)
        self._fixed(steady, Sampler.retakes)
        if any(sampler.unchecked() for sampler in steady):
            console.warn(
                "Some cases were counted once only, in a process that began after the break. If a "
                "case's count depends on those before it, measure again with --repetitions=2."
            )
        if varying := sum(sampler.go_on_with_varying() for sampler in steady):
            console.note(f"The counts of {varying} of the cases vary, so they are taken as noisy.")
        noisy = [sampler for sampler in self.samplers if sampler.names]
        if noisy and (self.settings.precision or self.settings.time_budget):
            return self._until_enough(noisy)
        self._fixed(noisy, Sampler.lacking)
        return "repetitions"

    def _fixed(self, samplers: Sequence[Sampler], plan: _Plan) -> None:
        for number in range(max((sampler.pairs for sampler in samplers), default=0)):
            self._round([each for each in samplers if number < each.pairs], number, plan)

    def _until_enough(self, samplers: Sequence[Sampler]) -> str:
        percent, budget = self.settings.precision, self.settings.time_budget
        tests = {
            number: sum(len(sampler.names) for sampler in samplers if sampler.number == number)
            for number in {sampler.number for sampler in samplers}
        }
        reason = "limit"
        for pairs in range(1, MOST_PAIRS + 1):
            before = self._spent
            self._total = max(self._total, self._done + sum(each.size for each in samplers))
            self._round(samplers, pairs - 1, Sampler.lacking)
            for sampler in samplers:
                sampler.names = [name for name in sampler.names if sampler.live(name)]
                if percent and pairs in LOOKS:
                    sampler.names = _imprecise(sampler, pairs, percent, tests[sampler.number])
            if not any(sampler.names for sampler in samplers):
                return "precision" if percent else "limit"
            # A round that was all in the journal took no time now.
            next_round = self._spent - before or self._spent / pairs
            if budget and pairs >= _FEWEST_PAIRS and self._spent + next_round > budget:
                reason = "time_budget"
                break
        if percent:
            short = len({(each.sides[0].samples, name) for each in samplers for name in each.names})
            why = "The time budget ran out" if reason == "time_budget" else "Sampling stopped"
            console.warn(
                f"{why} after {pairs} pairs, with {short} of the cases short of a precision of "
                f"{percent:g}%. Their intervals are wider, and hold all the same."
            )
        elif budget and self._spent > 1.1 * budget and pairs == _FEWEST_PAIRS:
            console.warn(f"The time budget is too short: two pairs took {self._spent:.1f} s.")
        return reason

    def _round(self, samplers: Sequence[Sampler], number: int, plan: _Plan) -> None:
        # Pass by pass, so that no executable runs twice at once on a cluster.
        due = [sampler for sampler in samplers if number >= sampler.first_pair]
        for counting in sorted({sampler.number for sampler in due}):
            alike = (sampler for sampler in due if sampler.number == counting)
            self.executor.run(self._watched(each, p) for each in alike for p in plan(each, number))

    def _watched(self, sampler: Sampler, pair: Pair) -> Pair:
        def deliver(position: int, outcome: Row) -> None:
            pair.deliver(position, outcome)
            self._done += 1
            self.advance(self._done, max(self._done, self._total))
            if not sampler.noisy:
                self.checkpoint()

        def finish(longest: float, pinning: Pinning) -> None:
            pair.finish(longest, pinning)
            self.checkpoint()
            if self.settings.time_budget:
                seconds = self.clock() - self._last
                self._last += seconds
                self._spent += seconds
                sampler.sides[0].samples.spend(seconds)

        return dataclasses.replace(pair, deliver=deliver, finish=finish)


def _imprecise(sampler: Sampler, pairs: int, percent: float, tests: int) -> list[str]:
    """The cases whose first `pairs` pairs fall short in some counter or variant."""
    import numpy as np

    from compiler_opt.statistics.stopping import is_precise

    counting = sampler.counting
    keys = ["real_time"] if counting.timed else [counter.name for counter in counting.counters]

    def series(side: Executable, name: str, key: str) -> list[float]:
        samples = sampler.taken(side, name)
        return [samples[pair].values.get(key, math.nan) for pair in range(pairs)]

    alone, compared = [], []
    for name, key in itertools.product(sampler.names, keys):
        base, *others = (series(side, name, key) for side in sampler.live(name))
        alone += [] if others else [(name, [base])]
        compared += [(name, [base, other]) for other in others]
    short = set()
    for group in filter(None, (alone, compared)):
        values = np.array([sides for _, sides in group], dtype=float)
        exp = values[:, 1] if group is compared else None
        # More runs would not bring a counter that a case does not have.
        enough = is_precise(values[:, 0], exp, percent, tests) | np.isnan(values).any(axis=(1, 2))
        short |= {name for (name, _), done in zip(group, enough, strict=True) if not done}
    return [name for name in sampler.names if name in short]
