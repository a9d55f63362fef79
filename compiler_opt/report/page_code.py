"""The `explain` views of report.html."""

from collections.abc import Mapping
from pathlib import Path

from compiler_opt.analysis.comparison import Comparison, in_turns
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.choice import counters_by_function
from compiler_opt.explaining.explanation import explain_case
from compiler_opt.report.explanation.parts import LINES, Part, Prose, parts
from compiler_opt.results.model import Case
from compiler_opt.results.private import without_paths
from compiler_opt.results.profiles_format import profiles_path
from compiler_opt.results.sharing import public

# Each variant gets this many. More than _FULL_SHARES variants divide that many shares.
# A listing disassembles both builds, and a ranking reads a case's block counts.
MOST_LISTINGS = 20
MOST_RANKINGS = 300
_FULL_SHARES = 3
_FUNCTIONS = 8
_WIDTH = 200

Views = dict[Case, list[Part]]


def explain_views(
    comparison: Comparison, paths: Mapping[str, Path], comparisons: int
) -> tuple[Views, str]:
    """Gives the explanations of cases, and what to say of a case that has none.

    `comparisons` is how many the page has.
    """
    share = min(1, _FULL_SHARES / comparisons)
    listings, rankings = int(share * MOST_LISTINGS), int(share * MOST_RANKINGS)
    base, exp = map(paths.get, comparison.variants)
    if not (base and exp and profiles_path(base).is_file() and profiles_path(exp).is_file()):
        return {}, "There are no counts by function. The engines exact and valgrind store them."
    counted = (comparison.changes[counter] for counter in counters_by_function(comparison))
    moved = in_turns((row for row in rows if abs(row.base - row.exp) > 0) for rows in counted)
    changed = list(dict.fromkeys(row.case for row in moved))
    lines = {
        case: _view(base, exp, case, with_code=rank < listings)
        for rank, case in enumerate(changed[:rankings])
    }
    if len(changed) <= rankings:
        return lines, "No exact or simulated count of this case is known to have changed."
    return lines, (
        f"This report explains only the {rankings} cases whose counts changed most. "
        "For any other, run: optbench explain DIR CASE"
    )


def _view(base: Path, exp: Path, case: Case, with_code: bool) -> list[Part]:
    try:
        data = explain_case(base, exp, *case, top=_FUNCTIONS, listings=3 if with_code else 0)
    except OptbenchError as error:
        return [Prose(without_paths(str(error)), "dim")]
    data["compilers"], _ = public(data["compilers"], [])
    for part in (*data["listings"], data["sources"]):
        part["problems"] = list(map(without_paths, part["problems"]))
    rest = (
        "This report has code only for the cases that changed most. "
        "For this one's, run: optbench explain DIR CASE"
    )
    _title, *shown = parts(data, _WIDTH, LINES)  # The page names the case itself.
    return shown + [Prose(rest, "dim", apart=True)] * (not with_code)
