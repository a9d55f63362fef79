"""One pass over one executable in every variant: which samples it lacks, and pairs to take them."""

import dataclasses
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.engines.exact import as_counted
from compiler_opt.harnesses.base import Slices
from compiler_opt.harnesses.outcome import (
    Chance,
    Outcome,
    Reading,
)
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.chance import chance_in_code, chance_in_files
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.pairs import WITHDRAWN, Pair
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM, narrowed, vary

MOST_PAIRS = 1000
_CLUSTER_SHARES = 32  # Fixed, as the number of workers must not change what a process runs.
# This many equal counts are taken for steady, even if chance could have made them differ.
_CONVINCING = Pass.default_repetitions

RunPairs = Callable[[Iterable[Pair]], None]
Outcomes = dict[tuple[Side, int], Outcome]  # By side and the case's index.
Attempt = Callable[[list["Batch"]], Outcomes]  # Runs batches without keeping their outcomes.


@dataclasses.dataclass(eq=False)
class Batch:
    """Cases that share a process."""

    names: list[str]
    pinning: Pinning
    order: list[Side] = dataclasses.field(default_factory=list)
    iterations: dict[str, int] = dataclasses.field(default_factory=dict)  # In one slice, by case.
    turns: int = 0  # With none, each case has one run of its iterations.
    timeout: float = 0  # If not 0, it replaces the user's.
    min_time: float = 0  # The same, for each run.
    is_long: bool = False  # Then a sample is one run.
    varies: bool = False  # Whether a count that should be steady has varied.

    def slices_of(self, side: Side) -> Slices | None:
        own = {
            side.index_of[name]: n for name, n in self.iterations.items() if name in side.index_of
        }
        return Slices(own, self.turns) if own else None


