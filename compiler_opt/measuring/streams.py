"""One pass over one executable in every variant: which samples it lacks, and turns to take them."""

import dataclasses
import math
import random
from collections.abc import Iterator, Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.experiment.config import Measurement
from compiler_opt.measuring.cores import Need
from compiler_opt.measuring.ledger import WHOLE_PROGRAM, Sample, values_of, vary
from compiler_opt.measuring.subjects import Listing
from compiler_opt.measuring.turns import WITHDRAWN, Seen, Task, Turn, Visit
from compiler_opt.results.model import Row

# A short process keeps the two sides of a pair close in time, but start-up must not dominate it.
_PROCESS_SECONDS = 0.1
_START_UPS_A_PROCESS = 5
_CLUSTER_SHARES = 32  # Not by the number of workers, which must not change what a process runs.


@dataclasses.dataclass
class _Block:
    """Cases that share a process."""

    names: list[str]
    need: Need = Need.FREE
    order: list[Listing] = dataclasses.field(default_factory=list)


class Stream:
    def __init__(
        self,
        sides: Sequence[Listing],
        number: int,
        counting: Pass,
        settings: Measurement,
        run: str,
        spreads: bool,
    ) -> None:
        """`number` is the pass's, and `spreads` says that turns run on several machines at once."""
        self.sides = list(sides)
        self.number, self.counting = number, counting
        self.names = list(dict.fromkeys(name for side in self.sides for name in side.index_of))
        self.noisy = bool(counting.counters) and not counting.deterministic
        self.first_pair = 0
        self.pairs = settings.repetitions or counting.default_repetitions
        self._settings, self._run, self._spreads = settings, run, spreads
        self._disturbed = self.noisy and not counting.of_executable  # By caches and the scheduler.
        self._blocks: list[_Block] = []
        self._block_size = self._first_block_size()

    @property
    def size(self) -> int:
        return len(self.names) * len(self.sides)

    def live(self, name: str) -> list[Listing]:
        """A case that failed once is not tried again: a hang would cost its timeout every time."""
        return [s for s in self.sides if name in s.index_of and not s.ledger.has_failed(name)]

    def samples(self, side: Listing, name: str) -> dict[int, Sample]:
        return side.ledger.samples(name, self.number)

    def tasks(self, pair: int) -> Iterator[Task]:
        """Made one by one, since each block's size follows from how long the last one took."""
        lacking = {name: sides for name in self.names if (sides := self._lacking(name, pair))}
        for block in self._blocks_for(list(lacking)):
            wanted = {
                side: [n for n in block.names if side in lacking.get(n, ())] for side in self.sides
            }
            if any(wanted.values()):
                yield self._task(block, wanted, pair)

    def retakes(self, pair: int) -> Iterator[Task]:
        """A count can depend on what ran before it in its process, as when a table is filled on
        first use. So one from a process that began midway stands only if a whole one agrees."""
        for block in self._blocks_for(self.names):
            doubtful = [
                s for s in self.sides if any(self._doubtful(s, n, pair) for n in block.names)
            ]
            if doubtful:
                wanted = {s: [n for n in block.names if s in self.live(n)] for s in doubtful}
                yield self._task(block, wanted, pair)

    def unchecked(self) -> bool:
        """Whether a count still comes from a process that began midway and from no other."""
        cases = (self.samples(side, name) for side in self.sides for name in side.index_of)
        return any(each and all(sample.midway for sample in each.values()) for each in cases)

    def go_on_with_varying(self) -> int:
        """From here on, samples the cases whose counts vary as noisy ones. Gives their number."""

        def varies(side: Listing, name: str) -> bool:
            planned = [each for pair, each in self.samples(side, name).items() if pair < self.pairs]
            return vary(planned, self.counting)

        self.names = [name for name in self.names if any(varies(s, name) for s in self.live(name))]
        self.noisy, self.first_pair = True, self.pairs
        self.pairs = self._settings.repetitions or Pass.default_repetitions
        return len(self.names)

    def _lacking(self, name: str, pair: int) -> list[Listing]:
        live = self.live(name)
        taken = [self.samples(side, name).get(pair) for side in live]
        if not self.noisy:
            return [side for side, sample in zip(live, taken, strict=True) if sample is None]
        # Half a pair from before a break is no neighbour of anything that runs now.
        runs = {sample and sample.run for sample in taken}
        return [] if len(runs) == 1 and None not in runs else live

    def _doubtful(self, side: Listing, name: str, pair: int) -> bool:
        samples = self.samples(side, name)
        if pair not in samples or not samples[pair].midway or side.ledger.has_failed(name):
            return False
        planned = [sample for number, sample in samples.items() if number < self.pairs]
        return vary(planned, self.counting) or (len(planned) > 1 and all(s.midway for s in planned))

    def _first_block_size(self) -> int:
        if self._fits_blocks_to_time():
            return self._settings.num_threads
        shares = _CLUSTER_SHARES if self._spreads and self._divisible() else 1
        return math.ceil(len(self.names) / shares)

    def _fits_blocks_to_time(self) -> bool:
        return self._disturbed and len(self.sides) > 1 and self._divisible()

    def _divisible(self) -> bool:
        side = self.sides[0]
        program = side.programs[self.counting.instrumented]
        if self.counting.of_executable or program.verify:  # It may need every case's output.
            return False
        if side.harness.name == "command":  # Its cases may write to the same files.
            return not self._spreads
        if side.harness.name == "gtest":
            return self._settings.isolation != "none"
        if side.harness.name == "kernel":
            return program.name != "chromium"  # A browser takes seconds to start.
        return True

    def _blocks_for(self, lacking: list[str]) -> Iterator[_Block]:
        yield from self._blocks
        placed = {name for block in self._blocks for name in block.names}
        names = lacking if self._fits_blocks_to_time() else self.names
        names = [name for name in names if name not in placed]
        start = 0
        while start < len(names):
            self._blocks.append(_Block(names[start : start + self._block_size], self._first_need()))
            start += self._block_size
            yield self._blocks[-1]

    def _first_need(self) -> Need:
        if not self._disturbed or not self._settings.pin:
            return Need.FREE
        return Need.ALL if self._settings.num_threads > 1 else Need.UNKNOWN

    def _task(self, block: _Block, wanted: dict[Listing, list[str]], pair: int) -> Task:
        new = not block.order
        # A random order and then its reverse, so that steady drift favours no variant.
        shuffled = random.sample(self.sides, len(self.sides))
        block.order = block.order[::-1] if pair % 2 and not new else shuffled
        sides = [side for side in block.order if wanted.get(side)]
        midway = [self._is_midway(side, wanted[side], block) for side in sides]
        cold = self._disturbed and not all(self.samples(s, wanted[s][0]) for s in sides)
        turn = Turn(
            [self._visit(side, wanted[side]) for side in sides],
            self.counting,
            self._settings.limits,
            warmups=self._warmups() if cold else 0,
            need=block.need,
            profile=self.counting.instrumented and pair == 0 and any(s.profiles for s in sides),
        )

        def deliver(position: int, outcome: Row) -> None:
            self._keep(sides[position], pair, outcome, midway[position])

        def finish(seen: Seen) -> None:
            block.need = seen.need
            if new and self._fits_blocks_to_time():
                start_up = max(side.start_up_seconds for side in sides)
                target = max(_PROCESS_SECONDS, _START_UPS_A_PROCESS * start_up)
                size = round(len(block.names) * min(target / max(seen.seconds, 1e-6), 8))
                self._block_size = max(size, self._settings.num_threads)

        return Task(turn, deliver, finish)

    def _warmups(self) -> int:
        if self._settings.warmup is not None:
            return self._settings.warmup
        # One sample gives no verdict anyway, and the kernel runner warms up inside each process.
        return int(self._settings.repetitions != 1 and self.counting.engine != "kernel")

    def _is_midway(self, side: Listing, names: list[str], block: _Block) -> bool:
        together = side.harness.name == "google-benchmark" or (
            side.harness.name == "gtest" and self._settings.isolation == "none"
        )
        if self.noisy or self.counting.of_executable or not together:
            return False
        return len(names) < sum(side in self.live(name) for name in block.names)

    def _visit(self, side: Listing, names: list[str]) -> Visit:
        program = side.programs[self.counting.instrumented]
        return Visit(program, side.harness, side.cases, sorted(side.index_of[n] for n in names))

    def _keep(self, side: Listing, pair: int, outcome: Row, midway: bool) -> None:
        ledger, index = side.ledger, outcome.pop("case")
        name = side.chosen.get(index, WHOLE_PROGRAM)
        if index == WITHDRAWN:
            ledger.withdraw(pair, outcome)
        elif "status" in outcome:
            ledger.add_failure(name, pair, outcome)
        else:
            # First, because a journalled case is never asked for its profile again.
            if "profile" in outcome and side.profiles:
                iterations = outcome["iterations"]
                side.profiles.add(ledger.executable, name, iterations, outcome["profile"])
            values = values_of(self.counting, outcome)
            sample = Sample(values, self._run, outcome.get("host"), midway)
            ledger.add_sample(name, self.number, pair, sample)
