"""One pass over one executable in every variant: which samples it lacks, and pairs to take them."""

import dataclasses
import math
import random
from collections.abc import Iterator, Sequence

from compiler_opt.measuring.cores import Pinning
from compiler_opt.measuring.executables import Executable
from compiler_opt.measuring.pairs import WITHDRAWN, Pair
from compiler_opt.measuring.samples import WHOLE_PROGRAM, values_of, vary
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.counters import Pass
from compiler_opt.model.sample import Sample
from compiler_opt.results.model import Row

# A short process keeps the two sides of a pair close in time, but start-up must not dominate it.
_PROCESS_SECONDS = 0.1
_START_UPS_A_PROCESS = 5
_CLUSTER_SHARES = 32  # Not by the number of workers, which must not change what a process runs.


@dataclasses.dataclass
class _Batch:
    """Cases that share a process."""

    names: list[str]
    pinning: Pinning
    order: list[Executable] = dataclasses.field(default_factory=list)


class Sampler:
    def __init__(
        self,
        sides: Sequence[Executable],
        number: int,
        counting: Pass,
        settings: Measurement,
        run: str,
        spreads: bool,
    ) -> None:
        """`number` is the pass's, and `spreads` says that pairs run on several machines at once."""
        self.sides = list(sides)
        self.number, self.counting = number, counting
        self.names = list(dict.fromkeys(name for side in self.sides for name in side.index_of))
        self.noisy = bool(counting.counters) and not counting.deterministic
        self.first_pair = 0
        self.pairs = settings.repetitions or counting.default_repetitions
        self._settings, self._run = settings, run
        self._disturbed = self.noisy  # By caches and the scheduler.
        self._batches: list[_Batch] = []
        program = sides[0].programs[counting.instrumented]
        # A check of its output may need every case's.
        splits = not program.verify and sides[0].harness.can_split(
            program, settings.limits, spreads
        )
        self._fits_batches_to_time = splits and self._disturbed and len(sides) > 1
        shares = _CLUSTER_SHARES if spreads and splits else 1
        self._batch_size = (
            settings.num_threads
            if self._fits_batches_to_time
            else math.ceil(len(self.names) / shares)
        )

    @property
    def size(self) -> int:
        return len(self.names) * len(self.sides)

    def live(self, name: str) -> list[Executable]:
        """A case that failed once is not tried again: a hang would cost its timeout every time."""
        return [s for s in self.sides if name in s.index_of and not s.samples.has_failed(name)]

    def taken(self, side: Executable, name: str) -> dict[int, Sample]:
        return side.samples.of(name, self.number)

    def lacking(self, number: int) -> Iterator[Pair]:
        """Made one by one, since each batch's size follows from how long the last one took."""
        lacking = {name: sides for name in self.names if (sides := self._lacking(name, number))}
        for batch in self._batches_for(list(lacking)):
            wanted = {
                side: [n for n in batch.names if side in lacking.get(n, ())] for side in self.sides
            }
            if any(wanted.values()):
                yield self._pair(batch, wanted, number)

    def retakes(self, number: int) -> Iterator[Pair]:
        """A count can depend on what ran before it in its process, as when a table is filled on
        first use. So one from a process that began midway stands only if a whole one agrees."""
        for batch in self._batches_for(self.names):
            doubtful = [
                s for s in self.sides if any(self._doubtful(s, n, number) for n in batch.names)
            ]
            if doubtful:
                wanted = {s: [n for n in batch.names if s in self.live(n)] for s in doubtful}
                yield self._pair(batch, wanted, number)

    def unchecked(self) -> bool:
        """Whether a count still comes from a process that began midway and from no other."""
        cases = (self.taken(side, name) for side in self.sides for name in side.index_of)
        return any(each and all(sample.midway for sample in each.values()) for each in cases)

    def go_on_with_varying(self) -> int:
        """From here on, samples the cases whose counts vary as noisy ones. Gives their number."""
        self.names = [
            name
            for name in self.names
            if any(vary(self._planned(side, name), self.counting) for side in self.live(name))
        ]
        self.noisy, self.first_pair = True, self.pairs
        self.pairs = self._settings.repetitions or Pass.default_repetitions
        return len(self.names)

    def _planned(self, side: Executable, name: str) -> list[Sample]:
        return [each for number, each in self.taken(side, name).items() if number < self.pairs]

    def _lacking(self, name: str, number: int) -> list[Executable]:
        live = self.live(name)
        return lacking_sides(
            live, [self.taken(side, name).get(number) for side in live], self.noisy
        )

    def _doubtful(self, side: Executable, name: str, number: int) -> bool:
        sample = self.taken(side, name).get(number)
        if not sample or not sample.midway or side.samples.has_failed(name):
            return False
        planned = self._planned(side, name)
        return vary(planned, self.counting) or (len(planned) > 1 and all(s.midway for s in planned))

    def _batches_for(self, lacking: list[str]) -> Iterator[_Batch]:
        yield from self._batches
        placed = {name for batch in self._batches for name in batch.names}
        names = lacking if self._fits_batches_to_time else self.names
        names = [name for name in names if name not in placed]
        pinning = Pinning.ALL if self._settings.num_threads > 1 else Pinning.WATCH
        pinning = pinning if self._disturbed and self._settings.pin else Pinning.NONE
        start = 0
        while start < len(names):
            self._batches.append(_Batch(names[start : start + self._batch_size], pinning))
            start += self._batch_size
            yield self._batches[-1]

    def _pair(self, batch: _Batch, wanted: dict[Executable, list[str]], number: int) -> Pair:
        new = not batch.order
        # A random order and then its reverse, so that steady drift favours no variant.
        shuffled = random.sample(self.sides, len(self.sides))
        batch.order = batch.order[::-1] if number % 2 and not new else shuffled
        sides = [side for side in batch.order if wanted.get(side)]
        midway = [self._is_midway(side, wanted[side], batch) for side in sides]
        cold = self._disturbed and not all(self.taken(s, wanted[s][0]) for s in sides)
        profile = self.counting.instrumented and number == 0 and any(s.profiles for s in sides)
        requests = [
            side.request(wanted[side], self.counting, self._settings.limits, profile)
            for side in sides
        ]

        def deliver(position: int, outcome: Row) -> None:
            self._keep(sides[position], number, outcome, midway[position])

        def finish(seconds: float, pinning: Pinning) -> None:
            batch.pinning = pinning
            if new and self._fits_batches_to_time:
                start_up = max(side.start_up_seconds for side in sides)
                target = max(_PROCESS_SECONDS, _START_UPS_A_PROCESS * start_up)
                size = round(len(batch.names) * min(target / max(seconds, 1e-6), 8))
                self._batch_size = max(size, self._settings.num_threads)

        return Pair(requests, self._warmups() if cold else 0, batch.pinning, deliver, finish)

    def _warmups(self) -> int:
        if self._settings.warmup is not None:
            return self._settings.warmup
        # One sample gives no verdict anyway.
        return int(self._settings.repetitions != 1 and not self.counting.self_paced)

    def _is_midway(self, side: Executable, names: list[str], batch: _Batch) -> bool:
        if self.noisy or not side.harness.shares_a_process(self._settings.limits):
            return False
        return len(names) < sum(side in self.live(name) for name in batch.names)

    def _keep(self, side: Executable, number: int, outcome: Row, midway: bool) -> None:
        samples, index = side.samples, outcome.pop("case")
        name = side.chosen.get(index, WHOLE_PROGRAM)
        if index == WITHDRAWN:
            samples.withdraw(number, outcome)
        elif "status" in outcome:
            samples.add_failure(name, number, outcome)
        else:
            # First, because a journalled case is never asked for its profile again.
            if "profile" in outcome and side.profiles:
                iterations = outcome["iterations"]
                side.profiles.add(samples.executable, name, iterations, outcome["profile"])
            if "warning" in outcome:
                samples.add_warning(f"{name}: {outcome['warning']}")
            values = values_of(self.counting, outcome)
            sample = Sample(values, self._run, outcome.get("host"), midway, outcome.get("printed"))
            samples.add(name, self.number, number, sample)


def lacking_sides(
    sides: Sequence[Executable], taken: Sequence[Sample | None], noisy: bool
) -> list[Executable]:
    """Which of them have yet to give their sample of one pair."""
    if not noisy:
        return [side for side, sample in zip(sides, taken, strict=True) if sample is None]
    # Half a pair from before a break is no neighbour of anything that runs now.
    runs = {sample and sample.run for sample in taken}
    return [] if len(runs) == 1 and None not in runs else list(sides)
