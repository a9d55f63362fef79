"""Asks LLVM's tools about a module: its instructions, and their source lines."""

import dataclasses
import functools
import json
import re
import shutil
from pathlib import Path
from typing import Any

from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.results import stamp
from compiler_opt.results.profiles_reader import Module
from compiler_opt.support import process
from compiler_opt.support.files import file_hash
from compiler_opt.toolchain.clang import installed_clangs

_WINDOW = 1 << 15  # Starting objdump costs more than this many bytes do, and neighbours share it.
_ADDRESSES_A_CALL = 4096
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+): *\t(.*)$", re.MULTILINE)
_DEBUG_SECTION = re.compile(r"^ *\d+ \.(z?debug_line|gnu_debuglink) ", re.MULTILINE)
_SYSTEM_HEADER = re.compile(r"^/usr/include/|/include/c\+\+/|/lib/clang/")


@dataclasses.dataclass(frozen=True)
class Disassembly:
    addresses: list[int]
    texts: list[str]
    has_lines: bool


def locate(module: Module) -> Path:
    """The very file that ran. Another build's instructions would not fit the counts."""
    present = [path for path in (module.moved_path, module.path) if path.is_file()]
    for path in present:
        if _hash(path, stamp(path)) == module.sha256:
            return path
    raise OptbenchError(
        f"{module.path} {'has been rebuilt' if present else 'is gone'} since the run. "
        "Run the experiment again to see its instructions."
    )


def disassemble(path: Path, start: int, end: int, compiler: Path | None) -> Disassembly:
    """At least this range, which must start at a symbol."""
    window = start - start % _WINDOW, end + -end % _WINDOW
    return _disassemble(_tool("llvm-objdump", compiler), path, stamp(path), *window)


def source_lines(
    path: Path, addresses: list[int], compiler: Path | None
) -> dict[int, dict[str, Any]]:
    """The `file`, `line` and `text` of each address that has them."""
    known = _known_places(path, stamp(path))
    wanted = [hex(address) for address in addresses if address not in known]
    flags = [f"--obj={path}", "--output-style=JSON", "--inlines", "--functions=none"]
    for at in range(0, len(wanted), _ADDRESSES_A_CALL):
        some = wanted[at : at + _ADDRESSES_A_CALL]
        for answer in json.loads(_run(_tool("llvm-symbolizer", compiler), *flags, *some)):
            known[int(answer["Address"], 16)] = _place(answer.get("Symbol", []))
    places = {address: place for address in addresses if (place := known.get(address))}
    texts = {file: _lines_as_built(Path(file), path) for file in {f for f, _ in places.values()}}
    return {
        address: {"file": file, "line": line, "text": _text(texts[file], line)}
        for address, (file, line) in places.items()
    }


def _place(frames: list[dict[str, Any]]) -> tuple[str, int] | None:
    """Inlined code has a stack of lines. The innermost in the user's own files says the most."""
    places = [(frame["FileName"], frame["Line"]) for frame in frames if frame["Line"]]
    own = [place for place in places if not _SYSTEM_HEADER.search(place[0])]
    return next(iter(own or places[-1:]), None)


def _lines_as_built(file: Path, module: Path) -> list[bytes]:
    """Nothing, if it was edited since: a line may now hold something else."""
    try:
        unedited = file.is_file() and file.stat().st_mtime_ns <= module.stat().st_mtime_ns
        return file.read_bytes().splitlines() if unedited else []
    except OSError:
        return []


def _text(lines: list[bytes], number: int) -> str | None:
    return (
        lines[number - 1].decode("utf-8-sig", "replace").strip() if number <= len(lines) else None
    )


@functools.lru_cache(maxsize=16)
def _known_places(path: Path, version: object) -> dict[int, tuple[str, int] | None]:
    return {}


@functools.lru_cache(maxsize=1024)
def _hash(path: Path, version: object) -> str:
    return file_hash(path)


@functools.lru_cache(maxsize=64)
def _disassemble(objdump: Path, path: Path, version: object, start: int, end: int) -> Disassembly:
    flags = ["--section-headers", "--disassemble", "--no-show-raw-insn"]
    text = _run(objdump, *flags, f"--start-address={start}", f"--stop-address={end}", str(path))
    found = _INSTRUCTION.findall(text)
    return Disassembly(
        [int(address, 16) for address, _ in found],
        [instruction for _, instruction in found],
        bool(_DEBUG_SECTION.search(text)),
    )


def _run(tool: Path, *arguments: str) -> str:
    # The tools would otherwise ask servers for debug information, and take flags from the user.
    quiet = {"DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""}
    output = process.capture([tool, *arguments], env=quiet, timeout=600, drop_stderr=True)
    if not output.ok:
        raise OptbenchError(f"{tool} failed: {output.failure}.")
    return output.text


@functools.cache
def _tool(name: str, compiler: Path | None) -> Path:
    """The variant's own knows all the instructions that it emits. Failing that, the newest."""
    if compiler and (own := shutil.which(compiler.with_name(name))):
        return Path(own)
    for candidate in [*(str(clang.cc.with_name(name)) for clang in installed_clangs()), name]:
        if found := shutil.which(candidate):
            return Path(found)
    raise OptbenchError(f"There is no {name}. Install it: sudo apt-get install llvm")
