"""`--fail_above`: whether a comparison may pass a CI job. docs/reports.md has the rules."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from compiler_opt.analysis.comparison import Comparison, count_of
from compiler_opt.analysis.verdicts import ONE_SAMPLE
from compiler_opt.report.cases import case_label
from compiler_opt.report.text import percent, printable, quantity
from compiler_opt.results.model import Row
from compiler_opt.support import console

_LISTED = 10
_ROUNDING = 1e-12  # From 100 to 105 is not past 5%.


def enforce_gate(comparisons: Sequence[Comparison], limit: float) -> int:
    """Tells stderr how each comparison fared against `limit` percent; gives the exit status."""
    status = 0
    if not comparisons:
        console.warn("--fail_above checked nothing: it needs a second variant")
    for comparison in map(_as_asked, comparisons):
        title = f"--fail_above={limit:g}: {printable(comparison.variants[1])}"
        if found := _objections(comparison, limit):
            status = 1
            rest = [f"and {len(found) - _LISTED:,} more"] if len(found) > _LISTED else []
            console.note("\n  ".join([f"{title} fails:", *found[:_LISTED], *rest]))
        else:
            console.note(f"{title} passes")
            for doubt in _doubts(comparison, limit / 100):
                console.warn(doubt)
    return status


def _as_asked(comparison: Comparison) -> Comparison:
    """Someone who gates on time does not expect the code_size that every run records to fail."""
    summary = [entry for entry in comparison.summary if not entry["automatic"]]
    rows = comparison.shown
    rows = rows[rows["counter"].isin([entry["counter"] for entry in summary])]
    return dataclasses.replace(comparison, rows=rows, summary=summary, repeats=None)


def _objections(comparison: Comparison, limit: float) -> list[str]:
    """Why the gate fails, a line each; or nothing."""
    return [*_lost(comparison), *_regressions(comparison, limit / 100 + _ROUNDING)]


def _lost(comparison: Comparison) -> Iterator[str]:
    """What the baseline could measure and the experiment could not may hide any regression."""
    if not comparison.complete:
        yield "a run was interrupted or is still under way"
    excused = {_case(row) for row in comparison.failures if row["side"] == "base"}
    for row in comparison.failures:
        # A failure without a name is that of a whole executable.
        if row["side"] == "exp" and not excused & {_case(row), (row["executable"], "")}:
            yield f"{case_label(*_case(row))}: {printable(row['status'])}"
    for row in comparison.unmatched:
        if row["side"] == "base":
            yield f"{case_label(*_case(row))}: only in the baseline"
    reasons = comparison.shown["reason"]
    for gap in comparison.shown[reasons == "no value in exp"].to_dict("records"):
        label = case_label(gap["executable"], gap["name"])
        yield f"{label}: no value of {printable(gap['counter'])}"
    if reasons.empty:
        yield "nothing could be compared"
    else:
        for reason in reasons.unique():
            if reason.startswith("unlike"):
                yield f"{printable(reason)}: the two sides cannot be compared"


def _regressions(comparison: Comparison, limit: float) -> Iterator[str]:
    for entry in comparison.summary:
        if entry["verdict"] == "worse" and (entry["change"] or 0) * _worse(entry) > limit:
            yield f"the geomean of {printable(entry['counter'])}: {percent(entry['change'])}"
    rows = comparison.shown[comparison.shown["verdict"] == "worse"]
    # A change from 0 is past every limit.
    rows = rows.assign(size=rows["change"].astype(float).abs().fillna(np.inf))
    rows = rows[rows["size"] > limit].sort_values("size", ascending=False, kind="stable")
    for row in rows.to_dict("records"):
        values = f"{quantity(row['base'])} to {quantity(row['exp'])}"
        change = values if row["size"] == np.inf else percent(row["change"])
        yield f"{case_label(row['executable'], row['name'])}: {printable(row['counter'])} {change}"


def _doubts(comparison: Comparison, limit: float) -> Iterator[str]:
    rows = comparison.shown[comparison.shown["verdict"] == "inconclusive"]
    for entry in comparison.summary:
        own = rows[rows["counter"] == entry["counter"]]
        worst = own["ci_low" if entry["higher_is_better"] else "ci_high"] * _worse(entry)
        if count := int((~(worst <= limit)).sum()):
            cause = ONE_SAMPLE if (own["reason"] == ONE_SAMPLE).all() else "too few samples"
            yield (
                f"{printable(entry['counter'])}: a regression past the limit is not ruled out in "
                f"{count_of(count)} ({cause})"
            )


def _worse(entry: Row) -> int:
    """The sign of a regression."""
    return -1 if entry["higher_is_better"] else 1


def _case(row: Row) -> tuple[str, str]:
    return row["executable"], row["name"]
