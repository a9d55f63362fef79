"""What the rewriter noted of each function. cpp/binary/table_format.h has the format."""

import struct
from pathlib import Path
from typing import NamedTuple

from compiler_opt import _core
from compiler_opt.support.files import decode_output

STATIC_COUNTERS = ("static_spills", "static_reloads", "static_copies")
MARKED_COUNTERS = ("spills", "reloads")  # Only clang says which instructions those are.

_SECTION = b".optbench_functions"
_UNMARKED_SECTION = b".optbench_unmarked"
_HEADER = struct.Struct("<Q3i")


class Noted(NamedTuple):
    source: str
    static: dict[str, int]  # It lacks the counts that the compiler does not mark.


def marks_spills(module: Path) -> bool:
    file = _core.ElfFile(module)
    return all(each[0] != _UNMARKED_SECTION for each in file.sections())


def noted_functions(module: Path) -> dict[int, Noted]:
    """Gives the rewriter's notes by each function's address. An older module has none."""
    file = _core.ElfFile(module)
    records = next((bytes(each[-1]) for each in file.sections() if each[0] == _SECTION), b"")
    noted, start = {}, 0
    while start < len(records):
        address, *counts = _HEADER.unpack_from(records, start)
        end = records.index(b"\0", start + _HEADER.size)
        source = decode_output(records[start + _HEADER.size : end])
        static = {name: n for name, n in zip(STATIC_COUNTERS, counts, strict=True) if n >= 0}
        noted[address], start = Noted(source, static), end + 1
    return noted
