"""Fails the counted cases that do less work when they are slowed down, as a clock paces them."""

import dataclasses
import statistics
from collections.abc import Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import Limits
from compiler_opt.harnesses.outcome import Chance, Reading
from compiler_opt.harnesses.self_paced import SEEN_TO_BE_PACED
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.store.samples import narrowed, vary

_SHORTEST = 0.001  # Seconds. Nothing paces itself by less.
_SLOWDOWN = 5  # As in cpp/runtime/brake.cpp.
_LESS = 0.7  # Of its work at full speed.
_TRIALS = 7  # Work that depends on chance is seldom that small so many times in a row.


def fail_paced_cases(sides: Sequence[Side], passes: Sequence[Pass], limits: Limits) -> None:
    """`sides` are one executable's. The first one that has a case is tried for all."""
    counted = [each for each in enumerate(passes) if each[1].traced or each[1].events]
    counted = [each for each in counted if not each[1].of_executable]
    if not counted:
        return
    number, counting = max(counted, key=lambda each: (each[1].instrumented, each[1].simulated))
    limits = dataclasses.replace(limits, timeout=_SLOWDOWN * limits.timeout)
    seen = set[str]()
    for side in sides:
        taken = {n: [*side.samples.of(n, number).values()] for n in side.passed() if n not in seen}
        seen.update(taken)
        usual = {
            n: statistics.median(map(_work, own))
            for n, own in taken.items()
            if _may_be(own, counting)
        }
        for name in _paced(side, usual, counting, limits):
            for other in (each for each in sides if name in each.index_of):
                other.samples.add_failure(name, SEEN_TO_BE_PACED)


def _paced(side: Side, usual: dict[str, float], counting: Pass, limits: Limits) -> list[str]:
    """Each trial has a run at full speed too, as work may depend on the date or on other cases."""

    def work(names: Sequence[str], braked: bool) -> dict[str, float]:
        request = side.request(names, dataclasses.replace(counting, braked=braked), limits)
        outcomes = side.harness.collect(request) if names else []
        return {
            side.chosen[index]: _work(narrowed(each, counting))
            for index, each in outcomes
            if isinstance(each, Reading) and index in request.chosen
        }

    names = list(usual)
    for _ in range(_TRIALS):
        slow = work(names, braked=True)
        fast = work([name for name in slow if slow[name] < _LESS * usual[name]], braked=False)
        names = [name for name in fast if slow[name] < _LESS * fast[name]]
    return names


def _may_be(readings: Sequence[Reading], counting: Pass) -> bool:
    """A loop that is doubled until it is long enough can have steady counts."""
    reads_a_clock = any((each.chance or 0) >= Chance.CLOCK for each in readings)
    is_long = any(each.seconds > _SHORTEST for each in readings)
    return is_long and (reads_a_clock or vary(readings, counting))


def _work(reading: Reading) -> float:
    return reading.own_instructions or max(reading.counts.values(), default=0)
