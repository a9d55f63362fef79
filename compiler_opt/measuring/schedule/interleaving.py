"""Times the variants side by side on one CPU, where trials show that this is fair.

A neighbour's burst then hits them all alike. All variants start each case together, and the kernel
switches between them. A benchmark whose iterations are ours to choose takes much shorter turns, in
slices, if those give the same answer as a whole run.
"""

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence

from compiler_opt.cache.trace import Trace
from compiler_opt.harnesses.outcome import WALL_TIME, Reading
from compiler_opt.harnesses.self_paced import SEEN_TO_BE_PACED, does_less_when_sharing
from compiler_opt.harnesses.side_by_side import independent
from compiler_opt.measuring.schedule import waits
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.sampler import Attempt, Batch, Outcomes, Sampler
from compiler_opt.support.memory import how_many_fit

# All times are in nanoseconds.
_SLICE = 100e3
# A link's turns, by the most that a slice and its set-up may take. A median of few is often wrong.
_TURNS = {0.6e6: 16, 2.5e6: 4}
_TRIAL_TURNS = 16
_TRIALS = 3
_MOST_VARIANTS = 32  # With more, a round of turns outlasts the bursts that it is to even out.
_MOST_COST = 0.1  # That a case may pay for another variant's use of the CPU.
_OFF_ITS_CPU = 1.1  # Wall time over CPU time.
_MOST_DISAGREEMENT = 0.02  # Between the changes that slices and a whole run show.
# A slice's time against a whole run's. Slices wait for a calm core, so they may well be faster.
_LEVELS = (1 / 1.5, 1.15)


def can_run_together(traces: Sequence[Trace]) -> bool:
    """Whether the variants fit in memory and leave each other be, by a traced run of each."""
    fitting = how_many_fit(trace.memory for trace in traces)
    return 1 < len(traces) <= min(_MOST_VARIANTS, fitting, len(independent(traces)))


def arrange(
    sampler: Sampler, alone: Outcomes, min_time: float, shifts: int, attempt: Attempt
) -> None:
    """Moves the cases that can be interleaved into batches of their own.

    A sample has a run at each of `shifts` places, and they share `min_time`.
    """
    trials = _Trials(sampler, alone, min_time, attempt)
    costs = trials.costs_of_sharing()
    in_slices = trials.sliced([name for name in costs if name in trials.whole])
    sliced = {name for batch in in_slices for name in batch.names}
    for name in trials.whole:
        trials.whole[name] = math.ceil(trials.whole[name] / shifts)
    rest = trials.batch([name for name in costs if name not in sliced], Pinning.TOGETHER)
    batches = [*in_slices, *([rest] if rest.names else [])]
    if not sampler.regroup(batches):  # Its cases have to stay in one process.
        batches = [trials.batch(costs, Pinning.TOGETHER)]
        batches = batches if costs and sampler.regroup(batches) else []
    for side in sampler.sides:
        names = (name for batch in batches for name in batch.names)
        side.samples.facts.interleaved = {name: round(costs[name], 4) for name in names}


