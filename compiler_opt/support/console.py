"""Progress and notes. All of it goes to stderr, so that stdout holds only results."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

Advance = Callable[[int, int], None]

_LOG_LINE_SECONDS = 15


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


@contextlib.contextmanager
def progress(title: str) -> Iterator[Advance]:
    """Yields advance(done, total): a bar on a terminal, an occasional line in a log."""
    started = time.monotonic()
    with _bar(title) if sys.stderr.isatty() else _log_lines(title) as advance:
        yield advance
    note(f"{title}: {time.monotonic() - started:.1f} s")


@contextlib.contextmanager
def _bar(title: str) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,  # Drawing competes with the program being timed.
    ) as display:
        task = display.add_task(title, total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)


@contextlib.contextmanager
def _log_lines(title: str) -> Iterator[Advance]:
    last = time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_LINE_SECONDS:
            last = time.monotonic()
            note(f"{title}: {done}/{total}")

    yield advance
