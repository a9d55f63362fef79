"""Whether two linked files hold the same program, and in the same order."""

import collections
import itertools
import re
import struct
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.support import process

_ALLOCATED = 2
_LISTS = re.compile(rb"\w+|\.(init|fini|preinit)_array")  # Linker sets have names as in C.


def loaded_bytes(file: Path) -> list[tuple[bytes, int, bytes]]:
    """The loaded sections but for the notes, since a build ID covers the debug information too."""
    elf = _core.ElfFile(file)
    return [
        (name, size, bytes(data))
        for name, flags, _, size, data in elf.sections()
        if flags & _ALLOCATED and not name.startswith(b".note")
    ]


def outline(file: Path) -> tuple[set[str], dict[bytes, list[str]]]:
    """Its functions, and those that each list of constructors or linker set names, in order."""
    elf = _core.ElfFile(file)
    functions = sorted((name, address) for name, address, _ in elf.functions())
    names = {address: name for name, address in functions}
    sections = [each for each in elf.sections() if each[1] & _ALLOCATED]
    relocated = {
        place: target
        for name, _, _, _, data in sections
        if name == b".rela.dyn"
        for place, target in struct.iter_unpack("<Q8xQ", data)
    }
    lists = {}
    for name, _, start, _, data in sections:
        if _LISTS.fullmatch(name):
            words = struct.iter_unpack("<Q", data[: len(data) // 8 * 8])
            pointers = (relocated.get(start + 8 * n, word) for n, (word,) in enumerate(words))
            lists[name] = [names.get(pointer, "") for pointer in pointers]
    return {name for name, _ in functions}, lists


def orders_differ(files: Sequence[Path]) -> bool:
    """Whether the functions that all these files have lie in different orders.

    Inline and merged functions do not count: where they lie follows from the code of others.
    """
    orders = []
    for file in files:
        listing = process.capture(["nm", "--numeric-sort", file], drop_stderr=True).text
        symbols = re.findall(r"(?m)^(\w+) [Tt] (.+)", listing)
        uses = collections.Counter(itertools.chain(*symbols))
        orders.append([name for address, name in symbols if uses[address] == uses[name] == 1])
    common = set.intersection(*map(set, orders))
    return len({tuple(filter(common.__contains__, order)) for order in orders}) > 1
