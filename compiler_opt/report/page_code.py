"""The `explain` views of report.html."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from compiler_opt.analysis.comparison import Comparison
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.explanation import explain_case
from compiler_opt.explaining.side_by_side import Line
from compiler_opt.explaining.table import LINES, styled
from compiler_opt.results.profiles_format import profiles_path

# For each variant. A listing disassembles both builds, and a ranking reads a case's block counts.
MOST_LISTINGS = 20
MOST_RANKINGS = 300
_FUNCTIONS = 8
_WIDTH = 132


@dataclasses.dataclass(frozen=True)
class Views:
    lines: dict[tuple[str, str], list[Line]]  # By (executable, name).
    otherwise: str  # For any other case.


def explain_views(comparison: Comparison, paths: Mapping[str, Path]) -> Views:
    files = [paths.get(variant) for variant in comparison.variants]
    base, exp = (path if path and profiles_path(path).is_file() else None for path in files)
    if not base or not exp:
        return Views(
            {}, "There are no counts by function. The exact engine stores them beside a result."
        )
    changed = _most_changed(comparison)
    lines = {
        case: _view(base, exp, case, with_code=rank < MOST_LISTINGS)
        for rank, case in enumerate(changed[:MOST_RANKINGS])
    }
    if len(changed) <= MOST_RANKINGS:
        return Views(lines, "No exact count of this case is known to have changed.")
    return Views(
        lines,
        f"This report explains only the {MOST_RANKINGS} cases whose exact counts changed most. "
        "For any other, run: optbench explain DIR CASE",
    )


def _most_changed(comparison: Comparison) -> list[tuple[str, str]]:
    exact = [
        entry["counter"]
        for entry in comparison.summary
        if any("exact engine" in method for method in entry["measured_by"])
    ]
    rows = comparison.rows[comparison.rows["counter"].isin(exact)]
    rows = rows[(rows["base"] - rows["exp"]).abs() > 0]
    rows = rows.assign(size=rows["change"].astype(float).abs().fillna(np.inf))
    rows = rows.sort_values("size", ascending=False, kind="stable")
    # The counters take turns, or a few spills that came from 0 would take every place.
    rows = rows.iloc[np.argsort(rows.groupby("counter").cumcount().to_numpy(), kind="stable")]
    return list(dict.fromkeys(zip(rows["executable"].tolist(), rows["name"].tolist(), strict=True)))


def _view(base: Path, exp: Path, case: tuple[str, str], with_code: bool) -> list[Line]:
    try:
        data = explain_case(base, exp, *case, top=_FUNCTIONS, listings=3 if with_code else 0)
    except OptbenchError as error:
        return [[(str(error), "dim")]]
    rest = (
        f"This report has code for the {MOST_LISTINGS} cases that changed most. "
        "For this one's, run: optbench explain DIR CASE"
    )
    return styled(data, _WIDTH, LINES) + ([] if with_code else [[], [(rest, "dim")]])
