"""Numbers and users' text, made fit for a terminal or a page."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from compiler_opt.results.fields import NANOSECONDS
from compiler_opt.support.console import printable

_MEANINGLESS = 100  # An interval's ends are further apart than this factor.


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
    return f"{change + 1:,.0f}x" if size < 1e9 else ">1,000,000,000x"


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(low) or low == high:
        return ""
    if not 1 + high <= _MEANINGLESS * (1 + low):
        return "too wide to tell"
    return f"{percent(low)} to {percent(high)}"


def case_label(executable: str, name: str) -> str:
    return printable(f"{name} in {executable}" if name and executable else name or executable)


def paragraphs(texts: Iterable[str], width: int = 80) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [line for text in texts for line in wrapper.wrap(printable(text))]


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
    """Joins columns into lines. Each is aligned by '<' or '>'."""
    padded = []
    for cells, alignment in zip(columns, alignments, strict=True):
        pad, width = str.ljust if alignment == "<" else str.rjust, max(map(len, cells))
        padded.append([pad(cell, width) for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def table_lines(heading: Iterable[str], rows: Iterable[Iterable[str]], sides: str) -> list[str]:
    """Lays out a table, leaving out the columns that are empty."""
    columns = zip(zip(heading, *rows, strict=True), sides, strict=True)
    filled = [(cells, side) for cells, side in columns if any(cells[1:])]
    return aligned((cells for cells, _ in filled), "".join(side for _, side in filled))
