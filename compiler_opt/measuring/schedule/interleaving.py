"""Times the variants side by side on one CPU, where trials show that this is fair.

A neighbour's burst then hits them all alike. A benchmark runs in slices, by turns; a whole program
is interleaved by the kernel, and judged by its CPU time.
"""

from collections.abc import Callable, Iterator, Sequence

from compiler_opt.cache.trace import Trace
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
)
from compiler_opt.harnesses.side_by_side import independent
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.sampler import Batch, Sampler
from compiler_opt.results.model import Failure
from compiler_opt.support.memory import how_many_fit

# All times are in nanoseconds.
_SLICE = 100e3
# A link's turns, by the most that a slice and its set-up may take. A median of few is often wrong.
_TURNS = {0.6e6: 16, 2.5e6: 4, 100e6: 1}
_TRIAL_TURNS = 16
_SHORTEST_PROGRAM = 20e6  # Several of the kernel's own slices.
_TRIALS = 3
_MOST_VARIANTS = 32  # With more, a round of turns outlasts the bursts that it is to even out.
# A case takes turns if it pays more than this for another variant's use of the caches, or if more
# than this is in slices that a median leaves out.
_MOST_COLD_COST, _MOST_RARE_COST = 0.1, 0.25
_WAITING = 1.05  # Above this ratio of wall time to CPU time, in every slice, a case waits.

Outcomes = dict[tuple[Side, int], Outcome]  # By side and the case's index.
_Try = Callable[[list[Batch]], Outcomes]


def can_run_together(traces: Sequence[Trace]) -> bool:
    """Whether the variants fit in memory and leave each other be, by a traced run of each."""
    fitting = how_many_fit(trace.memory for trace in traces)
    return 1 < len(traces) <= min(_MOST_VARIANTS, fitting, len(independent(traces)))


def arrange(sampler: Sampler, alone: Outcomes, attempt: _Try) -> None:
    """Moves the cases that can be interleaved into batches of their own."""
    ways: dict[str | None, list[str]] = {}
    for batch in filter(lambda batch: batch.pinning is Pinning.BUSY, sampler.batches):
        for name in batch.names:
            own = {
                side.harness.interleaves(side.programs["plain"], side.cases[side.index_of[name]])
                for side in sampler.live(name)
            }
            usable = len(own) == 1 and len(_of(sampler, alone, name)) > 1
            ways.setdefault(own.pop() if usable else None, []).append(name)
    costs: dict[str, float] = {}
    batches = [
        *_sliced(sampler, ways.get("slices", []), alone, attempt, costs),
        *_whole(sampler, ways.get("whole", []), alone, attempt, costs),
    ]
    sampler.regroup(batches)
    for side in sampler.sides:
        names = (name for batch in sampler.batches if batch in batches for name in batch.names)
        side.samples.facts.interleaved = {name: round(costs[name], 4) for name in names}


def _sliced(
    sampler: Sampler, names: list[str], alone: Outcomes, attempt: _Try, costs: dict[str, float]
) -> Iterator[Batch]:
    times = {name: max(_cpu_times(sampler, alone, name)) or 1.0 for name in names}
    iterations = {
        name: max(1, round(_SLICE / time)) for name, time in times.items() if time < max(_TURNS)
    }

    def batch(names: Sequence[str], turns: int, timeout: float = 0) -> Batch:
        counts = {name: iterations[name] for name in names}
        return Batch(list(names), Pinning.TOGETHER, iterations=counts, turns=turns, timeout=timeout)

    # A main() that ignores the filter would give these iterations to other cases.
    patience = 10 + 10 * max(side.start_up_seconds for side in sampler.sides)
    tried = attempt([batch(list(iterations), 1, patience)])
    set_ups = {
        name: max(each.set_up for each in own)
        for name in iterations
        if (own := _of(sampler, tried, name))
    }
    turns = dict.fromkeys(set_ups, 0)

    def plan(name: str) -> int:
        cost = set_ups[name] + iterations[name] * times[name]
        turns[name] = next((count for most, count in _TURNS.items() if cost <= most), 0)
        return turns[name]

    doubtful = [name for name in set_ups if plan(name) > 1]
    for name in (name for name in set_ups if turns[name] == 1):
        iterations[name] = max(iterations[name], round(set_ups[name] / times[name]))
        costs[name] = 0
    for _ in range(_TRIALS):
        tried = attempt([batch(doubtful, _TRIAL_TURNS, patience)])
        for name in doubtful:
            own = _of(sampler, tried, name)
            if own and own[0].rare_cost <= _MOST_RARE_COST and own[0].cold_cost <= _MOST_COLD_COST:
                costs[name] = own[0].cold_cost
            else:
                iterations[name] *= 3
        doubtful = [name for name in doubtful if name not in costs]
    for count in _TURNS.values():
        if alike := [name for name in costs if turns[name] == count]:
            yield batch(alike, count)


def _whole(
    sampler: Sampler, names: list[str], alone: Outcomes, attempt: _Try, costs: dict[str, float]
) -> Iterator[Batch]:
    for name in names:
        own = sum(times := _cpu_times(sampler, alone, name))
        batch = Batch([name], Pinning.TOGETHER)
        # The machine's speed may have changed between the two, so one fair trial is enough.
        for trial in range(_TRIALS if min(times) >= _SHORTEST_PROGRAM else 0):
            if trial:
                own = sum(_cpu_times(sampler, attempt([Batch([name], Pinning.ONE)]), name))
            shared = sum(_cpu_times(sampler, attempt([batch]), name))
            if not shared:
                break
            if shared <= own * (1 + _MOST_COLD_COST):
                costs[name] = shared / own - 1
                yield batch
                break


def _of(sampler: Sampler, outcomes: Outcomes, name: str) -> list[Reading]:
    """Every variant's reading of the case, or none unless all have a time."""
    own = [outcomes.get((side, side.index_of[name])) for side in sampler.live(name)]
    timed = [each for each in own if isinstance(each, Reading) and "cpu_time" in each.times]
    return timed if len(timed) == len(own) else []


def _cpu_times(sampler: Sampler, outcomes: Outcomes, name: str) -> list[float]:
    return [each.times["cpu_time"] for each in _of(sampler, outcomes, name)]


def time_as_if_alone(outcomes: Outcomes) -> None:
    """Gives the readings of an interleaved pair the times that they would have alone."""
    by_name: dict[str, list[Reading]] = {}
    for (side, index), outcome in outcomes.items():
        if isinstance(outcome, Failure):
            continue
        if outcome.slices:
            by_name.setdefault(side.chosen[index], []).append(outcome)
        elif outcome.times:
            outcome.times["real_time"] = outcome.times["cpu_time"]
    for own in by_name.values():
        import numpy as np  # Other runs need not wait for it.

        from compiler_opt.statistics import slices

        real, cpu = (
            np.array([[each[key] for each in reading.slices] for reading in own]).clip(1e-3)
            for key in ("real_time", "cpu_time")
        )
        # CPU time leaves out what a neighbour or the hypervisor took.
        real = real if (real / cpu).min(axis=1).max() > _WAITING else cpu
        for reading, real_time, cpu_time in zip(
            own, slices.typical(real).tolist(), slices.typical(cpu).tolist(), strict=True
        ):
            first = reading.slices[0]
            rates = {key: value * first["cpu_time"] / cpu_time for key, value in first.items()}
            reading.times = rates | {"real_time": real_time, "cpu_time": cpu_time}
            reading.cold_cost, reading.rare_cost = slices.cold_cost(cpu), slices.rare_cost(cpu)
