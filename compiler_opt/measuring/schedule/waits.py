"""Whether other processes' time can be taken out of the time of a case that sleeps.

It can if the case sleeps for as long whatever they do. A wait for a deadline or a device goes by
while they run, so that taking their time out would take a part of the wait with it. A variant that
waits for a child keeps their time, so it cannot be compared with one from which that was taken out.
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


def needs_the_plain_clock(variants: Sequence[Sequence[Reading]]) -> bool:
    """Whether others took time from any variant, and any has waits that may depend on that."""
    found = ([each.times for each in own if WALL_TIME in each.times] for own in variants)
    samples = list(filter(None, found))
    return any(map(_was_held_up, samples)) and any(map(_waits_may_vary, samples))


def _was_held_up(samples: list[Numbers]) -> bool:
    return _others(samples)[1] > NEGLIGIBLE * min(each["real_time"] for each in samples)


def _waits_may_vary(samples: list[Numbers]) -> bool:
    if _quartiles([*map(share_asleep, samples)])[1] <= NEGLIGIBLE:
        return False
    low, high = _quartiles([each["real_time"] - each["cpu_time"] for each in samples])
    least, most = _others(samples)
    return len(samples) < _FEWEST_SAMPLES or high - low > _STEADY * (most - least)


def _others(samples: list[Numbers]) -> tuple[float, float]:
    return _quartiles([each[WALL_TIME] - each["real_time"] for each in samples])


def use_the_plain_clock(name: str, reading: Reading) -> None:
    """Puts back what cpp/session/session.cpp and cpp/harness/google_benchmark.cpp took out."""
    if wall := reading.times.pop(WALL_TIME, None):
        for rate in reading.times.keys() & {"items_per_second", "bytes_per_second"}:
            reading.times[rate] *= reading.times["real_time"] / wall if "/real_time" in name else 1
        reading.times["real_time"] = wall


def _quartiles(values: list[float]) -> tuple[float, float]:
    low, _, high = statistics.quantiles(values * 2, method="inclusive")  # It needs two values.
    return low, high
