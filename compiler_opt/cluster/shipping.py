"""Finds the files that a pair needs on a worker."""

import functools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.cache import store
from compiler_opt.cluster.mirror import SYSTEM, Needs, described, mapped
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.base import Request
from compiler_opt.harnesses.program import Program

_OUTPUTS = ("stdout", "stderr")
_MOST_FILES, _MOST_GB = 20_000, 2


class Sender:
    def __init__(self) -> None:
        self._memo = store.Memo(store.cache_dir() / "hashes.msgpack")
        self._inside = functools.cache(_inside)

    def named(self, requests: Sequence[Request], modules: Collection[Path]) -> Needs:
        """The executables, their libraries, and what the commands name."""
        words = [word for each in requests for word in _words(each.program)]
        places = {Path(word) for field, word in words if field == "directory"}
        outputs = {place / word for field, word in words if field in _OUTPUTS for place in places}
        files, folders, spellings = set(modules), set(), set()
        for part in {part for _, word in words for part in _parts(word)}:
            for path in {place / part for place in places if not SYSTEM.match(str(place / part))}:
                # Path's own tests raise for a word that is too long to be a name.
                if os.path.isdir(path):  # noqa: PTH112
                    folders.add(path)
                elif os.path.isfile(path) and path not in outputs:  # noqa: PTH113
                    files.add(path)
                elif path not in outputs and not _may_be_written(path):
                    continue
                spellings.add(part)
        spellings = {each for each in spellings if each.startswith("/")}
        return Needs(described(files, self._memo), folders, spellings)

    def whole(self, named: Needs) -> Needs:
        """Adds the contents of the named folders, where a program may look by itself."""
        inside = [self._inside(folder) for folder in named.folders]
        files = described({file for files, _ in inside for file in files}, self._memo)
        folders = {folder for _, folders in inside for folder in folders}
        files |= {path: file for path, file in named.files.items() if not SYSTEM.match(str(path))}
        return Needs(files, folders, named.spellings)


def own_modules(program: Program) -> list[Path]:
    executable, *libraries = program.modules
    return [executable, *(each for each in libraries if not SYSTEM.match(str(each)))]


def _words(value: Any) -> list[tuple[str, str]]:
    found = []

    def note(field: str, word: str) -> str:
        found.append((field, word))
        return word

    mapped(value, note)
    return found


def _parts(word: str) -> set[str]:
    """What may be a path in it, as in --input=FILE or FILE:FILE."""
    return {word, word.partition("=")[2], *re.split("[=:,@]", word)} - {""}


def _may_be_written(path: Path) -> bool:
    return os.path.isdir(path.parent) and len(path.parts) > 2  # noqa: PTH112


def _inside(top: Path) -> tuple[list[Path], list[Path]]:
    """Its files and folders, through links, but for hidden ones and CMake's own."""
    files, folders, size = [], [top], 0
    for entry in _entries(top, ()):
        if entry.is_dir():
            folders.append(Path(entry))
        elif entry.is_file():
            files.append(Path(entry))
            size += entry.stat().st_size
        if len(files) + len(folders) > _MOST_FILES or size > _MOST_GB << 30:
            raise UsageError(
                f"A worker lacks this machine's files, and {top} is too large to send: the limit "
                f"is {_MOST_FILES:,} files and {_MOST_GB} GB. Run the programs in a smaller "
                "folder, or give the workers the same paths on a shared file system."
            )
    return files, folders


def _entries(folder: Path, above: tuple[Path, ...]) -> Iterator[os.DirEntry[str]]:
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above) or not os.access(folder, os.R_OK):
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            wanted = not entry.name.startswith(".") and entry.name != "CMakeFiles"
            if wanted and os.path.exists(entry):  # noqa: PTH110 (a link may lead to itself)
                yield entry
                yield from _entries(Path(entry), (*above, real)) if entry.is_dir() else ()
