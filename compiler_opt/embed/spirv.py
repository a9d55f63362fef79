"""A SPIR-V module's words, from a file in either byte order."""

import struct

_MAGIC = 0x07230203
_HEADER_BYTES = 20
_BYTE_ORDERS = {struct.pack(f"{order}I", _MAGIC): order for order in "<>"}


def has_suffix(name: str) -> bool:
    return name.lower().endswith(".spv")


def problem(content: bytes) -> str | None:
    """Says why the content is not a SPIR-V module, or gives None if it is one."""
    if len(content) % 4:
        return f"its length of {len(content)} bytes is not a multiple of 4"
    if len(content) < _HEADER_BYTES:
        return f"its length of {len(content)} bytes is less than the header's {_HEADER_BYTES}"
    if content[:4] not in _BYTE_ORDERS:
        return (
            f"it starts with the bytes {content[:4].hex(' ')}, not the magic number {_MAGIC:#010x}"
        )
    return None


def words(content: bytes) -> tuple[int, ...]:
    return struct.unpack(f"{_BYTE_ORDERS[content[:4]]}{len(content) // 4}I", content)
