"""A working directory for a program that optbench did not build."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def mirror(folder: Path) -> Iterator[Path]:
    """A program finds its inputs there as it would by hand, but leaves no new files behind."""
    with tempfile.TemporaryDirectory(prefix="optbench-") as scratch:
        for entry in folder.iterdir():
            Path(scratch, entry.name).symlink_to(entry)
        yield Path(scratch)
