"""From two result files to a written report: what the comparing commands do."""

import contextlib
import gc
import sys
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.analysis.comparison import Comparison, compare_sides, count_of
from compiler_opt.analysis.geomeans import geomean_report
from compiler_opt.analysis.side import read_side
from compiler_opt.errors import UsageError
from compiler_opt.report.render import csv_text, render
from compiler_opt.report.table import losses, table
from compiler_opt.report.text import printable
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, write_atomically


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
    if output:
        _check_output(output, base, exp)
    sides = read_side(base), read_side(exp)
    comparison = compare_sides(*sides, counters)
    if output or format != "table":
        for warning in comparison.warnings:
            console.warn(printable(warning))
        if lost := losses(comparison):
            console.warn(f"{lost}; the table and json formats list them")
    if format == "html":
        from compiler_opt.report.page import page  # The other formats need not wait for Jinja.

        names = comparison.variants
        paths = dict(zip(names, (base, exp), strict=True))
        text = page(dict(zip(names, sides, strict=True)), paths, [comparison])
    else:
        text = render(comparison, format)
    if output:
        write_atomically(output, text)
    else:
        _print(text)
    return comparison


@_without_collector()
def write_classic_report(
    base: Path, exp: Path, counters: list[str], output: Path, suite_name: str
) -> None:
    _check_output(output, base, exp)
    sides = read_side(base), read_side(exp)
    comparison = compare_sides(*sides, counters)
    report = geomean_report(*sides, counters)
    write_atomically(output, csv_text(report, header=False, undefined="nan"))
    heading = f"{printable(suite_name)}\n\n" if suite_name else ""
    _print(heading + table(comparison, with_cases=False))
    if undefined := int(report.isna().any(axis=1).sum()):
        console.warn(f"{count_of(undefined, 'row')} with 'nan': a value is zero or negative")
    console.note(
        f"Wrote {count_of(len(report), 'row')} to {output}.\n"
        "Its third column is 1 - exp/base, the opposite sign to the summary's."
    )


def _check_output(output: Path, *inputs: Path) -> None:
    check_writable(output)
    if output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"The report would overwrite the result {output}. Name another file.")


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
