"""Keeps a Google Benchmark waiting after a slow set-up, so that each run of it can be a fork."""

import contextlib
import os
import re
import signal
import time
import weakref
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.cache.trace import Trace
from compiler_opt.support.files import read_leniently

_SLOW_SECONDS = 0.5
_MOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4  # For all that wait.
_MOST_WAITING = 48  # Each takes a dozen descriptors.
# A fork has no timers, and its end must be ours to see.
_SIGNALS = (signal.SIGCHLD, signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF)
_SHARED_MEMORY = re.compile(r"^\S+ .w.s (?!.*/memfd:optbench )", re.MULTILINE)

_everyone = weakref.WeakKeyDictionary["SharedSetUp", int]()  # Each has its bytes of memory.


class SharedSetUp:
    """One start of an executable, which its listing and its counted runs share if that is safe."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._waiting: _core.WaitingBenchmark | None = None
        self._chosen: list[int] | None = None  # None for all.
        self.forks = False

    def ready(
        self, job: _core.Job, cases: Sequence[str], chosen: Sequence[int]
    ) -> _core.WaitingBenchmark:
        """Starts it, unless it waits for these cases already. With no `cases`, for all."""
        wanted = None if len(chosen) == len(cases) else list(chosen)
        if self._waiting and self._waiting.pid and wanted == self._chosen:
            return self._waiting
        self._waiting = None
        trace, started = self._trace, time.monotonic()
        writes = trace.writes
        waiting = _core.WaitingBenchmark(job, cases, chosen)
        trace.update()
        self.forks = (
            time.monotonic() - started > _SLOW_SECONDS
            and trace.started
            and trace.complete
            and trace.writes == writes  # One fork might change or remove what the next needs.
            and self._can_wait(waiting.pid)
        )
        if self.forks:
            self._waiting, self._chosen = waiting, wanted
            trace.in_use = True
        return waiting

    def drop(self) -> None:
        self._waiting = None
        _everyone.pop(self, None)
        self._trace.in_use = False
        self._trace.close()

    def _can_wait(self, pid: int) -> bool:
        import psutil

        try:
            process = psutil.Process(pid)
            size = process.memory_info().rss
            if process.num_threads() > 1 or process.children() or not _forks_safely(pid):
                return False
        except (OSError, psutil.Error):
            return False
        others = _everyone.copy()
        if len(others) >= _MOST_WAITING or size + sum(others.values()) > _MOST_BYTES:
            return False
        _everyone[self] = size
        return True


def _forks_safely(pid: int) -> bool:
    """Whether a fork would lack nothing, and share nothing. psutil has none of these facts."""
    process = Path("/proc", str(pid))
    status = read_leniently(process / "status")
    masks = [int(mask, 16) for mask in re.findall(r"^Sig(?:Ign|Cgt):\s*(\w+)", status, re.M)]
    return (
        not any(mask >> (number - 1) & 1 for mask in masks for number in _SIGNALS)
        and not _SHARED_MEMORY.search(read_leniently(process / "maps"))
        and set(_open_files(process).values()) <= _handed_down()
    )


def _handed_down() -> set[str]:
    """Our pipes to it, and what we were started with."""
    files = {"/dev/null"}
    for descriptor, file in _open_files(Path("/proc/self")).items():
        with contextlib.suppress(OSError):
            files.update(
                [file] if file.startswith("pipe:") or os.get_inheritable(descriptor) else []
            )
    return files


def _open_files(process: Path) -> dict[int, str]:
    found = {}
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # Closed just now.
            found[int(descriptor.name)] = str(descriptor.readlink())
    return found
