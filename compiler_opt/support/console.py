"""The terminal. Progress and notes go to stderr, so that stdout holds only results."""

import contextlib
import contextvars
import sys
import time
from collections.abc import Callable, Iterator, Sequence

Advance = Callable[[int, int], None]

_LOG_LINE_SECONDS = 15
_quiet = contextvars.ContextVar("quiet", default=False)
_verbose = contextvars.ContextVar("verbose", default=False)


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot steer the terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def show(text: str) -> None:
    """Writes a result to stdout, spelling out what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Leaves out this thread's notes and progress, but not its warnings."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@contextlib.contextmanager
def verbose(wanted: bool) -> Iterator[None]:
    token = _verbose.set(wanted)
    try:
        yield
    finally:
        _verbose.reset(token)


def detail(line: str) -> None:
    """Writes a note only if --verbose was given."""
    if _verbose.get():
        note(line)


def note(*lines: str) -> None:
    """Writes lines to stderr. Each stays one line, whatever names or output it quotes."""
    if not _quiet.get() or lines[0].startswith("warning: "):
        print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"warning: {message}")


def error(message: str) -> None:
    """Prints an error.

    Later lines may be a tool's, and are indented so that none passes for ours.
    """
    first, *rest = message.expandtabs().splitlines() or [""]
    note(f"error: {first}", *(f"  {line}" for line in rest))


@contextlib.contextmanager
def progress(title: str) -> Iterator[Advance]:
    """Yields advance(done, total): a bar on a terminal, an occasional line in a log."""
    started = last = time.monotonic()

    def log_line(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_LINE_SECONDS:
            last = time.monotonic()
            telling = done < total <= done * 100  # The first hundredth is mostly start-up.
            left = (last - started) * (total - done) / done if telling else 0
            note(f"{title}: {done}/{total}" + (f", about {_duration(left)} left" if left else ""))

    draws = sys.stderr.isatty() and not _quiet.get()
    with _bar(title) if draws else contextlib.nullcontext(log_line) as advance:
        yield advance
    note(f"{title}: {time.monotonic() - started:.1f} s")


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds > 100 else f"{max(seconds, 1):.0f} s"


@contextlib.contextmanager
def _bar(title: str) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=3600,  # Cases are too unlike for the latest few to tell.
        refresh_per_second=2,  # Drawing competes with the program being timed.
    ) as display:
        task = display.add_task(printable(title), total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)


def some_of(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
