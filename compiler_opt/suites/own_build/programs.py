"""Finds the programs of a project's own build."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.program import Program
from compiler_opt.suites import origins
from compiler_opt.suites.own_build.driver import COPY
from compiler_opt.suites.own_build.tree import READY_MADE
from compiler_opt.support import console, process

_LIBTOOL_SCRIPT = re.compile(rb"temporary wrapper script for (\.libs/.+)")
USE_OUR_COMPILER = (
    "Have the build compile and link with $CC and $CXX. Where a Makefile sets them itself, write "
    'build = ["make", "CC={cc}", "CXX={cxx}"].'
)


def executables(directory: Path) -> list[str]:
    """Lists the executables that the build linked. Of several copies, the topmost is kept."""
    copy, found = directory / COPY, dict[Path, str]()
    for path in sorted(_built_files(directory), key=lambda path: (len(path.parts), path)):
        linked = _behind_libtool(path)
        if _core.inspect_module(linked).dynamic and origins.notes_of(directory, linked) is not None:
            found.setdefault(origins.record_of(directory, linked), str(path.relative_to(copy)))
    return sorted(found.values())


def program(directory: Path, name: str) -> Program:
    """Finds a built program, and has it load the build's own libraries, whatever is installed."""
    copy = directory / COPY
    if not process.is_program(copy / name):
        made = console.some_of(executables(directory), 20)
        hint = f"It made: {made}." if made else why_none(directory)
        raise UsageError(f"The build made no executable {name}. {hint}")
    path = _behind_libtool(copy / name)
    found = Program(str(path.relative_to(copy)), path, (copy / name).parent)
    folders = list(map(Path, _checked_notes(directory, path, name)["library"]))
    if not folders:
        return found
    # Its rpath may lead to another library of the build than the one that it was linked to.
    with contextlib.suppress(UsageError):
        loaded = (each.parent.resolve() for each in found.modules[1:])
        folders[:0] = [each for each in loaded if each.is_relative_to(copy.resolve())]
    # By the directory's own name, which the launcher does not know.
    names = dict.fromkeys(str(copy / os.path.relpath(each, copy.resolve())) for each in folders)
    return dataclasses.replace(found, environment={"LD_LIBRARY_PATH": ":".join(names)})


def why_none(directory: Path) -> str:
    """Says why the launcher linked no executable in a build."""
    if any(map(_is_rust, _built_files(directory))):
        return f"It made a Rust program. {origins.NO_RUST}"
    return f"It linked none with $CC. {USE_OUR_COMPILER}"


def warn_of_other_code(directory: Path, programs: Sequence[Program]) -> None:
    """Warns of the project's own code that no variant changes."""
    copy = directory / COPY
    ready = [
        name
        for each in programs
        for name in _checked_notes(directory, each.path, each.name)["ready"]
    ]
    if ready:
        console.warn(
            f"{console.some_of(sorted(set(ready)), 5)} came with the sources, compiled, so no "
            "variant changes that code. If an earlier build left it, clean the source tree."
        )
    for path in _built_files(directory):
        if path.suffix == ".so" and _core.inspect_module(path).elf:
            notes = origins.notes_of(directory, path)
            if notes is None or notes["past"] or notes["failed"]:
                console.warn(
                    f"{path.relative_to(copy)} was not all built with the variant's compiler and "
                    f"flags, which matters if a program loads it. {USE_OUR_COMPILER}"
                )


def _checked_notes(directory: Path, path: Path, name: str) -> origins.Notes:
    if not _core.inspect_module(path).elf:
        raise UsageError(f"{name} is a script. Name the compiled program as `executable`.")
    notes = origins.notes_of(directory, path)
    if notes is None and path.stat().st_mtime == READY_MADE:
        raise UsageError(f"The build does not make {name}: that came with the sources, compiled.")
    if notes is None and _is_rust(path):
        raise UsageError(f"{name} is a Rust program. {origins.NO_RUST}")
    if notes is None:
        raise origins.built_past(name, USE_OUR_COMPILER)
    origins.check(directory, name, notes, USE_OUR_COMPILER)
    return notes


def _is_rust(path: Path) -> bool:
    return b"/rustc/" in path.read_bytes()  # The folder of its standard library's sources.


def _built_files(directory: Path) -> Iterator[Path]:
    """Yields the files that the build made and that can be run or loaded."""
    for folder, _, names in os.walk(directory / COPY):
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            own = not path.is_symlink() and process.is_program(path)
            if own and path.stat().st_mtime != READY_MADE:
                yield path


def _behind_libtool(path: Path) -> Path:
    """Until a program with shared libraries is installed, libtool puts a script in its place."""
    with path.open("rb") as file:
        start = file.read(512)
    script = start.startswith(b"#!") and _LIBTOOL_SCRIPT.search(start)
    return path.parent / os.fsdecode(script[1]) if script else path
