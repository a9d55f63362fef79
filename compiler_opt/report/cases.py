"""The table's middle part: a line a case.

Names come last on the line, as in `perf report`. They need no truncating, a long one pushes no
number out of sight, and grep finds whole lines.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from compiler_opt.analysis.comparison import Comparison
from compiler_opt.report.text import aligned, amount, percent, printable, quantity
from compiler_opt.results.model import Row

_MOST_COUNTERS_IN_DETAIL = 2
_GRID_WIDTH = 72
_LONG_TABLE = 40
_EXTREMES = 5

_Case = tuple[str, str]


def case_blocks(comparison: Comparison) -> Iterator[list[str]]:
    present = set(comparison.rows["counter"].unique())
    entries = [entry for entry in comparison.summary if entry["counter"] in present]
    of_cases = [entry for entry in entries if not entry["per_executable"]]
    if len(of_cases) <= _MOST_COUNTERS_IN_DETAIL:
        for entry in of_cases:
            yield from _by_executable(*_detail(comparison, entry), entry["counter"])
    else:
        yield from _grids(comparison, [entry["counter"] for entry in of_cases])
    for entry in entries:
        if entry["per_executable"]:
            lines, cases = _detail(comparison, entry)
            executables = [("", executable) for executable, _ in cases]
            yield from _by_executable(lines, executables, entry["counter"], "executable")
    if entries:
        yield _extremes(comparison, (of_cases or entries)[0]["counter"])


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(low) or low == high:
        return ""
    return f"{percent(low)} to {percent(high)}"


def case_label(executable: str, name: str) -> str:
    return printable(f"{name} in {executable}" if name and executable else name or executable)


def _detail(comparison: Comparison, entry: Row) -> tuple[list[str], list[_Case]]:
    rows = comparison.shown[comparison.shown["counter"] == entry["counter"]]
    columns = [
        ["base", *(amount(value, entry["unit"]) for value in rows["base"].tolist())],
        ["exp", *(amount(value, entry["unit"]) for value in rows["exp"].tolist())],
        ["change", *map(percent, rows["change"].tolist())],
        ["95% interval", *map(interval, rows["ci_low"].tolist(), rows["ci_high"].tolist())],
        ["verdict", *rows["verdict"].tolist()],
    ]
    if not any(columns[3][1:]):
        del columns[3]
    lines = aligned(columns, ">" * (len(columns) - 1) + "<")
    cases = list(zip(rows["executable"].tolist(), rows["name"].tolist(), strict=True))
    return lines, cases


def _grids(comparison: Comparison, counters: list[str]) -> Iterator[list[str]]:
    rows = comparison.rows[comparison.rows["counter"].isin(counters)]
    case = rows.groupby(["executable", "name"], sort=False).ngroup()
    first = rows[~case.duplicated()]
    cases = list(zip(first["executable"].tolist(), first["name"].tolist(), strict=True))
    cells = np.full((len(counters), len(cases)), "", dtype=object)
    cells[pd.Index(counters).get_indexer(pd.Index(rows["counter"])), case] = list(
        map(_cell, *(rows[field].tolist() for field in ("base", "exp", "change", "verdict")))
    )

    # As many counters side by side as leave room for a name.
    grids: list[list[list[str]]] = []
    used = _GRID_WIDTH
    for counter, of_counter in zip(counters, cells.tolist(), strict=True):
        column = [f"{printable(counter)} ", *of_counter]
        width = max(map(len, column)) + 2
        if used + width > _GRID_WIDTH:
            grids.append([])
            used = 0
        grids[-1].append(column)
        used += width
    for columns in grids:
        lines = aligned(columns, ">" * len(columns))
        yield from _by_executable(lines, cases, "")
    yield ["= same, ? inconclusive. For values and intervals: optbench compare --counters=X"]


def _cell(base: float, exp: float, change: float, verdict: str) -> str:
    if verdict == "same":
        return "= "
    if not math.isnan(change):
        text = percent(change)
    else:
        text = "n/a" if math.isnan(base + exp) else f"{quantity(base)}->{quantity(exp)}"
    return text + ("?" if verdict == "inconclusive" else " ")


def _by_executable(
    lines: list[str], cases: list[_Case], title: str, noun: str = "case"
) -> Iterator[list[str]]:
    """Puts each case's name after its line. The first line is the heading."""
    width = max(map(len, lines))
    blocks = defaultdict(list)
    for line, (executable, name) in zip(lines[1:], cases, strict=True):
        blocks[executable].append(f"{line:{width}}  {printable(name)}")
    for executable, block in blocks.items():
        heading = [case_label(executable, title)] if executable or title else []
        yield [*heading, f"{lines[0]:{width}}  {noun}", *block]


def _extremes(comparison: Comparison, counter: str) -> list[str]:
    rows = comparison.shown[comparison.shown["counter"] == counter]
    moved = rows[rows["verdict"].isin(["better", "worse"])]
    largest = [
        *moved[moved["change"] > 0].nlargest(_EXTREMES, "change").to_dict("records"),
        *moved[moved["change"] < 0].nsmallest(_EXTREMES, "change").to_dict("records")[::-1],
    ]
    if len(rows) <= _LONG_TABLE or not largest:
        return []
    cells = [
        ("", percent(row["change"]), row["verdict"], case_label(row["executable"], row["name"]))
        for row in largest
    ]
    return [f"Largest changes in {printable(counter)}", *aligned(zip(*cells, strict=True), "<><<")]
