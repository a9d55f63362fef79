"""Data as C++ source, in the forms that compile fastest."""

from collections.abc import Sequence

_WIDTH = 4  # A byte's longest spelling has this many characters.
_PADDING = b"\0"
_BYTES_A_LINE = 4000
_WORDS_A_LINE = 1000


def _spelling(byte: int) -> bytes:
    if byte in b'"\\?':  # Two question marks could start a trigraph.
        return b"\\%c" % byte
    if byte == ord("\n"):
        return b"\\n"
    # A hexadecimal escape would swallow a digit that follows it.
    return b"%c" % byte if ord(" ") <= byte <= ord("~") else b"\\%03o" % byte


_SPELLINGS = b"".join(_spelling(byte).ljust(_WIDTH, _PADDING) for byte in range(256))
_COLUMNS = [_SPELLINGS[column::_WIDTH] for column in range(_WIDTH)]


def string_literal(data: bytes) -> bytes:
    """Spells bytes in ASCII alone, so that no source encoding or line ending can change them."""
    lines = (data[at : at + _BYTES_A_LINE] for at in range(0, len(data), _BYTES_A_LINE))
    return b'"%s"' % b'"\n"'.join(map(_spelled, lines))


def word_literal(words: Sequence[int]) -> bytes:
    """A string of char32_t, which compiles several times faster than a list of numbers."""
    lines = (words[at : at + _WORDS_A_LINE] for at in range(0, len(words), _WORDS_A_LINE))
    return b'U"%s"' % b'"\nU"'.join(b"\\x%x" * len(line) % tuple(line) for line in lines)


def _spelled(data: bytes) -> bytearray:
    # Column by column, which keeps the loop over the bytes out of Python.
    padded = bytearray(_WIDTH * len(data))
    for column, table in enumerate(_COLUMNS):
        padded[column::_WIDTH] = data.translate(table)
    return padded.translate(None, _PADDING)
