"""Finds the name by which an instruction calls into another module.

That is the name in the source. What runs for `memset` has another, or in a stripped library none.
"""

import functools
import re
import struct
from pathlib import Path

import numpy as np

from compiler_opt import _core

_X86_64, _EXECUTABLE = 62, 4
_SLOT_TYPES = (6, 7)  # R_X86_64_GLOB_DAT and R_X86_64_JUMP_SLOT.
_SYMBOL_SIZE = 24
_RELOCATION = np.dtype([("slot", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
# Each ends in a distance. A stub may start with endbr64, with mold's `mov $N, %r11d`, and with bnd.
_DIRECT = re.compile(rb"(?:\xe8|\xe9|\x0f[\x80-\x8f])(....)", re.DOTALL)
_THROUGH_SLOT = re.compile(
    rb"(?:\xf3\x0f\x1e\xfa)?(?:A\xbb....)?\xf2?\xff[\x15\x25](....)", re.DOTALL
)


class Imports:
    """It finds none in a file that is missing or for another CPU."""

    def __init__(self, path: Path) -> None:
        self._file = _core.ElfFile(path)
        sections = self._file.sections() if self._file.header()[1] == _X86_64 else []
        self._code = [(at, code) for _, flags, at, _, code in sections if flags & _EXECUTABLE]
        contents = {name: content for name, *_, content in sections}
        self._symbols = contents.get(b".dynsym", b"")
        self._names = bytes(contents.get(b".dynstr", b""))
        self._slots: dict[int, int] = {}
        for name in (b".rela.dyn", b".rela.plt"):
            table = contents.get(name, b"")
            rows = np.frombuffer(table, _RELOCATION, len(table) // _RELOCATION.itemsize)
            rows = rows[np.isin(rows["type"], _SLOT_TYPES)]
            self._slots.update(zip(rows["slot"].tolist(), rows["symbol"].tolist(), strict=True))

    def called_at(self, address: int) -> str:
        """Gives nothing for a call through a pointer, or within the module."""
        slot = self._target(_THROUGH_SLOT, self._target(_DIRECT, address) or address)
        offset = self._slots.get(slot, 0) * _SYMBOL_SIZE
        if not 0 < offset <= len(self._symbols) - _SYMBOL_SIZE:
            return ""
        (start,) = struct.unpack_from("<I", self._symbols, offset)
        return self._names[start : self._names.find(b"\0", start)].decode(errors="replace")

    def _target(self, shape: re.Pattern[bytes], address: int) -> int:
        for start, code in self._code:
            if 0 <= address - start < len(code) and (found := shape.match(code, address - start)):
                return start + found.end() + int.from_bytes(found[1], "little", signed=True)
        return 0


@functools.lru_cache(maxsize=16)
def imports_of(path: Path, sha256: str) -> Imports:
    return Imports(path)
