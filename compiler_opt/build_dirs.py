"""Which folders we may build in and delete: our own, and plain build directories."""

import os
import re
import shutil
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError

MARKER = ".optbench"

_BUILD_FILES = ("CMakeCache.txt", "args.gn")
_SOURCE_FILES = ("CMakeLists.txt", "BUILD.gn", ".gn", ".git", ".hg", ".svn")


def check_build_dir(path: Path) -> None:
    """Refuses a folder that claim() or remove_build_dir() would refuse, and changes nothing."""
    try:
        problem = _problem(path)
    except OSError as error:
        problem = f"it cannot be read ({error.strerror})"
    if problem:
        raise UsageError(
            f"Cannot use {path} as a build directory: {problem}. Name a new or empty folder."
        )


def claim(path: Path) -> None:
    """Creates the folder and marks it as ours. The marker is a folder for our own files."""
    check_build_dir(path)
    try:
        (path / MARKER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot create the build directory {path}: {error.strerror}. Name another folder."
        ) from None


def remove_build_dir(path: Path) -> None:
    """Deletes a build directory, if there is one. Through a symbolic link, it is emptied."""
    check_build_dir(path)
    if not path.exists():
        return
    try:
        # The marker goes last, so that an interrupted removal can be repeated.
        (path / MARKER).mkdir(exist_ok=True)
        for entry in sorted(path.iterdir(), key=lambda entry: entry.name == MARKER):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        if not path.is_symlink():
            path.rmdir()
    except OSError as error:
        raise OptbenchError(f"Cannot delete the build directory {path}: {error}") from None


def cmake_cache(build: Path) -> dict[str, str]:
    """The entries of a build's CMakeCache.txt; none if it was never configured."""
    cache = build / "CMakeCache.txt"
    text = cache.read_text(errors="replace") if cache.is_file() else ""
    return dict(re.findall(r"^([\w.+-]+):\w+=(.*)$", text, re.MULTILINE))


def _problem(path: Path) -> str | None:
    if not os.path.lexists(path):
        return None
    if not path.is_dir():
        return "it is not a folder"
    names = {entry.name for entry in path.iterdir()}
    if not names:
        return None
    if found := [name for name in _SOURCE_FILES if name in names]:
        return f"it holds {found[0]}, so it is a source tree"
    real = path.resolve()
    if Path.home().resolve().is_relative_to(real):
        return "it holds your home folder"
    # `cmake -S src -B .` leaves a cache in a folder that has the sources below it.
    if home := cmake_cache(path).get("CMAKE_HOME_DIRECTORY"):
        source = Path(home).resolve()
        if source.is_relative_to(real) and not source.is_relative_to(real / MARKER):
            return f"it holds the source tree {source}"
    if not (path / MARKER).is_dir() and names.isdisjoint(_BUILD_FILES):
        return "it is not empty, optbench did not make it, and it has no CMakeCache.txt or args.gn"
    return None