class _Trials:
    def __init__(
        self, sampler: Sampler, alone: Outcomes, min_time: float, attempt: Attempt
    ) -> None:
        self._sampler, self._alone, self._attempt = sampler, alone, attempt
        self._of = sampler.readings
        self._names: list[str] = []
        self._times: dict[str, float] = {}  # Of an iteration, where we choose their number.
        self.whole: dict[str, int] = {}  # The iterations of a whole run.
        self._shared: dict[str, list[list[Reading]]] = {}  # Each whole run's readings, by variant.
        # A main() that ignores the filter would give our iterations to other cases.
        self._patience = 10 + 10 * max(side.start_up_seconds for side in sampler.sides)
        loops = []
        serial = (batch for batch in sampler.batches if batch.pinning is Pinning.ONE)
        for name in itertools.chain(*(batch.names for batch in serial)):
            ways = {
                side.harness.interleaves(side.programs["plain"], side.cases[side.index_of[name]])
                for side in sampler.live(name)
            }
            if len(ways) != 1 or None in ways or len(own := self._of(alone, name)) < 2:
                continue
            self._names.append(name)
            if ways == {"slices"} and sampler.counting.timed:
                loops.append(name)
        # The warm-up was not pinned, so its times may hold other processes'.
        crowded = [name for name in loops if any(map(_was_off_its_cpu, self._of(alone, name)))]
        pinned = attempt([Batch(crowded, Pinning.ONE)])
        for name in loops:
            own = self._of(pinned, name) or self._of(alone, name)
            self._times[name] = time = max(each.times["real_time"] for each in own) or 1.0
            self.whole[name] = math.ceil(min_time * 1e9 / time)

    def batch(self, names: Iterable[str], pinning: Pinning) -> Batch:
        names = list(names)
        iterations = {name: self.whole[name] for name in names if name in self.whole}
        return Batch(names, pinning, iterations=iterations)

    def costs_of_sharing(self) -> dict[str, float]:
        """Of the cases whose whole runs give about the same with and without other variants."""
        # The warm-up was a whole run already, unless we choose the iterations. It was not pinned,
        # so it cannot tell a sleep from another process's time.
        first = {n: [self._of(self._alone, n)] for n in self._names if n not in self.whole}
        plain = {name: runs for name, runs in first.items() if not _sleeps(runs)}
        costs, doubtful = {}, self._names
        # The machine's speed may change between two runs, so the best of each kind are compared.
        for trial in range(_TRIALS):
            self._run_whole([n for n in doubtful if trial or n not in plain], Pinning.ONE, plain)
            doubtful = [name for name in doubtful if name in plain]
            awake = [name for name in doubtful if not _sleeps(plain[name])]
            self._run_whole(awake, Pinning.TOGETHER, self._shared)
            for name in awake:
                if name not in self._shared:
                    doubtful.remove(name)
                elif self._is_paced(plain[name], self._shared[name]):
                    for side in self._sampler.live(name) if trial == _TRIALS - 1 else ():
                        side.samples.add_failure(name, SEEN_TO_BE_PACED)
                elif (cost := _cost_of_sharing(plain[name], self._shared[name])) <= _MOST_COST:
                    costs[name] = max(cost, 0)
            doubtful = [name for name in doubtful if name not in costs]
        return {name: costs[name] for name in self._names if name in costs}

    def sliced(self, names: list[str]) -> list[Batch]:
        """The batches of those that slices judge as a whole run does."""
        iterations = {name: max(1, round(_SLICE / self._times[name])) for name in names}

        def batch(names: Sequence[str], turns: int, timeout: float = 0) -> Batch:
            own = {name: iterations[name] for name in names}
            return Batch(
                list(names), Pinning.TOGETHER, iterations=own, turns=turns, timeout=timeout
            )

        def turns(name: str) -> int:
            cost = set_ups[name] + iterations[name] * self._times[name]
            return next((count for most, count in _TURNS.items() if cost <= most), 0)

        names = [name for name in names if self._times[name] <= max(_TURNS)]
        tried = self._attempt([batch(names, 1, self._patience)])
        set_ups = {
            name: max(each.set_up for each in own)
            for name in names
            if (own := self._of(tried, name))
        }
        candidates = doubtful = list(filter(turns, set_ups))
        agreeing = set()
        for trial in range(_TRIALS):
            if trial:
                self._run_whole(doubtful, Pinning.TOGETHER, self._shared)
            tried = self._attempt([batch(doubtful, _TRIAL_TURNS, self._patience)])
            for name in doubtful:
                own, whole = self._of(tried, name), self._shared[name]
                level = 1 + _cost(whole, [own]) if own else math.inf
                if level > _LEVELS[1] or own[0].cold_cost > _MOST_COST:
                    iterations[name] *= 4  # Its caches or its branch predictor need longer.
                elif level >= _LEVELS[0] and any(_agree(own, each) for each in whole):
                    agreeing.add(name)
            doubtful = [name for name in doubtful if name not in agreeing and turns(name)]
        by_turns = {
            n: [e for e in candidates if e in agreeing and turns(e) == n] for n in _TURNS.values()
        }
        return [batch(alike, count) for count, alike in by_turns.items() if alike]

    def _is_paced(self, plain: list[list[Reading]], shared: list[list[Reading]]) -> bool:
        by_variant = zip(*plain, strict=True), zip(*shared, strict=True)
        return self._sampler.counting.timed and all(map(does_less_when_sharing, *by_variant))

    def _run_whole(
        self, names: list[str], pinning: Pinning, into: dict[str, list[list[Reading]]]
    ) -> None:
        ours = self.batch([name for name in names if name in self.whole], pinning)
        others = self.batch([name for name in names if name not in self.whole], pinning)
        longest = max((self._times[name] * self.whole[name] for name in ours.names), default=0)
        ours.timeout = self._patience + 10 * len(self._sampler.sides) * longest / 1e9
        tried = self._attempt([ours, others])
        for name in names:
            if own := self._of(tried, name):
                into.setdefault(name, []).append(own)


