"""Finds the recorded commands that made a function, and the input that brings an object in."""

import contextlib
import itertools
import mmap
import os
from pathlib import Path
from typing import NamedTuple

from compiler_opt import _core
from compiler_opt.building.commands.record import (
    RecordedCommand,
    recorded_command,
    recorded_compiles,
)
from compiler_opt.building.commands.repeating import RUN_AGAIN
from compiler_opt.errors import OptbenchError
from compiler_opt.results.profiles_format import Function, plain_name


class FunctionCommands(NamedTuple):
    compile: RecordedCommand | None  # None under LTO, where the link generates the code.
    input: str  # The link's name for the object, or for its archive.
    link: RecordedCommand


def commands_behind(build: Path, function: Function) -> FunctionCommands:
    """The commands that made the copy of the function that the linker took."""
    link = recorded_command(build, function.module.path)
    if not link:
        raise OptbenchError(
            f"{function.module.path} was not made by a link alone, or is an earlier optbench's. "
            + RUN_AGAIN
        )
    compiles = [each for each in recorded_compiles(build) if _defines(each.output, function)]
    found: dict[Path, FunctionCommands] = {}
    for input, compile in itertools.product(link.inputs, compiles):
        if _holds(link.directory / input, compile.output):
            found.setdefault(compile.output, FunctionCommands(compile, input, link))
    place = max(function.origin.number - 1, 0)
    return list(found.values())[place] if place < len(found) else FunctionCommands(None, "", link)


def input_with(link: RecordedCommand, member: Path) -> str | None:
    """The first of the link's inputs that is this object, or an archive with it."""
    return next((input for input in link.inputs if _holds(link.directory / input, member)), None)


def _defines(file: Path, function: Function) -> bool:
    name, source = plain_name(function.symbol), function.origin.file
    symbols = _core.ElfFile(file).functions()
    return any(plain_name(symbol) == name and own == source for symbol, _, own in symbols)


def _holds(file: Path, member: Path) -> bool:
    with (
        contextlib.suppress(FileNotFoundError, ValueError),  # It is gone, or empty.
        file.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content,
    ):
        if content[:7] == b"!<thin>":  # It has only the names of its members.
            return content.find(os.fsencode(os.path.relpath(member, file.parent) + "/")) >= 0
        return content.find(member.read_bytes()) >= 0
    return False
