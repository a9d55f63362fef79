"""Tells apart the functions of a module that share a name, by its ELF symbol table."""

import dataclasses
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

# ThinLTO adds .llvm.HASH, -funique-internal-linkage-names .__uniq.HASH, and full LTO a number.
_RENAMING = re.compile(r"(?<=.)\.(?:llvm\.|__uniq\.)?\d+(?=\.|$)")

_SECTION = struct.Struct("<4xI16xQQI20x")  # Elf64_Shdr: type, offset, size, link.
_SYMBOL = struct.Struct("<IBxHQ8x")  # Elf64_Sym: name, info, section, address.
_SHT_SYMTAB, _STT_FUNC, _STT_FILE, _STB_LOCAL = 2, 2, 4, 0


@dataclasses.dataclass(frozen=True)
class Namesakes:
    """The functions that have one name, in link order, which variants share."""

    addresses: list[int]
    files: list[str]  # The source file's name; empty for a global function.


def plain_name(symbol: str) -> str:
    """Without the suffixes that differ from build to build."""
    return _RENAMING.sub("", symbol) if "." in symbol else symbol


def read_namesakes(module: Path) -> dict[str, Namesakes]:
    """By plain name."""
    found: dict[str, Namesakes] = {}
    for name, address, file in _functions(module):
        namesakes = found.setdefault(plain_name(name), Namesakes([], []))
        # ThinLTO leaves the old name as an alias of the new one.
        if address not in namesakes.addresses[-1:]:
            namesakes.addresses.append(address)
            namesakes.files.append(file)
    return found


def _functions(module: Path) -> Iterator[tuple[str, int, str]]:
    with module.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as elf:
        start, count = struct.unpack_from("<Q12xH", elf, 0x28)  # e_shoff, e_shnum.
        sections = list(_SECTION.iter_unpack(elf[start : start + count * _SECTION.size]))
        for kind, offset, size, link in sections:
            if kind != _SHT_SYMTAB:
                continue
            names, source = sections[link][1], ""
            for name_at, info, section, address in _SYMBOL.iter_unpack(elf[offset : offset + size]):
                if info & 15 not in (_STT_FUNC, _STT_FILE) or not section:
                    continue
                at = names + name_at
                name = elf[at : elf.find(b"\0", at)].decode(errors="replace")
                if info & 15 == _STT_FILE:
                    source = name
                else:
                    yield name, address, source if info >> 4 == _STB_LOCAL else ""
