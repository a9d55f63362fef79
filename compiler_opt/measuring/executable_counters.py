"""Takes the counters of an executable itself, such as its size, for which no case runs."""

import random
from collections.abc import Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.outcome import (
    Reading,
)
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.sampler import lacking_sides
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM, narrowed


def measure_executables(
    sides: Sequence[Side], number: int, counting: Pass, pairs: int, run: str
) -> None:
    """A pass that runs no case, over one executable in every variant."""
    assert counting.of_executable
    # A script has no code size, which is an error only if it was asked for.
    optional = any(counter.traits.get("automatic") for counter in counting.counters)
    order = [
        each
        for each in sides
        if each.passed() and (not optional or each.programs["plain"].facts[0].elf)
    ]
    for pair in range(pairs):
        order = order[::-1] if pair % 2 else random.sample(order, len(order))
        taken = [side.samples.of(WHOLE_PROGRAM, number).get(pair) for side in order]
        for side in lacking_sides(order, taken, not counting.deterministic):
            counts = dict(counting.of_executable(side.programs[counting.role]))
            reading = narrowed(Reading(counts=counts, run=run), counting)
            side.samples.add(WHOLE_PROGRAM, number, pair, reading)
