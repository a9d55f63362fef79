"""Samples a counter that layout and the machine's mood disturb: time, or a hardware event."""

import concurrent.futures
import dataclasses
import itertools
import math
import os
import random
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.outcome import (
    Numbers,
    Outcome,
    Reading,
)
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule import interleaving, rare_work, serial, waits
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.layout_check import LayoutCheck, Layouts, other_code
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.schedule.sampler import Batch, Outcomes, RunPairs, Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM
from compiler_opt.results.model import Failure
from compiler_opt.support import console

# A short process keeps the two sides of a pair close in time, but start-up must not dominate it.
_PROCESS_SECONDS = 0.1
_START_UPS_A_PROCESS = 5
_WARM_UP_MIN_TIME = 0.01
# Functions start at multiples of 16, and what matters most is their place in a cache line. A
# sample visits each place, if a link and a run of all cases take no longer than this.
_SHIFTS = (0, 16, 32, 48)
_SHIFTING_SECONDS = 3


class LayoutSampler(Sampler):
    def __init__(
        self,
        sides: Sequence[Side],
        number: int,
        counting: Pass,
        settings: Measurement,
        run: str,
        spreads: bool,
    ) -> None:
        super().__init__(sides, number, counting, settings, run, spreads)
        if settings.pin:
            self._first_pinning = Pinning.ALL if settings.num_threads > 1 else Pinning.WATCH
        if self._splits and len(sides) > 1:
            self._batch_size = settings.num_threads
        self.relinks = (
            settings.layouts != 1
            and self.pairs > 1
            and not counting.self_paced
            and all(side.programs["plain"].relink for side in sides)
        )
        self._shifts: Sequence[int] = _SHIFTS[:1]
        self._repeats, self._spreads = 1, spreads
        self._check = LayoutCheck({})
        self._traces: dict[Side, Trace] = {}  # Of each variant's run by itself.
        self._runs: dict[tuple[Side, int], list[Reading]] = {}  # The runs of unfinished samples.
        if self.relinks and settings.layouts:  # A layout is one sample, however often it is run.
            self.most_pairs = settings.layouts
            self._repeats = (
                math.ceil(settings.repetitions / settings.layouts) if settings.repetitions else 1
            )
            self.pairs = min(self.pairs, settings.layouts)

    def warm_up(self, run: RunPairs) -> None:
        """Runs each case unrecorded, and learns how it can be measured."""
        warmups = self._settings.warmup
        if warmups is None:  # One sample gives no verdict anyway.
            warmups = int(self._settings.repetitions != 1 and not self.counting.self_paced)
        if not warmups and not self.relinks:  # Layouts are held to a run as linked.
            return
        for _ in range(max(warmups, 1)):
            started = time.monotonic()
            alone = self._try(run, self._all_batches(), {})
            for side, index in [key for key, each in alone.items() if isinstance(each, Failure)]:
                self._keep_early_failure(side, index, alone.pop((side, index)))
        (layouts,) = self._link([0])
        if self.relinks and time.monotonic() - started < _SHIFTING_SECONDS * len(self.sides):
            self._shifts = _SHIFTS
        if self._splits and self._first_pinning is Pinning.WATCH:
            self.regroup(serial.parts(self.batches, lambda own: self._try(run, own, {})))
        may_interleave = len(self.sides) > 1 and not self.counting.self_paced
        self._check = LayoutCheck(alone)
        resumes = not self._spreads and any(
            s.samples.can_resume and s.can_be_traced for s in self.sides
        )
        if layouts or may_interleave or resumes:
            self._observe(layouts)
        self.review(run)

        def attempt(batches: list[Batch]) -> Outcomes:
            return self._try(run, batches, layouts if self.relinks else {})

        limits, shifts = self._settings.limits, len(self._shifts)
        if may_interleave and interleaving.can_run_together([*self._traces.values()]):
            interleaving.arrange(self, alone, limits.min_time, shifts, attempt)
        has_loops = self.sides[0].harness.region(self.sides[0].programs["plain"]) == "loop"
        if warmups and has_loops and self.counting.timed and not self.counting.self_paced:
            rare_work.lengthen(self, alone, limits, shifts, attempt)

    def choose_clocks(self) -> None:
        """After the last sample. All variants of a case go by the same clock."""
        for name in self._all_names:
            taken = [[*self.taken(side, name).values()] for side in self.live(name)]
            if waits.needs_the_plain_clock(taken):
                for reading in itertools.chain(*taken):
                    waits.use_the_plain_clock(name, reading)

    def review(self, run: RunPairs) -> bool:
        if not self._check.doubted:
            return False
        names = {side.chosen.get(index) for side, index in self._check.doubted}
        batches = [each for each in self.batches if None in names or names & {*each.names}]
        if why := self._check.objection(lambda layouts: self._try(run, batches, layouts)):
            self._keep_one_layout(why)
        return True

    def lacking(self, number: int) -> Iterator[Pair]:
        self._runs = {}
        linked: dict[bool, list[Layouts]] = {}
        for batch, wanted in self._wanted(number):
            if batch.is_long not in linked:
                shifts = [random.choice(self._shifts)] if batch.is_long else self._shifts
                linked[batch.is_long] = self._link(shifts) * self._repeats
            layouts = linked[batch.is_long]
            for turn, layout in enumerate(layouts):
                live = {
                    side: [n for n in names if not side.samples.has_failed(n)]
                    for side, names in wanted.items()
                }
                if any(live.values()):
                    yield self._noisy_pair(
                        batch, live, layout, number, number * len(layouts) + turn
                    )
        if self.relinks:
            for facts in (side.samples.facts for side in self.sides):
                facts.layouts = max(number + 1, facts.layouts or 0)

    def add_run(
        self, pair: "_NoisyPair", number: int, position: int, index: int, outcome: Outcome
    ) -> None:
        """Keeps a failure at once, and a sample when it has had its run in each layout."""
        side, shifts = pair.sides[position], 1 if pair.batch.is_long else len(self._shifts)
        side.note_inputs(self.counting)
        if isinstance(outcome, Failure):
            self.keep(side, number, index, outcome)
        elif self._check.accepts(side, index, outcome, pair.linked_as):
            self._runs.setdefault((side, index), []).append(outcome)
            if len(self._runs[side, index]) == shifts * self._repeats:
                self.keep(side, number, index, _mean(self._runs.pop((side, index))))

    def size_batches(self, first: Batch, sides: Sequence[Side], seconds: float) -> None:
        """Sizes the batches to come by the `seconds` that a batch's first pair took."""
        if self._splits and len(self.sides) > 1:
            start_up = max(side.start_up_seconds for side in sides)
            target = max(_PROCESS_SECONDS, _START_UPS_A_PROCESS * start_up)
            size = round(len(first.names) * min(target / max(seconds, 1e-6), 8))
            self._batch_size = max(size, self._settings.num_threads)

    def _keep_early_failure(self, side: Side, index: int, failure: Outcome) -> None:
        """No trace shows what this case used, so a resume has to try it again."""
        assert isinstance(failure, Failure)
        if failure.status == "wrong_output":
            side.note_inputs(self.counting)
            self.keep(side, 0, index, failure)
        else:
            side.samples.failures.setdefault(side.chosen.get(index, WHOLE_PROGRAM), failure)

    def _observe(self, layouts: Layouts) -> None:
        """Runs each variant alone on this machine, to see which code and files it uses."""
        limits = self._settings.limits
        limits = dataclasses.replace(limits, min_time=min(limits.min_time, _WARM_UP_MIN_TIME))
        for side in filter(Side.passed, self.sides):
            layout, trace = layouts.get(side), Trace()
            request = side.request(side.passed(), self.counting, limits, layout=layout)
            request = dataclasses.replace(request, trace=trace if side.can_be_traced else None)
            Executor().run([pair := Pair([request], Pinning.NONE)])
            for _, index, outcome in pair.outcomes:
                self._check.accepts(side, index, outcome, layouts)
            self._traces[side] = trace
            side.trial_trace = None if self._spreads else trace
            if layout and self.relinks and (why := other_code(layout, trace)):
                self._keep_one_layout(why)

    def _try(self, run: RunPairs, batches: Iterable[Batch], layouts: Layouts) -> Outcomes:
        """Runs the batches without keeping their outcomes."""
        trials: list[_NoisyPair] = []

        def pairs() -> Iterator[Pair]:
            for batch in batches:
                wanted = {s: [n for n in batch.names if s in self.live(n)] for s in self.sides}
                if any(wanted.values()):
                    trials.append(self._noisy_pair(batch, wanted, layouts))
                    yield trials[-1]

        run(pairs())
        return {key: outcome for trial in trials for key, outcome in trial.by_case().items()}

    def _noisy_pair(
        self,
        batch: Batch,
        wanted: Mapping[Side, list[str]],
        layouts: Layouts,
        number: int | None = None,  # None for a trial.
        turn: int = -1,
    ) -> "_NoisyPair":
        new = not batch.order
        sides = self._ordered(batch, wanted, turn)
        limits = self._settings.limits
        min_time = (
            min(limits.min_time, _WARM_UP_MIN_TIME)
            if number is None
            else limits.min_time / len(self._shifts)
        )
        sized = rare_work.varied(batch) if batch.is_long and number is not None else batch
        limits = dataclasses.replace(
            limits, min_time=sized.min_time or min_time, timeout=batch.timeout or limits.timeout
        )
        requests = [
            side.request(
                wanted[side],
                self.counting,
                limits,
                layout=layouts.get(side),
                slices=sized.slices_of(side),
            )
            for side in sides
        ]
        # A long run outlasts a calm spell, and what is compared with one must meet the same core.
        patient = self.patient and not batch.min_time
        return _NoisyPair(
            requests, batch.pinning, self, batch, new, sides, layouts, number, patient=patient
        )

    def _link(self, shifts: Sequence[int]) -> list[Layouts]:
        """Links one new layout at each shift. Every variant gets the same seed."""
        seed = random.getrandbits(64)
        if self.relinks:
            with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                relinks = {s: relink for s in self.sides if (relink := s.programs["plain"].relink)}
                links = [
                    {s: pool.submit(relinks[s], seed, shift, self._traces.get(s)) for s in relinks}
                    for shift in shifts
                ]
            try:
                return [{side: link.result() for side, link in each.items()} for each in links]
            except OptbenchError as error:
                self._keep_one_layout(str(error))
        return [{} for _ in shifts]

    def _keep_one_layout(self, why: str) -> None:
        self.relinks = False
        console.warn(f"{self.sides[0].samples.executable} is measured in one layout only: {why}.")
        for side in self.sides:
            side.samples.facts.layouts = 1


