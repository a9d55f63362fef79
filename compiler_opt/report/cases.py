"""The table's middle part: a line a case.

Names come last on the line, as in `perf report`. They need no truncating, a long one pushes no
number out of sight, and grep finds whole lines.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from compiler_opt.analysis.comparison import Change, Comparison
from compiler_opt.report.text import (
    aligned,
    amount,
    case_label,
    interval,
    percent,
    quantity,
    table_lines,
)
from compiler_opt.results.model import Case
from compiler_opt.support.console import printable

_MOST_COUNTERS_IN_DETAIL = 2
_GRID_WIDTH = 72
_LONG_TABLE = 40
_EXTREMES = 5


def case_blocks(comparison: Comparison) -> Iterator[list[str]]:
    entries = [entry for entry in comparison.summary if comparison.changes[entry["counter"]]]
    of_cases = [entry for entry in entries if not entry["per_executable"]]
    detailed = sorted(entries, key=lambda entry: entry["per_executable"])
    if len(of_cases) > _MOST_COUNTERS_IN_DETAIL:
        yield from _grids([comparison.shown(entry) for entry in of_cases])
        detailed = detailed[len(of_cases) :]
    for entry in detailed:
        rows, own = comparison.shown(entry), entry["per_executable"]
        cells = ([*change_cells(row, entry["unit"]), row.verdict] for row in rows)
        lines = table_lines(("base", "exp", "change", "95% interval", "verdict"), cells, ">>>><")
        cases = [("", row.case[0]) if own else row.case for row in rows]
        yield from _by_executable(lines, cases, entry["counter"], "executable" if own else "case")
    if entries:
        yield _extremes(comparison.shown((of_cases or entries)[0]))


def change_cells(row: Change, unit: str) -> list[str]:
    values = amount(row.base, unit), amount(row.exp, unit)
    return [*values, percent(row.change), interval(row.ci_low, row.ci_high)]


def _grids(counters: list[list[Change]]) -> Iterator[list[str]]:
    """Puts as many counters side by side as leave room for the name of a case."""
    grids: list[dict[str, dict[int, str]]] = []
    used = _GRID_WIDTH
    for rows in counters:
        heading, cells = f"{printable(rows[0].counter)} ", {row.number: _cell(row) for row in rows}
        width = max(len(heading), *map(len, cells.values())) + 2
        if used + width > _GRID_WIDTH:
            grids.append({})
            used = 0
        grids[-1][heading] = cells
        used += width
    cases = {row.number: row.case for rows in counters for row in rows}
    for grid in grids:
        numbers = sorted(set().union(*grid.values()))
        columns = [[name, *(cells.get(at, "") for at in numbers)] for name, cells in grid.items()]
        yield from _by_executable(
            aligned(columns, ">" * len(grid)), [cases[n] for n in numbers], ""
        )
    yield ["= same, ? inconclusive. For values and intervals: optbench compare --counters=X"]


def _cell(row: Change) -> str:
    if row.verdict == "same":
        return "= "
    from_zero = math.isnan(row.change) and not math.isnan(row.base + row.exp)
    text = f"{quantity(row.base)}->{quantity(row.exp)}" if from_zero else percent(row.change)
    return text + ("?" if row.verdict == "inconclusive" else " ")


def _by_executable(
    lines: list[str], cases: list[Case], title: str, noun: str = "case"
) -> Iterator[list[str]]:
    """Puts each case's name after its line. The first line is the heading."""
    width = max(map(len, lines))
    blocks = defaultdict(list)
    for line, (executable, name) in zip(lines[1:], cases, strict=True):
        blocks[executable].append(f"{line:{width}}  {printable(name)}")
    for executable, block in blocks.items():
        heading = [case_label(executable, title)] if executable or title else []
        yield [*heading, f"{lines[0]:{width}}  {noun}", *block]


def _extremes(rows: list[Change]) -> list[str]:
    moved = sorted((row for row in rows if row.moved), key=lambda row: -row.size)
    largest = [row for row in moved if row.change > 0][:_EXTREMES]
    largest += [row for row in moved if row.change < 0][:_EXTREMES][::-1]
    if len(rows) <= _LONG_TABLE or not largest:
        return []
    cells = [("", percent(row.change), row.verdict, case_label(*row.case)) for row in largest]
    lines = aligned(zip(*cells, strict=True), "<><<")
    return [f"Largest changes in {printable(rows[0].counter)}", *lines]
