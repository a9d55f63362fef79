"""The table's middle part: a line a case.

Names come last on the line, as in `perf report`. They need no truncating, a long one pushes no
number out of sight, and grep finds whole lines.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from compiler_opt.analysis.comparison import Change, Comparison, in_turns
from compiler_opt.report.headline import subject
from compiler_opt.report.text import (
    aligned,
    amount,
    case_label,
    interval,
    percent,
    quantity,
    table_lines,
)
from compiler_opt.report.wording import count_of
from compiler_opt.results.model import Case, Row
from compiler_opt.support.console import printable

_MOST_COUNTERS_IN_DETAIL = 2
_GRID_WIDTH = 72
_MOST_CASES = 20
_MOST_EXECUTABLES = 5  # Of those that have a value of their own, such as a size.
_MOST_GROUPS = 3
_LEGEND = "= is unchanged, ? inconclusive. For values: optbench compare --counters=NAME"


def case_blocks(comparison: Comparison, details: bool) -> Iterator[list[str]]:
    """Without `details`, a long table has only the cases that changed most."""
    entries = [entry for entry in comparison.summary if comparison.changes[entry["counter"]]]
    of_cases = [entry for entry in entries if not entry["per_executable"]]
    counters = [comparison.shown(entry) for entry in of_cases]
    counters, cut = _fewer(counters, subject(comparison), None if details else _MOST_CASES, "case")
    if len(of_cases) > _MOST_COUNTERS_IN_DETAIL:
        yield from _grids(list(filter(None, counters)), bool(cut))
    else:
        for entry, rows in zip(of_cases, counters, strict=True):
            yield from _values(entry, rows, bool(cut))
    yield cut
    for entry in entries:
        if entry["per_executable"]:
            most = None if details else _MOST_EXECUTABLES if of_cases else _MOST_CASES
            (rows,), cut = _fewer([comparison.shown(entry)], None, most, "executable")
            yield from _values(entry, rows, bool(cut))
            yield cut if rows else []


def _fewer(
    counters: list[list[Change]], first: str | None, most: int | None, noun: str
) -> tuple[list[list[Change]], list[str]]:
    """Keeps the cases that matter most, and says so. The counter `first` picks half of them."""
    count = len({row.number for rows in counters for row in rows})
    if most is None or count <= most:
        return counters, []
    leading = [rows for rows in counters if rows[0].counter == first] or counters[:1]
    order = [*_largest(leading)[: most // 2], *_largest(counters)]
    kept = set(list(dict.fromkeys(row.number for row in order))[:most])
    rise = {row.number: _rise(row) for row in leading[0] if row.number in kept}
    place = {n: at for at, n in enumerate(sorted(kept, key=lambda n: (-rise.get(n, 0), n)))}
    renumbered = [
        sorted(
            (replace(row, number=place[row.number]) for row in rows if row.number in kept),
            key=lambda row: row.number,
        )
        for rows in counters
    ]
    said = f"These {len(kept)} of {count_of(count, noun)} changed most."
    said = said if kept else f"None of the {count_of(count, noun)} changed."
    return renumbered, [f"{said} For all of them: optbench compare --details"]


def _largest(counters: list[list[Change]]) -> list[Change]:
    """Losses and gains take turns. A change without a verdict comes after all that have one."""

    def with_verdict(*verdicts: str) -> list[Change]:
        some = ([row for row in rows if row.verdict == v] for v in verdicts for rows in counters)
        return in_turns(some)

    return with_verdict("worse", "better") + with_verdict("inconclusive")


def _rise(row: Change) -> float:
    if math.isnan(row.change):
        return math.inf if row.exp > row.base else 0
    return row.change


def _values(entry: Row, rows: list[Change], in_order: bool) -> Iterator[list[str]]:
    if not rows:
        return
    own = entry["per_executable"]
    cells = ([*change_cells(row, entry["unit"]), row.verdict] for row in rows)
    lines = table_lines(("base", "exp", "change", "95% interval", "verdict"), cells, ">>>><")
    cases = [("", row.case[0]) if own else row.case for row in rows]
    yield from _named(lines, cases, entry["counter"], in_order, "executable" if own else "case")


def change_cells(row: Change, unit: str) -> list[str]:
    values = amount(row.base, unit), amount(row.exp, unit)
    return [*values, percent(row.change), interval(row.ci_low, row.ci_high)]


def _grids(counters: list[list[Change]], in_order: bool) -> Iterator[list[str]]:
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
        lines = aligned(columns, ">" * len(grid))
        yield from _named(lines, [cases[n] for n in numbers], "", in_order)
    if grids:
        yield [_LEGEND]


def _cell(row: Change) -> str:
    if row.verdict == "same":
        return "= "
    from_zero = math.isnan(row.change) and not math.isnan(row.base + row.exp)
    text = f"{quantity(row.base)}->{quantity(row.exp)}" if from_zero else percent(row.change)
    return text + ("?" if row.verdict == "inconclusive" else " ")


def _named(
    lines: list[str], cases: list[Case], title: str, in_order: bool, noun: str = "case"
) -> Iterator[list[str]]:
    """Puts each case's name after its line. The first line is the heading.

    The cases of a few executables are grouped, unless they must stay `in_order`.
    """
    if len({executable for executable, _ in cases}) > (1 if in_order else _MOST_GROUPS):
        cases = [("", name if name == own else case_label(own, name)) for own, name in cases]
    width = max(map(len, lines))
    blocks = defaultdict(list)
    for line, (executable, name) in zip(lines[1:], cases, strict=True):
        blocks[executable].append(f"{line:{width}}  {printable(name)}")
    for executable, block in blocks.items():
        heading = [case_label(executable, title)] if executable or title else []
        yield [*heading, f"{lines[0]:{width}}  {noun}", *block]
