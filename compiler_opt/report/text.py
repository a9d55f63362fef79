"""Numbers and users' text, made fit for a terminal or a spreadsheet."""

import math
from collections.abc import Iterable, Sequence

from compiler_opt.results.fields import NANOSECONDS


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot steer the terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def percent(change: float | None) -> str:
    if change is None or math.isnan(change):
        return "n/a"
    size = abs(change)
    if size == 0:
        return "0%"
    if size < 0.00005:
        return "+<0.01%" if change > 0 else "-<0.01%"
    if size < 1000:
        return f"{change:+.2%}" if size < 1 else f"{change:+.0%}"
    return f"{change + 1:.2g}x"


def quantity(value: float, time: bool = False) -> str:
    if math.isnan(value):
        return "n/a"
    steps = (" ns", " us", " ms", " s") if time else ("", "k", "M", "G", "T")
    for suffix in steps:
        if abs(value) < (999.95 if time or suffix else 9999.5) or suffix == steps[-1]:
            break
        value /= 1000
    return f"{value:.4g}{suffix}"


def amount(value: float, unit: str) -> str:
    if unit in NANOSECONDS:
        return quantity(value * NANOSECONDS[unit], time=True)
    text = quantity(value)
    if not unit or math.isnan(value):
        return text
    if unit == "bytes":
        number = text.rstrip("kMGT")
        return f"{number} {text[len(number) :]}B"
    return f"{text} {printable(unit)}"


def aligned(columns: Iterable[Sequence[str]], alignments: str) -> list[str]:
    """Lines from columns, each aligned '<' or '>'."""
    padded = map(_padded, columns, alignments)
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _padded(cells: Sequence[str], alignment: str) -> list[str]:
    pad = str.ljust if alignment == "<" else str.rjust
    width = max(map(len, cells))
    return [pad(cell, width) for cell in cells]
