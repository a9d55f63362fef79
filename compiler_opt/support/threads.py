"""Runs programs from several threads, none of which outlives an error or Ctrl-C."""

import concurrent.futures
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


def usable_cores(most: int | None = None) -> int:
    cores = len(os.sched_getaffinity(0))
    return min(most or cores, cores)


def for_each(action: Callable[[_Item], None], items: Sequence[_Item], threads: int) -> None:
    """Calls `action` on each item from up to `threads` threads, starting the items in order."""
    from compiler_opt import _core

    if min(threads, len(items)) < 2:
        for item in items:
            action(item)
        return
    stop = _core.Stop()
    pool = concurrent.futures.ThreadPoolExecutor(threads, initializer=stop.obey)
    try:
        for future in concurrent.futures.as_completed(pool.submit(action, item) for item in items):
            future.result()
    finally:
        stop.ask()
        pool.shutdown(cancel_futures=True)