@dataclasses.dataclass(eq=False)
class _NoisyPair(Pair):
    sampler: LayoutSampler
    batch: Batch
    is_first: bool  # Whether the batch has had no pair before.
    sides: Sequence[Side]  # One for each request.
    linked_as: Layouts
    number: int | None  # None for a trial, which only collects its outcomes.

    def receive(self, position: int, index: int, outcome: Outcome) -> None:
        # An interleaved time follows from those of all sides, so it waits for the end.
        if self.number is None or self.pinning is Pinning.TOGETHER:
            super().receive(position, index, outcome)
        else:
            self.sampler.add_run(self, self.number, position, index, outcome)

    def finish(self, seconds: float, pinning: Pinning) -> None:
        if self.pinning is Pinning.TOGETHER:
            interleaving.time_as_if_alone(self.by_case())
        self.batch.pinning = pinning
        if self.is_first:
            self.sampler.size_batches(self.batch, self.sides, seconds)
        if self.number is not None:
            for position, index, each in self.outcomes:
                self.sampler.add_run(self, self.number, position, index, each)
            self.sampler.after_pair()

    def by_case(self) -> Outcomes:
        return {(self.sides[position], index): each for position, index, each in self.outcomes}


def _mean(runs: Sequence[Reading]) -> Reading:
    """Makes one sample of a case's runs in the layouts of one link."""
    if len(runs) == 1:
        return runs[0]

    def mean(values: list[float]) -> float:
        positive = min(values) > 0 and len(set(values)) > 1
        return statistics.geometric_mean(values) if positive else statistics.mean(values)

    def means(groups: list[Numbers]) -> Numbers:
        keys = [key for key in groups[0] if all(key in each for each in groups)]
        return {key: mean([each[key] for each in groups]) for key in keys}

    return msgspec.structs.replace(
        runs[0],
        times=means([each.times for each in runs]),
        counts=means([each.counts for each in runs]),
        busy_sibling=statistics.mode(each.busy_sibling for each in runs),
    )
