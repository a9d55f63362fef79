"""Refuses a program with code that was not built as the variant."""

import collections
import os
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.suites.wrapper import RECORDS
from compiler_opt.support import console, process
from compiler_opt.support.build_dirs import MARKER

NO_RUST = "Rust is not supported: optbench builds C and C++."

Notes = dict[str, list[str]]  # By kind, as in cpp/launcher/origins.h.


def refuse_cargo(source: Path) -> None:
    """Refuses a Rust project. It is called for a folder with no build that we know."""
    if (source / "Cargo.toml").exists():
        raise UsageError(f"{source} is a cargo project. {NO_RUST}")


def record_of(directory: Path, path: Path) -> Path:
    answer = process.capture([process.native_file("optbench-launcher"), "--content-name", path])
    return directory / RECORDS / answer.text


def notes_of(directory: Path, path: Path) -> Notes | None:
    """Reads the launcher's notes on a linked file, or gives None if it did not link that."""
    if not (record := record_of(directory, path)).is_file():
        return None
    notes: Notes = collections.defaultdict(list)
    for note in os.fsdecode(record.read_bytes()).split("\0")[:-1]:
        kind, _, text = note.partition(" ")
        notes[kind].append(text)
    return notes


def built_past(what: str, way_out: str) -> UsageError:
    return UsageError(
        f"{what} was built past optbench's launcher, without the variant's compiler and flags. "
        + way_out
    )


def check(directory: Path, name: str, notes: Notes, way_out: str) -> None:
    if notes["rust"]:
        raise UsageError(f"{name} has Rust code, from {min(notes['rust'])}. {NO_RUST}")
    if notes["past"]:
        raise built_past(f"{console.some_of(notes['past'], 5)}, in {name},", way_out)
    if notes["failed"]:
        said = notes["failed"][0].partition("PLEASE submit")[0][-2000:].rstrip()
        if "for unoptimized regalloc" in said:
            said += "\nThe project compiles without -O. Add -O2 to every variant's flags."
        raise OptbenchError(
            f"{name} can be built with the bare compiler, but not as this variant:\n{said}\n"
            f"The build's commands are in {directory / MARKER / 'build.log'}"
        )
