"""Picks what is most worth explaining in a comparison."""

from pathlib import Path

from compiler_opt.analysis.comparison import Comparison, compare_sides
from compiler_opt.errors import UsageError
from compiler_opt.explaining.graphs import in_order
from compiler_opt.results.model import Case
from compiler_opt.results.read import read_table


def simulated_counters(comparison: Comparison) -> list[str]:
    """Those that call graphs break down."""
    return in_order(
        name
        for name in comparison.changes
        if all(side.about.method(name).engine == "valgrind" for side in comparison.sides)
    )


def counters_by_function(comparison: Comparison) -> list[str]:
    """As in the headline, the count of the whole process comes first."""
    return simulated_counters(comparison) + comparison.by_block


def most_changed(comparison: Comparison, executable: str | None = None) -> Case | None:
    """The case that changed most, in the first of those counters that moved."""
    for counter in counters_by_function(comparison):
        rows = [
            row
            for row in comparison.changes[counter]
            # A name with control characters cannot be shown in a form that a shell takes.
            if row.moved and row.case[1].isprintable() and executable in (None, row.case[0])
        ]
        if rows:
            return max(rows, key=lambda row: (row.base > 0, row.size)).case
    return None


def choose_case(paths: tuple[Path, Path], executable: str | None) -> Case:
    """For when the user names none."""
    comparison = compare_sides((read_table(paths[0]), read_table(paths[1])))
    cases = comparison.matching.cases
    if not cases:
        raise UsageError("No case has samples on both sides. `optbench compare` lists their cases.")
    if case := cases[0] if len(cases) == 1 else most_changed(comparison, executable):
        return case
    raise UsageError("No case's counts are known to have changed. Name the case to explain.")
