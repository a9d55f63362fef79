"""Whether other processes' time can be taken out of the time of a case that sleeps.

It can if the case sleeps for as long whatever they do. A wait for a deadline or a device goes by
while they run, so that taking their time out would take a part of the wait with it.
"""

import statistics
from collections.abc import Sequence

from compiler_opt.harnesses.outcome import WALL_TIME, Numbers, Reading

NEGLIGIBLE = 0.02  # A share of a case's time.
_STEADY = 0.2  # The most that the waits may spread, against the time that others took.
_FEWEST_SAMPLES = 4


def share_asleep(times: Numbers) -> float:
    return 1 - times["cpu_time"] / times["real_time"] if times["real_time"] else 0


def may_hold_others_time(times: Numbers) -> bool:
    """A case that sleeps may be waiting for a child, and that for a CPU."""
    return WALL_TIME not in times or share_asleep(times) > NEGLIGIBLE


def needs_the_plain_clock(readings: Sequence[Reading]) -> bool:
    """Whether one variant's samples may have lost a part of their waits."""
    samples = [each.times for each in readings if WALL_TIME in each.times]
    if not samples or _quartiles([*map(share_asleep, samples)])[1] <= NEGLIGIBLE:
        return False
    others = [each[WALL_TIME] - each["real_time"] for each in samples]
    if _quartiles(others)[1] <= NEGLIGIBLE * min(each["real_time"] for each in samples):
        return False
    waits = [each["real_time"] - each["cpu_time"] for each in samples]
    (low, high), (least, most) = _quartiles(waits), _quartiles(others)
    return len(samples) < _FEWEST_SAMPLES or high - low > _STEADY * (most - least)


def use_the_plain_clock(name: str, reading: Reading) -> None:
    """Puts back what cpp/session/session.cpp and cpp/harness/google_benchmark.cpp took out."""
    if wall := reading.times.pop(WALL_TIME, None):
        for rate in reading.times.keys() & {"items_per_second", "bytes_per_second"}:
            reading.times[rate] *= reading.times["real_time"] / wall if "/real_time" in name else 1
        reading.times["real_time"] = wall


def _quartiles(values: list[float]) -> tuple[float, float]:
    low, _, high = statistics.quantiles(values * 2, method="inclusive")  # It needs two values.
    return low, high
