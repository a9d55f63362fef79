"""Runs a command with clocks that give the same readings every time.

A time that it prints or writes is then the same in every variant, so the rest can be compared.
"""

import contextlib
import dataclasses
import os
import resource
from collections.abc import Callable, Iterator
from typing import TypeVar

from compiler_opt.harnesses.base import Request
from compiler_opt.harnesses.program import Program
from compiler_opt.support import process

_SPARE_SECONDS, _SLOWDOWN = 10, 5
_NOISE = 0.005  # In CPU seconds.
T = TypeVar("T")


def takes_fixed_clock(program: Program) -> bool:
    return (program.takes_runtime or not program.facts[0].elf) and not program.emulator


def with_cpu_seconds(run: Callable[[], T]) -> tuple[T, float]:
    """Gives its result, and the CPU time of the processes that it ran."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    return run(), used() - before


def stopped_early(fixed: float, usual: float) -> bool:
    """By two runs' CPU seconds. This clock trips a time limit, and the answer then says nothing."""
    return fixed < usual / 2 - _NOISE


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
