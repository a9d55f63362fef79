"""Finds the cases that need one CPU only, among those that shared a process with threads.

With every CPU they would not be interleaved, and would be charged for other processes' time.
"""

import math
from collections.abc import Callable, Sequence

from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.sampler import Batch

_PARTS = 16  # Each costs a start of the program, so a large batch is not tried case by case.


def parts(batches: Sequence[Batch], attempt: Callable[[list[Batch]], object]) -> list[Batch]:
    """New batches for those cases. `attempt` runs batches, and leaves each with its pinning."""

    def serial(names: list[str]) -> list[str]:
        if len(names) < 2:
            return []
        size = math.ceil(len(names) / _PARTS)
        own = [Batch(names[at : at + size], Pinning.WATCH) for at in range(0, len(names), size)]
        attempt(own)
        # Where no part shows the threads they were missed, and where all do there is little to win.
        if not {Pinning.ONE, Pinning.ALL} <= {each.pinning for each in own}:
            return []
        found = (each.names if each.pinning is Pinning.ONE else serial(each.names) for each in own)
        return [name for part in found for name in part]

    found = (serial(each.names) for each in batches if each.pinning is Pinning.ALL)
    return [Batch(names, Pinning.ONE) for names in found if names]
