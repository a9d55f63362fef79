"""From result files to a written report: what the comparing commands do."""

import contextlib
import dataclasses
import gc
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from compiler_opt.analysis.comparison import Comparison, compare_sides, sides_by_name
from compiler_opt.analysis.geomeans import geomean_report
from compiler_opt.analysis.ranking import Ranking, rank
from compiler_opt.errors import UsageError
from compiler_opt.report.gate import Gate
from compiler_opt.report.headline import headline, losses
from compiler_opt.report.kernels import figures as kernel_figures
from compiler_opt.report.markdown import markdown, ranking_markdown
from compiler_opt.report.ranking import ranking_headline, ranking_table
from compiler_opt.report.records import as_csv, as_json, csv_lines, ranking_csv, ranking_json
from compiler_opt.report.table import all_warnings, table
from compiler_opt.report.wording import count_of
from compiler_opt.results.folders import distinct_names, result_files
from compiler_opt.results.read import read_result, read_table
from compiler_opt.support import console
from compiler_opt.support.files import check_writable, write_atomically

FORMATS: dict[str, Callable[[Comparison], str]] = {
    "table": table,
    "csv": as_csv,
    "json": as_json,
    "markdown": markdown,
}
RANKING_FORMATS: dict[str, Callable[[Ranking], str]] = {
    "table": ranking_table,
    "csv": ranking_csv,
    "json": ranking_json,
    "markdown": ranking_markdown,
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
    paths: Sequence[Path],
    counters: list[str],
    format: str,
    output: Path | None,
    gate: Gate | None = None,
    details: bool = False,
) -> list[Comparison]:
    """Writes a report.

    Each path is a result, or the folder of a run. The first result is the baseline.
    """
    files = result_files(paths)
    if len(files) < 2:
        read_table(files[0])  # This complains if the file is missing.
        raise UsageError(
            f"{files[0]} is the only result, and comparing needs two. Name a second file or folder."
        )
    comparisons = _compared(files, counters, output)
    if len(files) > 2 or files != list(paths):
        comparisons = _renamed(comparisons, distinct_names(files))
    first, *others = comparisons
    if output or format != "table":
        _warn(comparisons)
    if format == "html":
        from compiler_opt.report.page import page  # The other formats need not wait for Jinja.

        text = page(comparisons, dict(zip(sides_by_name(comparisons), files, strict=True)))
    elif format == "markdown" and gate:
        text = ranking_markdown(rank(comparisons), gate) if others else markdown(first, gate)
    elif format == "table" and details:
        results = dict(zip(sides_by_name(comparisons), map(read_result, files), strict=True))
        text = ranking_table(rank(comparisons), details) if others else table(first, details)
        text = "\n".join(filter(None, [kernel_figures.text(results), text]))
    elif others:
        ranking = rank(comparisons)
        text = RANKING_FORMATS[format](ranking)
    else:
        text = FORMATS[format](first)
    if format == "csv":
        console.note(*(ranking_headline(ranking) if others else headline(first)))
    if output:
        write_atomically(output, text)
    else:
        console.show(text)
    return comparisons


def _renamed(comparisons: list[Comparison], names: list[str]) -> list[Comparison]:
    return [
        dataclasses.replace(comparison, variants=(names[0], name))
        for comparison, name in zip(comparisons, names[1:], strict=True)
    ]


def _warn(comparisons: list[Comparison]) -> None:
    for warning in all_warnings(comparisons):
        console.warn(warning)
    for comparison in comparisons:
        if lost := losses(comparison):
            whose = f"{comparison.variants[1]}: " if len(comparisons) > 1 else ""
            console.warn(f"{whose}{lost}; --format=table lists them")


@_without_collector()
def write_classic_report(
    base: Path, exp: Path, counters: list[str], output: Path, suite_name: str
) -> None:
    (comparison,) = _compared([base, exp], counters, output)
    report = geomean_report(comparison.sides, counters)
    write_atomically(output, csv_lines(zip(*report, strict=True), undefined="nan"))
    heading = f"{console.printable(suite_name)}\n\n" if suite_name else ""
    console.note(*headline(comparison))
    console.show(heading + table(comparison, classic=True))
    if undefined := sum(any(map(math.isnan, row[2:])) for row in report):
        console.warn(f"{count_of(undefined, 'row')} with 'nan': a value is zero or negative")
    console.note(
        f"Wrote {count_of(len(report), 'row')} to {output}.",
        "Its third column is 1 - exp/base, the opposite sign to the summary's.",
    )


def _compared(files: list[Path], counters: list[str], output: Path | None) -> list[Comparison]:
    if output:
        check_output(output, files)
    base, *others = map(read_table, files)
    return [compare_sides((base, other), counters) for other in others]


def check_output(output: Path, results: list[Path]) -> None:
    check_writable(output)
    if output.is_file() and any(own.exists() and output.samefile(own) for own in results):
        raise UsageError(f"The report would overwrite the result {output}. Name another file.")
