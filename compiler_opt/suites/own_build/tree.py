"""A private copy of a user's source tree, through which nothing can be written to the original."""

import dataclasses
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from compiler_opt.cache.store import Memo, cache_dir
from compiler_opt.errors import UsageError
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import data_hash

READY_MADE = 1  # The time stamp of a compiled file's copy. To `make`, it is out of date.

# The last three remember a compiler, or the folder in which they were made.
_LEFT_OUT = (".git", ".hg", ".svn", MARKER, "CMakeCache.txt", "CMakeFiles", "config.cache")
_OF_OUTPUT_FOLDERS = (MARKER, f"builds/{MARKER}", "meson-private", "CMakeCache.txt")
_OF_PROJECTS = ("CMakeLists.txt", "meson.build")
_COMPILED_STARTS = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"BC\xc0\xde", b"CPCH", b"gpch")
_LIBTOOL_SUFFIXES = (".lo", ".la")


@dataclasses.dataclass(frozen=True)
class TreeEntry:
    name: Path  # Its path within the tree.
    path: Path
    link: str | None = None  # Where it leads in the copy.

    @property
    def is_compiled(self) -> bool:
        """Whether an earlier build may have left it."""
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            start = file.read(256)
            if self.path.suffix in (".s", ".S"):
                return b"\t.ident\t" in start + file.read()
        by_libtool = self.path.suffix in _LIBTOOL_SUFFIXES and b"libtool" in start
        return by_libtool or start.startswith(_COMPILED_STARTS)


def entries(source: Path) -> list[TreeEntry]:
    """Lists what is to be copied. A folder comes before its contents."""
    try:
        return list(_walk(source.resolve(), Path(), {source.resolve(): Path()}))
    except OSError as error:
        raise _unreadable(error) from None


def fingerprint(tree: Iterable[TreeEntry], memo: Memo) -> str:
    return data_hash(
        [
            (each.name, each.link or memo.hash(each.path), os.access(each.path, os.X_OK))
            for each in tree
        ]
    )


def split_off_compiled(tree: Iterable[TreeEntry]) -> tuple[list[TreeEntry], list[TreeEntry]]:
    """Splits the entries into sources and compiled files."""
    groups: tuple[list[TreeEntry], list[TreeEntry]] = [], []
    try:
        for entry in tree:
            groups[entry.is_compiled].append(entry)
    except OSError as error:
        raise _unreadable(error) from None
    return groups


def copy(tree: Iterable[TreeEntry], into: Path, *, ready_made: bool = False) -> None:
    """Copies the entries that are not there yet.

    Times are kept, or `make` would run autoconf again.
    """
    for entry in tree:
        target = into / entry.name
        if os.path.lexists(target) or not target.parent.is_dir():
            continue
        if entry.link:
            target.symlink_to(entry.link)
        elif entry.path.is_dir():
            target.mkdir()
        else:
            shutil.copy2(entry.path, target)
            target.chmod(target.stat().st_mode | stat.S_IWUSR)
            if ready_made:
                os.utime(target, (READY_MADE, READY_MADE))


def _walk(folder: Path, name: Path, copied: dict[Path, Path]) -> Iterator[TreeEntry]:
    """`copied` has the name of each folder that is copied whole, by its real path."""
    for path in sorted(folder.iterdir()):
        if path.name in _LEFT_OUT:
            continue
        own, real = name / path.name, path
        if path.is_symlink():
            real = Path(os.path.realpath(path))
            if home := next(filter(real.is_relative_to, copied), None):
                yield TreeEntry(
                    own, real, os.path.relpath(copied[home] / real.relative_to(home), name)
                )
                continue
            if real.is_dir() and not any(each.is_relative_to(real) for each in copied):
                copied[real] = own
            elif real.is_dir():
                continue  # It leads to a folder around the tree.
        if real.is_file():
            yield TreeEntry(own, real)
        elif real.is_dir() and not holds_output(real):
            yield TreeEntry(own, real)
            yield from _walk(real, own, copied)


def holds_output(folder: Path) -> bool:
    def has(names: Iterable[str]) -> bool:
        return any((folder / name).exists() for name in names)

    return folder == cache_dir() or (has(_OF_OUTPUT_FOLDERS) and not has(_OF_PROJECTS))


def _unreadable(error: OSError) -> UsageError:
    return UsageError(
        f"Cannot copy {error.filename} for the build: {error.strerror}. Make it readable, or "
        "move it out of the suite's source."
    )
