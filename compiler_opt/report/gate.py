"""`--fail_above`: whether a comparison may pass a CI job. docs/comparing.md has the rules."""

import math
from collections.abc import Iterator, Sequence

from compiler_opt.analysis.comparison import Change, Comparison
from compiler_opt.analysis.libraries import ONLY_A_PART, SEE_TOTAL
from compiler_opt.analysis.verdicts import LOST_VALUE, ONE_SAMPLE
from compiler_opt.report.text import case_label, percent, quantity
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.fields import is_total
from compiler_opt.results.model import Row, case_of
from compiler_opt.support import console

_LISTED = 10
_ROUNDING = 1e-12  # From 100 to 105 is not past 5%.


def enforce_gate(comparisons: Sequence[Comparison], limit: float) -> int:
    """Tells stderr how each comparison fared against `limit` percent; gives the exit status."""
    status = 0
    if not comparisons:
        console.warn("--fail_above checked nothing: it needs a second variant")
    for comparison in comparisons:
        # Someone who gates on time does not expect the code_size that every run records to fail.
        entries = [entry for entry in comparison.summary if not entry["automatic"]]
        rows = [row for entry in entries for row in comparison.shown(entry)]
        title = f"--fail_above={limit:g}: {comparison.variants[1]}"
        found = [*_lost(comparison, rows), *_regressions(comparison, entries, rows, limit / 100)]
        if found:
            status = 1
            rest = [f"and {len(found) - _LISTED:,} more"] if len(found) > _LISTED else []
            console.note(f"{title} fails:", *(f"  {line}" for line in found[:_LISTED] + rest))
        else:
            console.note(f"{title} passes")
            for entry in entries:
                _warn_of_doubts(entry, comparison.shown(entry), limit / 100)
    return status


def _lost(comparison: Comparison, rows: list[Change]) -> Iterator[str]:
    """Names what only the baseline could measure, since that may hide any regression."""
    if any(side.about.complete is False for side in comparison.sides):
        yield "a run was interrupted or is still under way"
    failures = comparison.matching.failures
    excused = {case_of(failure) for failure in failures if failure["side"] == "base"}
    for failure in failures:
        if failure["side"] == "exp" and not excused & {
            case_of(failure),
            (failure["executable"], ""),
        }:
            yield f"{case_label(*case_of(failure))}: {failure['status']}"
    for executable, name in comparison.other_output:
        yield f"{case_label(executable, name)}: it prints something else than the baseline"
    for case in comparison.matching.unmatched:
        if case["side"] == "base":
            yield f"{case_label(*case_of(case))}: only in the baseline"
    for row in rows:
        if row.reason == LOST_VALUE:
            yield f"{case_label(*row.case)}: no value of {row.counter}"
    for executable, name in dict.fromkeys(row.case for row in rows if row.reason == ONLY_A_PART):
        yield f"{case_label(executable, name)}: {words(ONLY_A_PART)}"
    if not rows:
        yield "nothing could be compared"
    for reason in dict.fromkeys(row.reason for row in rows):
        if reason and reason.kind.startswith("unlike"):
            yield f"{words(reason)}: the two sides cannot be compared"


def _regressions(
    comparison: Comparison, entries: list[Row], rows: list[Change], limit: float
) -> Iterator[str]:
    limit += _ROUNDING
    for entry in entries:
        is_past = entry["verdict"] == "worse" and (entry["change"] or 0) * _worse(entry) > limit
        if is_past and not (comparison.simulated and entry["counter"].lower() == "instructions"):
            yield f"the geomean of {entry['counter']}: {percent(entry['change'])}"
    won = {row.number for row in rows if is_total(row.counter) and row.verdict == "better"}

    def is_worse(row: Change) -> bool:
        if row.number in comparison.simulated and row.counter.lower() == "instructions":
            return False
        # More loads of its own are excused only where the whole process does less.
        unexcused = row.reason == SEE_TOTAL and row.exp > row.base and row.number not in won
        return row.verdict == "worse" or unexcused

    worse = (row for row in rows if row.size > limit and is_worse(row))
    for row in sorted(worse, key=lambda row: (-row.size, row.number)):
        values = f"{quantity(row.base)} to {quantity(row.exp)}"
        change = values if row.size == math.inf else percent(row.change)
        yield f"{case_label(*row.case)}: {row.counter} {change}"


def _warn_of_doubts(entry: Row, rows: list[Change], limit: float) -> None:
    rows = [row for row in rows if row.verdict == "inconclusive" and row.reason != SEE_TOTAL]
    worst = (-row.ci_low if entry["higher_is_better"] else row.ci_high for row in rows)
    if count := sum(not bound <= limit for bound in worst):
        lone = all(row.reason == ONE_SAMPLE for row in rows)
        console.warn(
            f"{entry['counter']}: a regression past the limit is not ruled out in "
            f"{count_of(count)} ({words(ONE_SAMPLE) if lone else 'too few samples'})"
        )


def _worse(entry: Row) -> int:
    """The sign of a regression."""
    return -1 if entry["higher_is_better"] else 1
