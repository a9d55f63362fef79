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
from compiler_opt.building.commands.repeating import RUN_AGAIN, run
from compiler_opt.errors import OptbenchError
from compiler_opt.results.profiles_format import MERGED_FILE, Function, plain_name

_EXPORTED = ".llvm."  # In the new name that ThinLTO gives a static function.


class FunctionCommands(NamedTuple):
    compile: RecordedCommand | None  # Under LTO a back end, or None if the linker made the code.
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
    compiles = _defining(recorded_compiles(build), function)
    found: dict[Path, FunctionCommands] = {}
    for input, compile in itertools.product([*link.kept_code, *link.inputs], compiles):
        if _brings(link, input, compile.output):
            found.setdefault(compile.output, FunctionCommands(compile, input, link))
    # Full LTO has all namesakes in one object, and ThinLTO tells apart those that it exports.
    is_alone = function.origin.file == MERGED_FILE or _EXPORTED in function.symbol
    place = 0 if is_alone else max(function.origin.number - 1, 0)
    return list(found.values())[place] if place < len(found) else FunctionCommands(None, "", link)


def input_with(link: RecordedCommand, member: Path) -> str | None:
    """The first of the link's inputs that is this object, or an archive with it."""
    inputs = [*link.kept_code, *link.inputs]
    return next((input for input in inputs if _brings(link, input, member)), None)


def compile_before(
    build: Path, link: RecordedCommand, function: Function, nm: Path
) -> FunctionCommands | None:
    """The compile that gave a link under LTO the function's bitcode, unless that was prebuilt."""
    name, found = plain_name(function.symbol), []
    for compile in recorded_compiles(build):
        content = compile.output.read_bytes()
        if content.startswith(b"BC") and os.fsencode(name) in content:
            names = run(compile, [nm, "--defined-only", "--just-symbol-name", compile.output])
            if name in map(plain_name, names.splitlines()) and (
                input := input_with(link, compile.output)
            ):
                found.append(FunctionCommands(compile, input, link))
    # The linker takes the first copy of an inline function. A static one names its file.
    found.sort(key=lambda each: link.inputs.index(each.input))
    files = {function.origin.file, Path(function.source).name}
    own = [each for each in found if each.compile and Path(each.compile.source).name in files]
    return next(iter(own or found), None)


def _brings(link: RecordedCommand, input: str, member: Path) -> bool:
    if input == str(member):
        return True
    return input in link.inputs and _holds(link.directory / input, member)


def _defining(compiles: list[RecordedCommand], function: Function) -> list[RecordedCommand]:
    name, source = plain_name(function.symbol), function.origin.file
    alike, hidden = [], []
    for compile in compiles:
        symbols = {(symbol, own) for symbol, _, own in _core.ElfFile(compile.output).functions()}
        if any(plain_name(symbol) == name and own == source for symbol, own in symbols):
            alike.append(compile)
        if (function.symbol, "") in symbols:  # lld makes a hidden function local to its file.
            hidden.append(compile)
    return hidden if _EXPORTED in function.symbol and hidden else alike or hidden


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
