"""Kernel figures for the terminal and for the report."""

from collections.abc import Mapping, Sequence

from compiler_opt.report.kernels import data, roofline
from compiler_opt.report.kernels.data import Figures
from compiler_opt.report.kernels.tables import (
    WORDS,
    Table,
    kernel_table,
    peak_notes,
    speed_up_table,
)
from compiler_opt.report.text import aligned
from compiler_opt.results.model import Result, Row
from compiler_opt.support.console import printable

_ROWS_IN_TEXT = 60
_ROWS_IN_HTML = 600
_NO_VERDICT = (
    "Speed-ups are ratios of median times, and their mean is geometric. They carry no verdict."
)


def text(results: Mapping[str, Result]) -> str | None:
    figures = data.collect(results)
    if not figures:
        return None
    baseline = next(iter(results))
    tables = _tables(figures, baseline, _ROWS_IN_TEXT)
    parts = [f"{title}:\n{_text_table(table)}" for title, table in tables.items()]
    if notes := peak_notes(data.peaks_of(results[baseline]), _all(figures)):
        parts.append("".join(f"{note}\n" for note in notes))
    if speed_ups := speed_up_table(figures, baseline)[:_ROWS_IN_TEXT]:
        parts.append(f"{_text_table(speed_ups)}{_NO_VERDICT}\n")
    return "\n".join(parts)


def section(results: Mapping[str, Result]) -> Row | None:
    """What page.html shows of them."""
    figures = data.collect(results)
    if not figures:
        return None
    baseline = next(iter(results))
    peaks = data.peaks_of(results[baseline])
    return {
        "speed_ups": speed_up_table(figures, baseline)[:_ROWS_IN_HTML],
        "no_verdict": _NO_VERDICT,
        "plots": roofline.rooflines(figures, peaks),
        "legend": roofline.legend(_all(figures)),
        "tables": _tables(figures, baseline, _ROWS_IN_HTML),
        "words": WORDS,
        "notes": peak_notes(peaks, _all(figures)),
    }


def _all(figures: Mapping[str, Sequence[Figures]]) -> list[Figures]:
    return [each for own in figures.values() for each in own]


def _tables(figures: Mapping[str, Sequence[Figures]], baseline: str, most: int) -> dict[str, Table]:
    """By title."""
    tables = {}
    for variant, own in figures.items():
        cut = f", the first {most} of {len(own):,}" if len(own) > most else ""
        tables[f"Kernels of {printable(variant)}{cut}"] = kernel_table(own[:most], baseline)
    return tables


def _text_table(table: Table) -> str:
    columns = ([heading, *(row[heading] for row in table)] for heading in table[0])
    sides = "".join("<" if heading in WORDS else ">" for heading in table[0])
    return "".join(f"{line}\n" for line in aligned(columns, sides))
