"""The file beside a result that holds each finished case until the run is complete."""

import contextlib
import fcntl
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from compiler_opt.cache.manifest import Fact
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.outcome import (
    Reading,
)
from compiler_opt.results.model import Failure, as_builtins

_encode = json.JSONEncoder(separators=(",", ":")).encode


class Started(msgspec.Struct, tag="start"):
    """Voids the entries before it."""


class Observed(msgspec.Struct, tag="facts"):
    """The entries after it are used again only while these hold."""

    facts: list[Fact]


class Listed(msgspec.Struct, tag="listing"):
    cases: list[str]
    seconds: float


class Sampled(msgspec.Struct, tag="sample"):
    name: str
    number: int  # Of the pass.
    pair: int
    reading: Reading


class Failed(msgspec.Struct, tag="failure"):
    name: str
    failure: Failure


class Withdrawn(msgspec.Struct, tag="withdrawal"):
    failure: Failure


class Warned(msgspec.Struct, tag="warning"):
    text: str


class Spent(msgspec.Struct, tag="time"):
    seconds: float


JournalEntry = Started | Observed | Listed | Sampled | Failed | Withdrawn | Warned | Spent
_OF_CASES = (Sampled, Failed, Withdrawn)


class _KeyedEntry(msgspec.Struct, array_like=True):
    key: str
    entry: JournalEntry


class Journal:
    """Lines of JSON, each under the key of what it measured. Without a file it keeps nothing."""

    def __init__(self, descriptor: int | None = None) -> None:
        self._descriptor = descriptor
        self.is_kept = descriptor is not None
        self._found: dict[str, list[JournalEntry]] = {}
        if descriptor is not None:
            self._read(descriptor)
        self.holds_cases = self.has_unclaimed_cases()

    def has_unclaimed_cases(self) -> bool:
        return any(isinstance(each, _OF_CASES) for own in self._found.values() for each in own)

    def take(self, key: str) -> list[JournalEntry]:
        """What earlier runs wrote under the key."""
        return self._found.pop(key, [])

    def append(self, key: str, entry: JournalEntry) -> None:
        """One write with no buffer, so a kill can tear the last line and no other."""
        line = (_encode([key, as_builtins(entry)]) + "\n").encode()
        while line and self._descriptor is not None:
            line = line[os.write(self._descriptor, line) :]
        self.holds_cases |= isinstance(entry, _OF_CASES)

    def _read(self, descriptor: int) -> None:
        sound = 0
        with (
            os.fdopen(descriptor, "rb", closefd=False) as file,
            contextlib.suppress(ValueError, msgspec.ValidationError),
        ):
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                written = msgspec.convert(json.loads(line), _KeyedEntry)
                self._found.setdefault(written.key, []).append(written.entry)
                sound += len(line)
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
