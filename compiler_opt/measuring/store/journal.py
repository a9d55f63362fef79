"""The file beside a result that holds each finished case until the run is complete."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.results.model import Row

_encode = json.JSONEncoder(separators=(",", ":")).encode


class Journal:
    """Lines of JSON, each under the key of what it measured. Without a file it keeps nothing."""

    def __init__(self, descriptor: int | None = None) -> None:
        self._descriptor = descriptor
        self._found: dict[str, list[Row]] = {}
        if descriptor is not None:
            self._read(descriptor)
        self.holds_cases = self.has_unclaimed_cases()

    def has_unclaimed_cases(self) -> bool:
        return any("pair" in entry for entries in self._found.values() for entry in entries)

    def take(self, key: str) -> list[Row]:
        """What earlier runs wrote under the key."""
        return self._found.pop(key, [])

    def append(self, key: str, entry: Row) -> None:
        """One write with no buffer, so a kill can tear the last line and no other."""
        line = (_encode([key, entry]) + "\n").encode()
        while line and self._descriptor is not None:
            line = line[os.write(self._descriptor, line) :]
        self.holds_cases |= "pair" in entry

    def _read(self, descriptor: int) -> None:
        sound = 0
        with os.fdopen(descriptor, "rb", closefd=False) as file, contextlib.suppress(ValueError):
            for line in file:
                match line.endswith(b"\n") and json.loads(line):
                    case [str(key), dict(entry)]:
                        self._found.setdefault(key, []).append(entry)
                        sound += len(line)
                    case _:
                        break
        os.ftruncate(descriptor, sound)


def journal_path(output: Path) -> Path:
    output = output.resolve()
    return output.with_name(f".{output.name}.journal")


@contextlib.contextmanager
def open_journal(output: Path | None, fresh: bool) -> Iterator[Journal]:
    """Keeps other runs off the output. The file stays only if the block is left by an error."""
    if output is None:
        yield Journal()
        return
    path = journal_path(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)  # It has local paths, and all that failed programs printed.
    with path.open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A run that ended just now has deleted the file that we opened.
            ours = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            ours = False
        if not ours:
            raise UsageError(
                f"Another optbench is writing {output}. Wait for it, or name another output."
            )
        if fresh:
            file.truncate(0)
        file.seek(0)
        journal = Journal(file.fileno())
        try:
            yield journal
        except BaseException:
            if not journal.holds_cases:
                path.unlink(missing_ok=True)
            raise
        path.unlink(missing_ok=True)
