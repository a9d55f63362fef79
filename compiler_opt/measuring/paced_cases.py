"""Fails the counted cases that do less work when they are slowed down, as a clock paces them."""

import dataclasses
import functools
import statistics
from collections.abc import Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import Limits
from compiler_opt.harnesses.outcome import Chance, Reading
from compiler_opt.harnesses.self_paced import SEEN_TO_BE_PACED
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.chance import chance_in_code
from compiler_opt.measuring.store.samples import narrowed

_SHORTEST = 0.001  # Seconds. Nothing paces itself by less.
_DOUBLED = 1.4  # Less than 2, since the variants' iterations differ too.
_SLOWDOWN = 5  # As in cpp/runtime/brake.cpp.
_LESS = 0.85  # Of its work at full speed.
_TRIALS = 7  # Work that depends on chance is seldom that small so many times in a row.


def fail_paced_cases(sides: Sequence[Side], passes: Sequence[Pass], limits: Limits) -> None:
    """`sides` are one executable's. The first one that has a case is tried for all."""
    counted = [
        (number, each)
        for number, each in enumerate(passes)
        if (each.traced or each.events) and not each.of_executable
    ]
    if not counted:
        return
    number, counting = max(counted, key=lambda each: (each[1].instrumented, each[1].simulated))
    taken: dict[str, dict[Side, list[Reading]]] = {}
    for side in sides:
        for name in side.passed():
            if readings := [*side.samples.of(name, number).values()]:
                taken.setdefault(name, {})[side] = readings

    @functools.cache
    def unseen_chance(side: Side) -> Chance:
        """Only exact counts show which calls a case has made."""
        program = side.programs[counting.role]
        return Chance.NONE if counting.instrumented else chance_in_code(program, traced=True)

    usual: dict[Side, dict[str, float]] = {}
    for name, by_side in taken.items():
        side, first = next(iter(by_side.items()))
        work = [[_work(each, counting) for each in own] for own in by_side.values()]
        if max(each.seconds for each in first) < _SHORTEST or not _is_in_doubt(work):
            continue
        if max(unseen_chance(side), *(each.chance or 0 for each in first)) >= Chance.CLOCK:
            usual.setdefault(side, {})[name] = statistics.median(work[0])
    for side, own in usual.items():
        for name in _paced(side, own, counting, limits):
            for each in taken[name]:
                each.samples.add_failure(name, SEEN_TO_BE_PACED)


def _is_in_doubt(work: Sequence[Sequence[float]]) -> bool:
    """A loop that is doubled until it is long enough has steady counts, but one for each speed."""
    differ = max(map(max, work)) > _DOUBLED * min(map(min, work))
    return len(work) == 1 or differ or any(len(set(own)) > 1 for own in work)


def _paced(side: Side, usual: dict[str, float], counting: Pass, limits: Limits) -> list[str]:
    """Each trial has a run at full speed too, as work may depend on the date or on other cases."""
    braked = dataclasses.replace(counting, braked=True, runtime="optbench-braked.so")
    patient = dataclasses.replace(limits, timeout=_SLOWDOWN * limits.timeout)

    def work(names: Sequence[str], how: Pass) -> dict[str, float]:
        request = side.request(names, how, patient)
        return {
            side.chosen[index]: _work(narrowed(each, counting), counting)
            for index, each in (side.harness.collect(request) if names else ())
            if isinstance(each, Reading) and index in request.chosen
        }

    names = list(usual)
    for _ in range(_TRIALS):
        slow = work(names, braked)
        fast = work([name for name in slow if slow[name] < _LESS * usual[name]], counting)
        names = [name for name in fast if slow[name] < _LESS * fast[name]]
    return names


def _work(reading: Reading, counting: Pass) -> float:
    if counting.instrumented:
        return reading.own_instructions
    return max(reading.counts.values(), default=0)
