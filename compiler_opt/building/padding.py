"""An object of zeros, which moves the code and data of a link in which it goes first."""

import random
import struct
from collections.abc import Sequence
from pathlib import Path

PAGE = 4096
LEADER = b"optbench_padding"  # The symbol of each section that must come first.
_ALLOCATED, _WRITABLE, _EXECUTABLE, _RETAINED = 2, 1, 4, 1 << 21


def padding(module: Path, chance: random.Random, shift: int, first: str, gaps: int) -> bytes:
    """`first` names the section that goes before the code, and `gaps` more go among that."""
    code, data = _ALLOCATED | _EXECUTABLE, _ALLOCATED | _WRITABLE
    leading = {first: code, ".rodata.0": _ALLOCATED, ".data.0": data, ".bss.0": data}
    sections = [(name, flags, chance.randrange(PAGE) + shift) for name, flags in leading.items()]
    sections += [(".text.gap", code, chance.randrange(128)) for _ in range(gaps)]
    with module.open("rb") as file:
        return _object(file.read(20)[18:], [*sections, (".note.GNU-stack", 0, 0)])


def _object(machine: bytes, sections: Sequence[tuple[str, int, int]]) -> bytes:
    """A relocatable ELF file with sections of these names, flags and sizes, all zeros."""
    header = struct.Struct("<16sH2sI16xQ4xH4xHHH")
    entry, symbol = struct.Struct("<IIQ8xQQIIQQ"), struct.Struct("<I2xH16x")
    names, table, symbols = b"\0" + LEADER + b"\0", bytes(entry.size), bytes(symbol.size)
    at = header.size
    for number, (name, flags, size) in enumerate(sections, 1):
        kind = 8 if name.startswith(".bss") else 1  # SHT_NOBITS, SHT_PROGBITS
        table += entry.pack(len(names), kind, flags and flags | _RETAINED, at, size, 0, 0, 1, 0)
        at += size
        names += name.encode() + b"\0"
        symbols += symbol.pack(1, number) * name.endswith(".0")
    at += -at % 8
    names += bytes(-len(names) % 8)
    last, local = len(sections) + 2, len(symbols) // symbol.size
    table += entry.pack(0, 2, 0, at, len(symbols), last, local, 8, symbol.size)  # SHT_SYMTAB
    table += entry.pack(0, 3, 0, at + len(symbols), len(names), 0, 0, 1, 0)  # SHT_STRTAB
    start = at + len(symbols) + len(names)
    fields = b"\x7fELF\2\1\1\3", 1, machine, 1, start, header.size, entry.size, last + 1, last
    return header.pack(*fields).ljust(at, b"\0") + symbols + names + table
