"""Asks LLVM's tools about a module: its instructions, and their source lines."""

import functools
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from compiler_opt.cache import store
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError
from compiler_opt.results.profiles_format import Module
from compiler_opt.support import process
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import data_hash, read_leniently
from compiler_opt.toolchain.installed import installed_clangs

_WINDOW = 1 << 15  # Starting objdump costs more than this many bytes do, and neighbours share it.
_ADDRESSES_A_CALL = 4096
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+): *\t(.*)$", re.MULTILINE)
_DEBUG_SECTION = re.compile(r"^ *\d+ \.(z?debug_line|gnu_debuglink) ", re.MULTILINE)
_SYSTEM_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib/clang/")


class Binary(NamedTuple):
    path: Path
    sha256: str  # It keeps a rebuilt file from getting cached answers.
    compiler: str | None  # The compiler that built it.


class Frame(NamedTuple):
    symbol: str
    file: str
    line: int  # 0 if the code belongs to no one line.
    first_line: int  # Of the function.


class Disassembly(NamedTuple):
    addresses: list[int]
    texts: list[str]
    has_lines: bool


def locate(module: Module, compiler: str | None) -> Binary:
    """Finds the very file that ran. Another build's instructions would not fit the counts."""
    present = [path for path in (module.moved_path, module.path) if path.is_file()]
    for path in present:
        if remembered_hash(path) == module.sha256:
            return Binary(path, module.sha256, compiler)
    raise OptbenchError(
        f"{module.path} {'has been rebuilt' if present else 'is gone'} since the run. "
        "Run the experiment again to see its instructions."
    )


def disassemble(binary: Binary, start: int, end: int) -> Disassembly:
    """Disassembles at least this range, which must start at a symbol."""
    return _disassemble(binary, start - start % _WINDOW, end + -end % _WINDOW)


def source_lines(binary: Binary, addresses: list[int]) -> dict[int, dict[str, Any]]:
    """The `file`, `line` and `text` of each address that has them."""
    lines_of = functools.cache(lambda file: lines_as_built(Path(file), binary.path))
    found = {}
    for address, stack in frames(binary, tuple(addresses)).items():
        if with_lines := [frame for frame in stack if frame.line]:
            _, file, line, _ = telling(with_lines)
            found[address] = {"file": file, "line": line, "text": lines_of(file).get(line)}
    return found


@functools.lru_cache(maxsize=256)
def frames(binary: Binary, addresses: tuple[int, ...]) -> dict[int, list[Frame]]:
    """Gives each address its place in the source, and then those where that was inlined."""
    flags = [f"--obj={binary.path}", "--output-style=JSON", "--inlines", "--no-demangle"]
    found = {}
    # The launcher has debug information name the build's own files from its folder.
    build = next((each for each in binary.path.parents if (each / MARKER).is_dir()), Path())

    def frame(symbol: dict[str, Any]) -> Frame:
        file = symbol["FileName"] and os.path.normpath(build / symbol["FileName"])
        return Frame(symbol["FunctionName"], file, symbol["Line"], symbol["StartLine"])

    for at in range(0, len(addresses), _ADDRESSES_A_CALL):
        some = map(hex, addresses[at : at + _ADDRESSES_A_CALL])
        for answer in json.loads(_run("llvm-symbolizer", binary, *flags, *some)):
            found[int(answer["Address"], 16)] = list(map(frame, answer.get("Symbol", [])))
    return found


def telling(stack: list[Frame]) -> Frame:
    """The innermost frame in the user's files says the most."""
    return next((frame for frame in stack if not _SYSTEM_HEADER.search(frame.file)), stack[-1])


def lines_as_built(file: Path, module: Path) -> dict[int, str]:
    """Gives a source's lines by number, or none if it was edited after the module was built."""
    try:
        unedited = file.is_file() and file.stat().st_mtime_ns <= module.stat().st_mtime_ns
        lines = read_leniently(file).split("\n") if unedited else []
    except OSError:
        return {}
    return dict(enumerate(map(str.strip, lines), 1))


@functools.lru_cache(maxsize=64)
def _disassemble(binary: Binary, start: int, end: int) -> Disassembly:
    flags = ["--section-headers", "--disassemble", "--no-show-raw-insn", str(binary.path)]
    flags += [f"--start-address={start}", f"--stop-address={end}"]
    # Every run's page lists the baseline again.
    key = data_hash([_tool("llvm-objdump", binary.compiler), binary.sha256, start, end])
    if not (text := os.fsdecode(store.read("listings", key))):
        text = _run("llvm-objdump", binary, *flags)
        store.write("listings", key, os.fsencode(text))
    found = _INSTRUCTION.findall(text)
    return Disassembly(
        [int(address, 16) for address, _ in found],
        [instruction for _, instruction in found],
        bool(_DEBUG_SECTION.search(text)),
    )


def _run(name: str, binary: Binary, *arguments: str) -> str:
    tool = _tool(name, binary.compiler)
    # The tools would otherwise ask servers for debug information, and take flags from the user.
    quiet = {"DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""}
    output = process.capture([tool, *arguments], env=quiet, timeout=600, drop_stderr=True)
    if not output.ok:
        raise OptbenchError(f"{tool} failed: {output.failure}.")
    return output.text


@functools.cache
def _tool(name: str, compiler: str | None) -> str:
    """Finds the variant's own tool, which knows all its instructions, or else the newest."""
    if compiler and (own := shutil.which(Path(compiler).with_name(name))):
        return own
    for candidate in [*(str(clang.cc.with_name(name)) for clang in installed_clangs()), name]:
        if found := shutil.which(candidate):
            return found
    raise OptbenchError(f"There is no {name}. Install it: sudo apt-get install llvm")
