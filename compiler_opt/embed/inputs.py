"""Finds and reads the files of a folder."""

import dataclasses
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from compiler_opt.errors import UsageError

# Both leave room below what compilers take: 2 GB of source, and a million constexpr steps.
LIMIT_MB = 128
LIMIT_ENTRIES = 20_000

# What these hold differs between two checkouts of the same files.
_VERSION_CONTROL = (".git", ".hg", ".svn")


@dataclasses.dataclass(frozen=True)
class Tree:
    root: Path
    folders: list[Path]
    files: list[Path]

    def read(self) -> dict[str, bytes]:
        """Each file's content, by its path relative to the root."""
        try:
            return {str(path.relative_to(self.root)): path.read_bytes() for path in self.files}
        except OSError as error:
            raise _unreadable(error) from None


def scan(root: Path, wanted: Callable[[Path], bool]) -> Tree:
    """Lists a folder's files, following symbolic links.

    It reads no file, so too large a folder is refused at once.
    """
    tree = Tree(root, [], [])
    size = 0
    try:
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder. Name the folder that holds the inputs.")
        for path, status in _walk(root, wanted):
            if stat.S_ISDIR(status.st_mode):
                tree.folders.append(path)
            elif stat.S_ISREG(status.st_mode):
                tree.files.append(path)
                size += status.st_size
            else:
                raise UsageError(f"{path} is a pipe, socket or device. Move it out of {root}.")
            if size > LIMIT_MB << 20:
                raise _too_large(root, f"{LIMIT_MB} MB")
            if len(tree.files) + len(tree.folders) - 1 > LIMIT_ENTRIES:
                raise _too_large(root, f"{LIMIT_ENTRIES:,} files and folders")
    except OSError as error:
        raise _unreadable(error) from None
    return tree


def _walk(root: Path, wanted: Callable[[Path], bool]) -> Iterator[tuple[Path, os.stat_result]]:
    pending: list[tuple[Path, tuple[os.stat_result, ...]]] = [(root, ())]
    while pending:
        folder, ancestors = pending.pop()
        status = folder.stat()
        if any(os.path.samestat(status, ancestor) for ancestor in ancestors):
            raise UsageError(f"{folder} leads back to a folder that holds it. Remove the link.")
        yield folder, status
        for path in sorted(folder.iterdir()):
            if path.name in _VERSION_CONTROL:
                continue
            if path.is_dir():
                pending.append((path, (*ancestors, status)))
            elif wanted(path):
                if path.is_symlink() and not path.exists():
                    raise UsageError(f"The link {path} leads nowhere. Mend or remove it.")
                yield path, path.stat()


def _too_large(root: Path, limit: str) -> UsageError:
    return UsageError(f"{root} holds more than the limit of {limit}. Name a smaller folder.")


def _unreadable(error: OSError) -> UsageError:
    return UsageError(f"Cannot read {error.filename}: {error.strerror}.")
