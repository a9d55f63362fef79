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
from compiler_opt.analysis.counters import is_time
from compiler_opt.report.text import aligned, percent, printable, quantity

_MOST_COUNTERS_IN_DETAIL = 2
_GRID_WIDTH = 72
_LONG_TABLE = 40
_EXTREMES = 5

_Case = tuple[str, str]


def case_blocks(comparison: Comparison) -> Iterator[list[str]]:
    present = set(comparison.rows["counter"].unique())
    counters = [entry["counter"] for entry in comparison.summary if entry["counter"] in present]
    if len(counters) <= _MOST_COUNTERS_IN_DETAIL:
        for counter in counters:
            yield from _detail(comparison, counter)
    else:
        yield from _grids(comparison, counters)
    if counters:
        yield _extremes(comparison, counters[0])


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(low) or low == high:
        return ""
    return f"{percent(low)} to {percent(high)}"


def case_label(executable: str, name: str) -> str:
    return printable(f"{name} in {executable}" if name and executable else name or executable)


def _detail(comparison: Comparison, counter: str) -> Iterator[list[str]]:
    rows = comparison.rows[comparison.rows["counter"] == counter]
    time = is_time(counter)
    columns = [
        ["base", *(quantity(value, time) for value in rows["base"].tolist())],
        ["exp", *(quantity(value, time) for value in rows["exp"].tolist())],
        ["change", *map(percent, rows["change"].tolist())],
        ["95% interval", *map(interval, rows["ci_low"].tolist(), rows["ci_high"].tolist())],
        ["verdict", *rows["verdict"].tolist()],
    ]
    if not any(columns[3][1:]):
        del columns[3]
    lines = aligned(columns, ">" * (len(columns) - 1) + "<")
    cases = list(zip(rows["executable"].tolist(), rows["name"].tolist(), strict=True))
    return _by_executable(lines, cases, counter)


def _grids(comparison: Comparison, counters: list[str]) -> Iterator[list[str]]:
    rows = comparison.rows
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


def _by_executable(lines: list[str], cases: list[_Case], title: str) -> Iterator[list[str]]:
    """Puts each case's name after its line. The first line is the heading."""
    width = max(map(len, lines))
    blocks = defaultdict(list)
    for line, (executable, name) in zip(lines[1:], cases, strict=True):
        blocks[executable].append(f"{line:{width}}  {printable(name)}")
    for executable, block in blocks.items():
        heading = [case_label(executable, title)] if executable or title else []
        yield [*heading, f"{lines[0]:{width}}  case", *block]


def _extremes(comparison: Comparison, counter: str) -> list[str]:
    rows = comparison.rows[comparison.rows["counter"] == counter]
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
