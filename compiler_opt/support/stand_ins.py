"""Puts other files in the place of a build's executables and libraries for a while.

A program can find itself by its name, by /proc/self/exe or by $ORIGIN, and may execute itself
again, as Google Benchmark does. Only a file at the very same path is what all of these find.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

_KEPT = "set-aside"  # Holds the built files meanwhile, at their paths within the build.


@contextlib.contextmanager
def standing_in(ours: Path, stand_ins: Mapping[Path, Path]) -> Iterator[None]:
    """`ours` is optbench's folder in a build, and `stand_ins` is by the built file's real path."""
    (ours / _KEPT).mkdir(exist_ok=True)
    with _locked(ours / _KEPT, fcntl.LOCK_SH), contextlib.ExitStack() as stack:
        for built, stand_in in stand_ins.items():
            kept = ours / _KEPT / built.relative_to(ours.parent.resolve())
            kept.parent.mkdir(parents=True, exist_ok=True)
            built.rename(kept)
            stack.callback(kept.replace, built)
            built.hardlink_to(stand_in)
        yield


def put_back(ours: Path) -> None:
    """Undoes what a run that was killed has left in place."""
    folder = ours / _KEPT
    if not folder.is_dir():
        return
    with contextlib.suppress(BlockingIOError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for kept in [each for each in folder.rglob("*") if each.is_file()]:
            kept.replace(ours.parent / kept.relative_to(folder))


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