class Sampler:
    def __init__(
        self,
        sides: Sequence[Side],
        number: int,
        counting: Pass,
        settings: Measurement,
        run: str,
        spreads: bool,
    ) -> None:
        """`number` is the pass's, and `spreads` says that pairs run on several machines at once."""
        self.sides = list(sides)
        self.number, self.counting = number, counting
        self._counted = {s: as_counted(counting, s.programs[counting.role]) for s in sides}
        self.names = list(dict.fromkeys(name for side in self.sides for name in side.index_of))
        self._all_names = self.names
        self.noisy = counting.noisy
        self.relinks = False
        self.first_pair = 0
        self.pairs = self._asked = settings.repetitions or counting.default_repetitions
        self._chance_in_code = functools.cache(self._find_chance_in_code)
        self._settings, self._run = settings, run
        self.most_pairs = MOST_PAIRS
        self.patient = not settings.time_budget  # Whether slices wait for a calm core.
        self.batches: list[Batch] = []
        # The schedule follows the progress through these.
        self.after_case: Callable[[], None] = lambda: None
        self.after_pair: Callable[[], None] = lambda: None
        self._first_pinning = Pinning.NONE
        program = sides[0].programs[counting.role]
        # A check of its output may need every case's.
        self._splits = not program.verify and sides[0].harness.can_split(
            program, settings.limits, spreads
        )
        self._batch_size = math.ceil(
            len(self.names) / (_CLUSTER_SHARES if spreads and self._splits else 1)
        )

    @property
    def size(self) -> int:
        return len(self.names) * len(self.sides)

    def live(self, name: str) -> list[Side]:
        """A case that failed once is not tried again: a hang would cost its timeout every time."""
        return [s for s in self.sides if name in s.index_of and not s.samples.has_failed(name)]

    def taken(self, side: Side, name: str) -> dict[int, Reading]:
        return side.samples.of(name, self.number)

    def readings(self, outcomes: Outcomes, name: str) -> list[Reading]:
        """Every variant's reading of the case, or none unless all have one."""
        own = [outcomes.get((side, side.index_of[name])) for side in self.live(name)]
        needed = {"real_time", "cpu_time"} if self.counting.timed else set()
        found = [each for each in own if isinstance(each, Reading) and needed <= each.times.keys()]
        return found if len(found) == len(own) else []

    def lacking(self, number: int) -> Iterator[Pair]:
        return (self._pair(batch, wanted, number) for batch, wanted in self._wanted(number))

    def review(self, run: RunPairs) -> bool:
        """Looks into outcomes that were held back. True if their samples are then to be taken."""
        return False

    def regroup(self, batches: Sequence[Batch]) -> bool:
        """Adds these batches and takes their cases out of the others, if the harness allows it."""
        moved = {name for batch in batches for name in batch.names}
        is_whole = len(batches) == 1 and moved >= set(filter(self.live, self.names))
        if not self._splits and not is_whole:
            return False
        for batch in self.batches:
            batch.names = [name for name in batch.names if name not in moved]
        self.batches += batches
        return True

    def _wanted(self, number: int) -> Iterator[tuple[Batch, dict[Side, list[str]]]]:
        """Yields each batch with the cases that it lacks. A batch's size may depend on the last."""
        lacking = {name: sides for name in self.names if (sides := self._lacking(name, number))}
        for batch in self._all_batches():
            wanted = {
                side: [n for n in batch.names if side in lacking.get(n, ())] for side in self.sides
            }
            if any(wanted.values()):
                yield batch, wanted

    def retakes(self, number: int) -> Iterator[Pair]:
        """A count can depend on what ran before it in its process, as when a table is filled on
        first use. So one from a process that began midway stands only if a whole one agrees."""
        for batch in self._all_batches():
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

    def go_on_with_unproven(self) -> bool:
        """From here on, takes more of the counts that may agree by luck, if there are any."""
        unproven = [n for n in self.names if self._chance(n) and not self._varies(n)]
        if not unproven or not 1 < self.pairs < _CONVINCING:
            return False
        # In a process that they share, a case's count can depend on those before it.
        if self._splits and not self.sides[0].harness.shares_a_process(self._settings.limits):
            self.names = unproven
        self.first_pair, self.pairs = self.pairs, _CONVINCING
        return True

    def awaits_a_new_second(self, number: int) -> bool:
        """Whether a case that lacks this pair reads the time of day, and may seed from it."""
        return 0 < number < _CONVINCING and any(
            self._chance(name) == Chance.EACH_SECOND and self._lacking(name, number)
            for name in self.names
        )

    def go_on_with_varying(self) -> int:
        """From here on, samples the cases whose counts vary as noisy ones. Gives their number."""
        self.names = list(filter(self._varies, self._all_names))
        for name, side in itertools.product({*self._all_names} - {*self.names}, self.sides):
            side.samples.keep_first(name, self.number, self._asked)
        self.noisy, self.first_pair = True, self._asked
        self.pairs = self._settings.repetitions or Pass.default_repetitions
        return len(self.names)

    def _varies(self, name: str) -> bool:
        return any(vary([*self.taken(s, name).values()], self.counting) for s in self.live(name))

    def _chance(self, name: str) -> int:
        taken = (each for side in self.live(name) for each in self.taken(side, name).values())
        return max((each.chance for each in taken if each.chance), default=Chance.NONE)

    def _find_chance_in_code(self, side: Side) -> Chance:
        traced = bool(side.trace and side.trace.started and not side.trace.traces)
        return chance_in_code(side.programs[self.counting.role], traced)

    def _planned(self, side: Side, name: str) -> list[Reading]:
        return [each for number, each in self.taken(side, name).items() if number < self.pairs]

    def _lacking(self, name: str, number: int) -> list[Side]:
        live = self.live(name)
        return lacking_sides(
            live, [self.taken(side, name).get(number) for side in live], self.noisy
        )

    def _doubtful(self, side: Side, name: str, number: int) -> bool:
        sample = self.taken(side, name).get(number)
        if not sample or not sample.midway or side.samples.has_failed(name):
            return False
        planned = self._planned(side, name)
        return vary(planned, self.counting) or (len(planned) > 1 and all(s.midway for s in planned))

    def _all_batches(self) -> Iterator[Batch]:
        yield from self.batches
        placed = {name for batch in self.batches for name in batch.names}
        names = [name for name in self.names if name not in placed]
        start = 0
        while start < len(names):
            self.batches.append(Batch(names[start : start + self._batch_size], self._first_pinning))
            start += self._batch_size
            yield self.batches[-1]

    def _ordered(self, batch: Batch, wanted: Mapping[Side, list[str]], number: int) -> list[Side]:
        """A random order and then its reverse, so that steady drift favours no variant."""
        shuffled = random.sample(self.sides, len(self.sides))
        batch.order = batch.order[::-1] if number % 2 and batch.order else shuffled
        return [side for side in batch.order if wanted.get(side)]

    def _pair(self, batch: Batch, wanted: dict[Side, list[str]], number: int) -> Pair:
        sides = self._ordered(batch, wanted, number)
        midway = [self._is_midway(side, wanted[side], batch) for side in sides]
        can_profile = self.counting.instrumented or self.counting.simulated
        profile = can_profile and number == 0 and any(s.profiles for s in sides)
        limits = self._settings.limits
        request = Side.request if self.noisy else Side.steady_request
        for side in sides:
            # Forks share their set-up, and all that chance did in it.
            if number and side.shared_set_up and any(map(self._chance, wanted[side])):
                side.stop_sharing_set_up()
        requests = [
            request(side, wanted[side], self.counting, limits, profile=profile) for side in sides
        ]
        # Side by side, a race would decide the order, which matters to counts that drift.
        if number > 1 and not self.noisy and not batch.varies:
            cases = (self.taken(side, name) for side in sides for name in wanted[side])
            ends = ([each[n] for n in (0, number - 1) if n in each] for each in cases)
            batch.varies = any(vary(samples, self.counting) for samples in ends)
        cores = 1 if batch.varies else self._settings.cores
        return _SteadyPair(requests, batch.pinning, self, sides, midway, number, cores=cores)

    def _is_midway(self, side: Side, names: list[str], batch: Batch) -> bool:
        if self.noisy or not side.harness.shares_a_process(self._settings.limits):
            return False
        return len(names) < sum(side in self.live(name) for name in batch.names)

    def add_chance(self, side: Side, reading: Reading) -> None:
        """Adds what the program's files and its code without counters show of chance."""
        if reading.chance is not None and self._asked > 1:
            unseen = Chance.NONE if self.counting.traced else Chance.EACH_RUN
            of_files = chance_in_files(side.trace) if side.trace else unseen
            reading.chance = max(reading.chance, of_files, self._chance_in_code(side))

    def keep(
        self, side: Side, number: int, index: int, outcome: Outcome, midway: bool = False
    ) -> None:
        """Journals a case's outcome in the pair of that `number`."""
        if self.counting.traced and not self.noisy:
            side.note_steady(self.counting.engine, number, index, outcome)
        samples, name = side.samples, side.chosen.get(index, WHOLE_PROGRAM)
        if isinstance(outcome, Reading):
            # First, because a journalled case is never asked for its profile again.
            case = samples.executable, name, int(outcome.iterations or 1)
            if outcome.profile is not None and side.profiles:
                side.profiles.add(*case, outcome.profile)
            if outcome.graph and side.profiles:
                sources = {each.name: each.source for each in self.counting.counters}
                side.profiles.add_graph(*case, outcome.graph, sources)
            if outcome.warning:
                samples.add_warning(f"{name}: {outcome.warning}")
            outcome.run, outcome.midway = self._run, midway
            samples.add(name, self.number, number, narrowed(outcome, self._counted[side]))
        elif index == WITHDRAWN:
            samples.withdraw(outcome)
        else:
            samples.add_failure(name, outcome)
        self.after_case()


@dataclasses.dataclass(eq=False)
class _SteadyPair(Pair):
    sampler: Sampler
    sides: Sequence[Side]  # One for each request, as in `midway`.
    midway: Sequence[bool]
    number: int

    def receive(self, position: int, index: int, outcome: Outcome) -> None:
        side = self.sides[position]
        side.note_inputs(self.sampler.counting)
        if isinstance(outcome, Reading):
            self.sampler.add_chance(side, outcome)
        self.sampler.keep(side, self.number, index, outcome, self.midway[position])

    def finish(self, seconds: float, pinning: Pinning) -> None:
        self.sampler.after_pair()


def lacking_sides(
    sides: Sequence[Side], taken: Sequence[Reading | None], noisy: bool
) -> list[Side]:
    """The sides that have yet to give their sample of one pair."""
    if not noisy:
        return [side for side, sample in zip(sides, taken, strict=True) if sample is None]
    # Half a pair from before a break is no neighbour of anything that runs now.
    runs = {sample and sample.run for sample in taken}
    return [] if len(runs) == 1 and None not in runs else list(sides)