def _was_off_its_cpu(reading: Reading) -> bool:
    return reading.times["real_time"] > _OFF_ITS_CPU * reading.times["cpu_time"]


def _cost(plain: list[list[Reading]], other: list[list[Reading]]) -> float:
    """How much more the best of the `other` runs gave, in the variant and value that rose most."""

    def least(runs: list[list[Reading]], variant: int, key: str) -> float:
        return min((run[variant].times or run[variant].counts)[key] for run in runs)

    first = plain[0][0]
    keys = ["real_time", "cpu_time"] if first.times else first.counts
    pairs = (
        (least(plain, variant, key), least(other, variant, key))
        for variant, key in itertools.product(range(len(plain[0])), keys)
    )
    return max((b / a - 1 if a else math.inf if b else 0 for a, b in pairs), default=math.inf)


def _cost_of_sharing(plain: list[list[Reading]], shared: list[list[Reading]]) -> float:
    """A large gain is as bad: a busy wait for a deadline goes by while the other variants run."""
    walls = ((each.times.get(WALL_TIME, 0), each.times.get("cpu_time", 0)) for each in shared[-1])
    took_turns = any(wall > _OFF_ITS_CPU * cpu for wall, cpu in walls)
    return math.inf if took_turns and _cost(shared, plain) > _MOST_COST else _cost(plain, shared)


def _sleeps(runs: list[list[Reading]]) -> bool:
    """A wait for a deadline or a device would go by while the other variants run."""
    return bool(runs[0][0].times) and any(
        statistics.median(waits.share_asleep(each.times) for each in own) > waits.NEGLIGIBLE
        for own in zip(*runs, strict=True)
    )


def _agree(one: list[Reading], other: list[Reading]) -> bool:
    """Whether two runs of all variants show the same changes."""
    logs = [
        math.log(max(a.times["real_time"], 1e-3) / max(b.times["real_time"], 1e-3))
        for a, b in zip(one, other, strict=True)
    ]
    return all(abs(each - logs[0]) <= _MOST_DISAGREEMENT for each in logs)


def time_as_if_alone(outcomes: Outcomes) -> None:
    """Gives the readings that were taken in slices one time each."""
    by_name: dict[str, list[Reading]] = {}
    for (side, index), outcome in outcomes.items():
        if isinstance(outcome, Reading) and outcome.slices:
            by_name.setdefault(side.chosen[index], []).append(outcome)
    for own in by_name.values():
        import numpy as np  # Other runs need not wait for it.

        from compiler_opt.statistics import slices

        real, cpu = (
            np.array([[each[key] for each in reading.slices] for reading in own]).clip(1e-3)
            for key in ("real_time", "cpu_time")
        )
        # CPU time leaves out what a neighbour or the hypervisor took.
        for reading, cpu_time, most in zip(
            own, slices.typical(cpu).tolist(), real.mean(axis=1).tolist(), strict=True
        ):
            first = reading.slices[0]
            rates = {key: value * first["cpu_time"] / cpu_time for key, value in first.items()}
            # What it sleeps while its timer is paused is in no time of the library's.
            real_time = min(cpu_time + reading.waited, max(most, cpu_time))
            reading.times = rates | {"real_time": real_time, "cpu_time": cpu_time, WALL_TIME: most}
            reading.cold_cost = slices.cold_cost(cpu)
