"""Which folders we may build in and delete: our own, and plain build directories."""

import contextlib
import fcntl
import os
import random
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support.files import make_private_folder, read_leniently
from compiler_opt.support.stand_ins import put_back

MARKER = ".optbench"
WRAPPER = ".wrapper"  # In a build: the folder of suites/wrapper.py.
CHECKOUT = ".source"  # In a build: the folder of suites/checkouts.py, which the launcher knows.

_BUILD_FILES = ("CMakeCache.txt", "args.gn")
_SOURCE_FILES = ("CMakeLists.txt", "BUILD.gn", ".gn", ".git", ".hg", ".svn")


def alias(variant: str) -> str:
    """Gives the name of a variant's build folders.

    A program can see its own path. In every alias it finds the same letters, in some order.
    """
    order = random.Random(variant)  # Python promises that random() keeps its sequence.
    return "".join(sorted("ghjkmnpqrvwz", key=lambda _: order.random()))


def link(name: Path, directory: Path) -> None:
    """Gives a build directory a second name beside it, which may have been a build's own."""
    if name.is_symlink():
        name.unlink()
    elif name.exists():
        with reserved(name):
            empty_build_dir(name)
            shutil.rmtree(name)
    name.symlink_to(directory.name)


def check_build_dir(path: Path) -> None:
    """Refuses a folder that claim() would refuse, and changes nothing."""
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
        # It will hold a copy of the project. Who may read a build made by hand is its maker's say.
        if not any((path / name).exists() for name in _BUILD_FILES):
            make_private_folder(path)
        make_private_folder(path / MARKER)
    except OSError as error:
        raise UsageError(
            f"Cannot create the build directory {path}: {error.strerror}. Name another folder."
        ) from None
    put_back(path / MARKER)


@contextlib.contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Claims the folder, and keeps other runs out of it meanwhile."""
    claim(path)
    with locked(path, shared=False):
        yield


@contextlib.contextmanager
def locked(path: Path, *, shared: bool) -> Iterator[None]:
    """Locks a folder against other runs. Runs that only measure it can share the lock."""
    folder = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another optbench is using {path}. Wait for it, or name another folder."
            ) from None
        put_back(path / MARKER)
        yield
    finally:
        os.close(folder)


def empty_build_dir(path: Path) -> None:
    """Deletes all that a build directory holds, and leaves it claimed."""
    claim(path)
    try:
        # The marker itself stays, so that an interrupted removal can be repeated.
        for entry in [*(path / MARKER).iterdir(), *path.iterdir()]:
            if entry == path / MARKER:
                continue
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    except OSError as error:
        raise OptbenchError(f"Cannot empty the build directory {path}: {error}") from None


def forget_configuration(build: Path) -> None:
    """Deletes CMake's cache, since it would keep a removed option.

    Objects stay, and are reused if their command does.
    """
    (build / "CMakeCache.txt").unlink(missing_ok=True)
    for compiler_checks in build.glob("CMakeFiles/[0-9]*.[0-9]*.[0-9]*"):
        shutil.rmtree(compiler_checks)


def clean_inside(build: Path, dry_run: str) -> None:
    """Does what a dry run of Ninja's cleaning lists, which may include files in the source."""
    for name in re.findall(r"^Remove (.+)$", dry_run, re.MULTILINE):
        path = build / name
        if path.parent.resolve().is_relative_to(build.resolve()) and path.is_file():
            path.unlink()


def cmake_cache(build: Path) -> dict[str, str]:
    """Reads the entries of a build's CMakeCache.txt. There are none if it was never configured."""
    cache = build / "CMakeCache.txt"
    text = read_leniently(cache) if cache.is_file() else ""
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
        is_ours = any(source.is_relative_to(real / name) for name in (MARKER, CHECKOUT))
        if source.is_relative_to(real) and not is_ours:
            return f"it holds the source tree {source}"
    if not (path / MARKER).is_dir() and names.isdisjoint(_BUILD_FILES):
        return "it is not empty, optbench did not make it, and it has no CMakeCache.txt or args.gn"
    return None
