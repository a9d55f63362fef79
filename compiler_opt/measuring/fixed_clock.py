"""Runs a command with clocks that give the same readings every time.

A time that it prints or writes is then the same in every variant, so the rest can be compared.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterator

from compiler_opt.harnesses.base import Request
from compiler_opt.harnesses.program import Program
from compiler_opt.support import process

_SPARE_SECONDS, _SLOWDOWN = 10, 5


def takes_fixed_clock(program: Program) -> bool:
    return (program.takes_runtime or not program.facts[0].elf) and not program.emulator


@contextlib.contextmanager
def at_fixed_clock(request: Request, seconds: float) -> Iterator[Request]:
    """`seconds` is how long a usual run takes, or 0 if that is not known."""
    # A program that waits for a reading of this clock may wait for ever.
    timeout = min(request.limits.timeout, _SPARE_SECONDS + _SLOWDOWN * (seconds or float("inf")))
    # It goes by descriptor, because LD_PRELOAD cannot hold a path with a space.
    with process.native_file("optbench-fixed-clock.so").open("rb") as library:
        yield dataclasses.replace(
            request,
            limits=dataclasses.replace(request.limits, timeout=timeout),
            preload=f"/proc/{os.getpid()}/fd/{library.fileno()}",
        )
