"""Kernel figures for the terminal and for the report."""

from collections.abc import Mapping

from compiler_opt.report.kernels import data, roofline
from compiler_opt.report.kernels.tables import (
    WORDS,
    Table,
    kernel_table,
    peak_notes,
    speed_up_table,
)
from compiler_opt.report.text import table_lines
from compiler_opt.results.model import Result, Row
from compiler_opt.support.console import printable

_ROWS_IN_TEXT = 60
_ROWS_IN_HTML = 600
_NO_VERDICT = (
    "Speed-ups are ratios of median times, and their mean is geometric. They carry no verdict."
)


def text(results: Mapping[str, Result]) -> str | None:
    def lines(table: Table) -> list[str]:
        sides = "".join("<" if heading in WORDS else ">" for heading in table[0])
        return table_lines(table[0], (row.values() for row in table), sides)

    if not (shown := section(results, _ROWS_IN_TEXT)):
        return None
    blocks = [[f"{title}:", *lines(table)] for title, table in shown["tables"].items()]
    blocks += [shown["notes"], shown["speed_ups"] and [*lines(shown["speed_ups"]), _NO_VERDICT]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def section(results: Mapping[str, Result], most: int = _ROWS_IN_HTML) -> Row | None:
    """Gives what page.html shows of the kernels, with at most `most` rows in a table."""
    if not (figures := data.collect(results)):
        return None
    baseline = next(iter(results))
    peaks = data.peaks_of(results[baseline])
    everyone = [each for own in figures.values() for each in own]
    by_title = {}
    for variant, own in figures.items():
        cut = f", the first {most} of {len(own):,}" if len(own) > most else ""
        by_title[f"Kernels of {printable(variant)}{cut}"] = kernel_table(own[:most], baseline)
    return {
        "speed_ups": speed_up_table(figures, baseline)[:most],
        "no_verdict": _NO_VERDICT,
        "plots": roofline.rooflines(figures, peaks),
        "legend": roofline.legend(everyone),
        "tables": by_title,
        "words": WORDS,
        "notes": peak_notes(peaks, everyone),
    }
