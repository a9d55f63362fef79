"""How many programs fit in memory at once."""

import itertools
from collections.abc import Iterable
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_SHARE = 0.5  # A program may have several processes, of which we know only the largest.


def how_many_fit(sizes: Iterable[int]) -> int:
    """Counts how many programs of these sizes, in bytes, fit even if the largest are chosen."""
    room = _SHARE * available_bytes()
    return sum(total <= room for total in itertools.accumulate(sorted(sizes, reverse=True)))


def available_bytes() -> int:
    """psutil speaks of the whole machine, so a container's limit is looked up too."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            for name in ("memory.max", "memory.limit_in_bytes"):
                file = Path(f"{_CGROUPS / controllers}{folder}", name)
                if file.exists() and (limit := file.read_text().strip()).isdecimal():
                    limits.append(int(limit))
    return min(limits)
