"""How far the machine's speed differed between two runs that have no pairs."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence

_WORK = ("wide", "narrow", "memory")  # As in cpp/pmu/sibling.h.

Speed = Mapping[str, tuple[float, float]]


def speed_of(probes: Collection[Sequence[int]]) -> dict[str, tuple[float, float]]:
    """For each piece of work, its geometric mean time and the standard error of its logarithm."""
    speed = {}
    for name, times in zip(_WORK, zip(*probes, strict=True), strict=False):
        logs = [math.log(max(time, 1)) for time in times]
        mean = statistics.fmean(logs)
        variance = math.fsum((each - mean) ** 2 for each in logs) / max(len(logs) - 1, 1)
        speed[name] = round(math.exp(mean), 1), round(math.sqrt(variance / len(logs)), 5)
    return speed


def allowance(base: Speed | None, exp: Speed | None) -> float | None:
    """The most that the logarithm of a time may have drifted. None if either side cannot say.

    Nothing tells which piece of work a case is like, so the one that moved most counts.
    """
    both = [(own, exp[name]) for name, own in (base or {}).items() if exp and name in exp]
    return max(
        (
            abs(math.log(b / a)) + 2 * math.hypot(a_error, b_error)
            for (a, a_error), (b, b_error) in both
            if a > 0 and b > 0
        ),
        default=None,
    )
