"""Tells apart the functions of a module that share a name, by its ELF symbol table."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from compiler_opt import _core
from compiler_opt.support.files import data_hash

# ThinLTO adds .llvm.HASH, -funique-internal-linkage-names .__uniq.HASH, and full LTO a number.
_RENAMING = re.compile(r"(?<=.)\.(?:llvm\.|__uniq\.)?\d+(?=\.|$)")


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
    for name, address, file in _core.ElfFile(module).functions():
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
