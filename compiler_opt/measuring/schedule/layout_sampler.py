"""Samples a counter that layout and the machine's mood disturb: time, or a hardware event."""

import concurrent.futures
import dataclasses
import functools
import math
import os
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.errors import OptbenchError
from compiler_opt.measuring.executables import Executable
from compiler_opt.measuring.schedule import interleaving
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.interleaving import Outcomes
from compiler_opt.measuring.schedule.layout_check import LayoutCheck, Layouts, other_code
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.schedule.sampler import Batch, Run, Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.results.model import Row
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
        sides: Sequence[Executable],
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
            and all(side.programs[False].relink for side in sides)
        )
        self._shifts: Sequence[int] = _SHIFTS[:1]
        self._repeats = 1
        self._check = LayoutCheck({})
        if self.relinks and settings.layouts:  # A layout is one sample, however often it is run.
            self.most_pairs = settings.layouts
            self._repeats = (
                math.ceil(settings.repetitions / settings.layouts) if settings.repetitions else 1
            )
            self.pairs = min(self.pairs, settings.layouts)

    @property
    def runs_a_sample(self) -> int:
        return len(self._shifts) * self._repeats

    def warm_up(self, run: Run) -> None:
        """Runs each case unrecorded, and learns how it can be measured."""
        warmups = self._settings.warmup
        if warmups is None:  # One sample gives no verdict anyway.
            warmups = int(self._settings.repetitions != 1 and not self.counting.self_paced)
        if not warmups and not self.relinks:  # Layouts are held to a run as linked.
            return
        for _ in range(max(warmups, 1)):
            started = time.monotonic()
            alone = self._try(run, self._all_batches(), {})
            for key in [key for key, outcome in alone.items() if "status" in outcome]:
                self.keep(key[0], 0, alone.pop(key))
        (layouts,) = self._link([0])
        if self.relinks and time.monotonic() - started < _SHIFTING_SECONDS * len(self.sides):
            self._shifts = _SHIFTS
        may_interleave = self.counting.timed and len(self.sides) > 1
        self._check = LayoutCheck(alone)
        traces = self._observe(layouts) if layouts or may_interleave else []
        self.review(run)
        if may_interleave and interleaving.can_run_together(traces):
            interleaving.arrange(
                self,
                alone,
                lambda batches: self._try(run, batches, layouts if self.relinks else {}),
            )

    def review(self, run: Run) -> bool:
        if not self._check.doubted:
            return False
        names = {side.chosen.get(index) for side, index in self._check.doubted}
        batches = [each for each in self.batches if None in names or names & {*each.names}]
        if why := self._check.objection(lambda layouts: self._try(run, batches, layouts)):
            self._keep_one_layout(why)
        return True

    def lacking(self, number: int) -> Iterator[Pair]:
        runs: dict[tuple[Executable, int], list[Row]] = {}

        def collect(layouts: Layouts, side: Executable, outcome: Row) -> None:
            if "status" not in outcome and not self._check.accepts(side, outcome, layouts):
                return
            if "status" in outcome or self.runs_a_sample == 1:
                self.keep(side, number, outcome)
                return
            key = side, outcome["case"]
            runs.setdefault(key, []).append(outcome)
            if len(runs[key]) == self.runs_a_sample:
                self.keep(side, number, _mean(runs.pop(key)))

        layouts: list[Layouts] = []
        for batch, wanted in self._wanted(number):
            layouts = layouts or self._link(self._shifts) * self._repeats
            for turn, layout in enumerate(layouts):
                live = {
                    side: [n for n in names if not side.samples.has_failed(n)]
                    for side, names in wanted.items()
                }
                if any(live.values()):
                    own = functools.partial(collect, layout)
                    yield self._noisy_pair(batch, live, number * len(layouts) + turn, layout, own)
        if self.relinks:
            for side in self.sides:
                side.samples.facts["layouts"] = max(
                    number + 1, side.samples.facts.get("layouts", 0)
                )

    def _observe(self, layouts: Layouts) -> list[Trace]:
        """Runs each variant alone on this machine, to see which code and files it uses."""
        limits, traces = self._settings.limits, []
        limits = dataclasses.replace(limits, min_time=min(limits.min_time, _WARM_UP_MIN_TIME))
        for side in filter(Executable.passed, self.sides):
            layout, trace = layouts.get(side), Trace()
            request = side.request(side.passed(), self.counting, limits, layout=layout)

            def deliver(position: int, outcome: Row, side: Executable = side) -> None:
                self._check.accepts(side, outcome, layouts)

            request = dataclasses.replace(request, trace=trace if side.can_be_traced else None)
            Executor().run([Pair([request], Pinning.NONE, deliver)])
            traces.append(trace)
            if layout and self.relinks and (why := other_code(layout, trace)):
                self._keep_one_layout(why)
        return traces

    def _try(self, run: Run, batches: Iterable[Batch], layouts: Layouts) -> Outcomes:
        outcomes: Outcomes = {}

        def collect(side: Executable, outcome: Row) -> None:
            outcomes[side, outcome["case"]] = outcome

        def pairs() -> Iterator[Pair]:
            for batch in batches:
                wanted = {s: [n for n in batch.names if s in self.live(n)] for s in self.sides}
                if any(wanted.values()):
                    yield self._noisy_pair(batch, wanted, -1, layouts, collect)

        run(pairs())
        return outcomes

    def _noisy_pair(
        self,
        batch: Batch,
        wanted: Mapping[Executable, list[str]],
        turn: int,  # -1 for a trial.
        layouts: Layouts,
        collect: Callable[[Executable, Row], None],
    ) -> Pair:
        new = not batch.order
        sides = self._ordered(batch, wanted, turn)
        limits = self._settings.limits
        min_time = (
            min(limits.min_time, _WARM_UP_MIN_TIME)
            if turn < 0
            else limits.min_time / len(self._shifts)
        )
        limits = dataclasses.replace(
            limits, min_time=min_time, timeout=batch.timeout or limits.timeout
        )
        requests = [
            side.request(
                wanted[side],
                self.counting,
                limits,
                layout=layouts.get(side),
                slices=batch.slices_of(side),
            )
            for side in sides
        ]
        together: list[tuple[Executable, Row]] = []

        def deliver(position: int, outcome: Row) -> None:
            if batch.pinning is Pinning.TOGETHER:
                together.append((sides[position], outcome))
            else:
                collect(sides[position], outcome)

        def finish(seconds: float, pinning: Pinning) -> None:
            for side, outcome in interleaving.timed(together):
                collect(side, outcome)
            batch.pinning = pinning
            if new and self._splits and len(self.sides) > 1:
                target = max(
                    _PROCESS_SECONDS,
                    _START_UPS_A_PROCESS * max(side.start_up_seconds for side in sides),
                )
                size = round(len(batch.names) * min(target / max(seconds, 1e-6), 8))
                self._batch_size = max(size, self._settings.num_threads)

        return Pair(requests, batch.pinning, deliver, finish, patient=self.patient)

    def _link(self, shifts: Sequence[int]) -> list[Layouts]:
        """One new layout at each shift. Every variant gets the same seed."""
        seed = random.getrandbits(64)
        if self.relinks:
            with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                relinks = {s: relink for s in self.sides if (relink := s.programs[False].relink)}
                links = [
                    {s: pool.submit(relinks[s], seed, shift) for s in relinks} for shift in shifts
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
            side.samples.facts["layouts"] = 1


def _mean(outcomes: Sequence[Row]) -> Row:
    """Of the runs of one sample."""

    def mean(values: list[float]) -> float:
        positive = min(values) > 0 and len(set(values)) > 1
        return statistics.geometric_mean(values) if positive else statistics.mean(values)

    result = dict(outcomes[0])
    for group in filter(result.get, ("times", "counts")):
        keys = [key for key in result[group] if all(key in each[group] for each in outcomes)]
        result[group] = {key: mean([each[group][key] for each in outcomes]) for key in keys}
    if "busy_sibling" in result:
        result["busy_sibling"] = statistics.mode(each.get("busy_sibling") for each in outcomes)
    return result
