"""Takes samples in rounds: one pair of every case, then the next, until there are enough.

A disturbance then costs each case one sample, and a run that ends early has treated all alike.
"""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence

from compiler_opt.experiment.config import Measurement
from compiler_opt.measuring.streams import Stream
from compiler_opt.measuring.subjects import Listing
from compiler_opt.measuring.turns import Executor, Seen, Task
from compiler_opt.results.model import Row
from compiler_opt.support import console

MOST_PAIRS = 1000
_FEWEST_PAIRS = 2  # One cannot show the noise.
# When to ask whether a case is precise enough: from 10 pairs on, each time a fifth more.
LOOKS = [pairs for step in range(26) if (pairs := 2 * round(5 * 1.2**step)) <= MOST_PAIRS]


@dataclasses.dataclass
class Schedule:
    streams: Sequence[Stream]
    settings: Measurement
    executor: Executor
    advance: console.Advance = lambda done, total: None
    checkpoint: Callable[[], None] = lambda: None  # Called when no time is being taken here.
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        ledgers = {side.ledger for stream in self.streams for side in stream.sides}
        self._done = sum(ledger.count() for ledger in ledgers)
        self._total = sum(stream.size * stream.pairs for stream in self.streams)
        self._spent = sum(ledger.seconds for ledger in ledgers)
        self._last = self.clock()

    def run(self) -> str:
        """Gives what ended the sampling: repetitions, precision, time_budget or limit."""
        running = [stream for stream in self.streams if not stream.counting.of_executable]
        steady = [stream for stream in running if not stream.noisy]
        self._fixed(steady, Stream.tasks, self.executor)
        self._fixed(steady, Stream.retakes, self.executor)
        if any(stream.unchecked() for stream in steady):
            console.warn(
                "Some cases were counted once only, in a process that began after the break. If a "
                "case's count depends on those before it, measure again with --repetitions=2."
            )
        if varying := sum(stream.go_on_with_varying() for stream in steady):
            console.note(f"The counts of {varying} of the cases vary, so they are taken as noisy.")
        noisy = [stream for stream in running if stream.names]
        reason = "repetitions"
        if noisy and (self.settings.precision or self.settings.time_budget):
            reason = self._until_enough(noisy)
        else:
            self._fixed(noisy, Stream.tasks, self.executor)
        # Last, so that a case that failed gets none. Only this machine can repeat a build.
        of_executables = [stream for stream in self.streams if stream.counting.of_executable]
        self._fixed(of_executables, Stream.tasks, Executor())
        return reason

    def _fixed(
        self,
        streams: Sequence[Stream],
        plan: Callable[[Stream, int], Iterable[Task]],
        executor: Executor,
    ) -> None:
        for pair in range(max((stream.pairs for stream in streams), default=0)):
            self._round([each for each in streams if pair < each.pairs], pair, plan, executor)

    def _until_enough(self, streams: Sequence[Stream]) -> str:
        percent, budget = self.settings.precision, self.settings.time_budget
        tests = {
            number: sum(len(stream.names) for stream in streams if stream.number == number)
            for number in {stream.number for stream in streams}
        }
        reason = "limit"
        for pairs in range(1, MOST_PAIRS + 1):
            before = self._spent
            self._total = max(self._total, self._done + sum(each.size for each in streams))
            self._round(streams, pairs - 1, Stream.tasks, self.executor)
            for stream in streams:
                stream.names = [name for name in stream.names if stream.live(name)]
                if percent and pairs in LOOKS:
                    stream.names = _imprecise(stream, pairs, percent, tests[stream.number])
            if not any(stream.names for stream in streams):
                return "precision" if percent else "limit"
            # A round that was all in the journal took no time now.
            next_round = self._spent - before or self._spent / pairs
            if budget and pairs >= _FEWEST_PAIRS and self._spent + next_round > budget:
                reason = "time_budget"
                break
        if percent:
            short = len({(each.sides[0].ledger, name) for each in streams for name in each.names})
            why = "The time budget ran out" if reason == "time_budget" else "Sampling stopped"
            console.warn(
                f"{why} after {pairs} pairs, with {short} of the cases short of a precision of "
                f"{percent:g}%. Their intervals are wider, and hold all the same."
            )
        elif budget and self._spent > 1.1 * budget and pairs == _FEWEST_PAIRS:
            console.warn(f"The time budget is too short: two pairs took {self._spent:.1f} s.")
        return reason

    def _round(
        self,
        streams: Sequence[Stream],
        pair: int,
        plan: Callable[[Stream, int], Iterable[Task]],
        executor: Executor,
    ) -> None:
        # Pass by pass, so that no executable runs twice at once on a cluster.
        due = [stream for stream in streams if pair >= stream.first_pair]
        for _, alike in itertools.groupby(sorted(due, key=_number), _number):
            executor.run(self._watched(each, task) for each in alike for task in plan(each, pair))

    def _watched(self, stream: Stream, task: Task) -> Task:
        def deliver(position: int, outcome: Row) -> None:
            task.deliver(position, outcome)
            self._done += 1
            self.advance(self._done, max(self._done, self._total))
            if not stream.noisy:
                self.checkpoint()

        def finish(seen: Seen) -> None:
            task.finish(seen)
            self.checkpoint()
            if self.settings.time_budget:
                seconds = self.clock() - self._last
                self._last += seconds
                self._spent += seconds
                stream.sides[0].ledger.spend(seconds)

        return Task(task.turn, deliver, finish)


def _number(stream: Stream) -> int:
    return stream.number


def _imprecise(stream: Stream, pairs: int, percent: float, tests: int) -> list[str]:
    """The cases whose first `pairs` pairs fall short in some counter or variant."""
    import numpy as np

    from compiler_opt.statistics.stopping import is_precise

    counting = stream.counting
    keys = ["real_time"] if counting.timed else [counter.name for counter in counting.counters]

    def series(side: Listing, name: str, key: str) -> list[float]:
        samples = stream.samples(side, name)
        return [samples[pair].values.get(key, math.nan) for pair in range(pairs)]

    alone, compared = [], []
    for name, key in itertools.product(stream.names, keys):
        base, *others = (series(side, name, key) for side in stream.live(name))
        alone += [] if others else [(name, [base])]
        compared += [(name, [base, other]) for other in others]
    short = set()
    for group in filter(None, (alone, compared)):
        values = np.array([sides for _, sides in group], dtype=float)
        exp = values[:, 1] if group is compared else None
        # More runs would not bring a counter that a case does not have.
        enough = is_precise(values[:, 0], exp, percent, tests) | np.isnan(values).any(axis=(1, 2))
        short |= {name for (name, _), done in zip(group, enough, strict=True) if not done}
    return [name for name in stream.names if name in short]
