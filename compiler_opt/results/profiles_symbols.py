"""Tells apart the functions of a module that share a name, by its ELF symbol table."""

import mmap
import re
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from compiler_opt.support.files import data_hash

# ThinLTO adds .llvm.HASH, -funique-internal-linkage-names .__uniq.HASH, and full LTO a number.
_RENAMING = re.compile(r"(?<=.)\.(?:llvm\.|__uniq\.)?\d+(?=\.|$)")

_SECTION = struct.Struct("<4xI16xQQI20x")  # Elf64_Shdr: type, offset, size, link.
_SYMBOL = struct.Struct("<IBxHQ8x")  # Elf64_Sym: name, info, section, address.
_SHT_SYMTAB, _STT_FUNC, _STT_FILE, _STB_LOCAL = 2, 2, 4, 0


class Origin(NamedTuple):
    """Where a function stands among its namesakes. Variants link their files in one order."""

    file: str = ""  # The source file's name; empty for a global function.
    number: int = 0  # From 1, among those whose file is named alike; 0 if there is no other.
    namesakes: str = ""  # A hash of all their files, in order; empty if there is no other.


def plain_name(symbol: str) -> str:
    """Without the suffixes that differ from build to build."""
    return _RENAMING.sub("", symbol) if "." in symbol else symbol


def read_origins(module: Path) -> dict[tuple[str, int], Origin]:
    """By plain name and address."""
    by_name: dict[str, dict[int, str]] = {}
    for name, address, file in _functions(module):
        # ThinLTO may leave the old name as an alias of the new one.
        by_name.setdefault(plain_name(name), {}).setdefault(address, file)
    origins = {}
    for name, files in by_name.items():
        if len(files) == 1:
            origins.update({(name, address): Origin(file) for address, file in files.items()})
            continue
        namesakes = data_hash(list(files.values()))[:16]
        alike, seen = Counter(files.values()), Counter[str]()
        for address, file in files.items():
            seen[file] += 1
            origins[name, address] = Origin(file, seen[file] if alike[file] > 1 else 0, namesakes)
    return origins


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
