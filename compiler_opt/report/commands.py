"""From two result files to a written report: what the comparing commands do."""

import contextlib
import gc
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from compiler_opt.analysis.comparison import Comparison, compare_sides
from compiler_opt.analysis.geomeans import geomean_report
from compiler_opt.errors import UsageError
from compiler_opt.report.headline import headline, losses
from compiler_opt.report.markdown import markdown
from compiler_opt.report.records import as_csv, as_json, csv_lines
from compiler_opt.report.table import table
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.read import read_table
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, write_atomically

FORMATS: dict[str, Callable[[Comparison], str]] = {
    "table": table,
    "csv": as_csv,
    "json": as_json,
    "markdown": markdown,
}


@contextlib.contextmanager
def _without_collector() -> Iterator[None]:
    """A large result is millions of objects, none in a cycle. Scanning them is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collector()
def write_comparison(
    base: Path, exp: Path, counters: list[str], format: str, output: Path | None
) -> Comparison:
    comparison = _compared(base, exp, counters, output)
    if format == "csv":
        console.note(headline(comparison))
    if output or format != "table":
        for warning in comparison.warnings:
            console.warn(words(warning))
        if lost := losses(comparison):
            console.warn(f"{lost}; the table and json formats list them")
    if format == "html":
        from compiler_opt.report.page import page  # The other formats need not wait for Jinja.

        text = page([comparison], dict(zip(comparison.variants, (base, exp), strict=True)))
    else:
        text = FORMATS[format](comparison)
    if output:
        write_atomically(output, text)
    else:
        console.show(text)
    return comparison


@_without_collector()
def write_classic_report(
    base: Path, exp: Path, counters: list[str], output: Path, suite_name: str
) -> None:
    comparison = _compared(base, exp, counters, output)
    report = geomean_report(comparison.sides, counters)
    write_atomically(output, csv_lines(zip(*report, strict=True), undefined="nan"))
    heading = f"{console.printable(suite_name)}\n\n" if suite_name else ""
    console.note(headline(comparison))
    console.show(heading + table(comparison, classic=True))
    if undefined := sum(any(map(math.isnan, row[2:])) for row in report):
        console.warn(f"{count_of(undefined, 'row')} with 'nan': a value is zero or negative")
    console.note(
        f"Wrote {count_of(len(report), 'row')} to {output}.",
        "Its third column is 1 - exp/base, the opposite sign to the summary's.",
    )


def _compared(base: Path, exp: Path, counters: list[str], output: Path | None) -> Comparison:
    if output:
        check_writable(output)
        if output.is_file() and any(own.exists() and output.samefile(own) for own in (base, exp)):
            raise UsageError(f"The report would overwrite the result {output}. Name another file.")
    return compare_sides((read_table(base), read_table(exp)), counters)
