"""`--fail_above`: whether a comparison may pass a CI job. docs/reports.md has the rules."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

from compiler_opt.analysis.comparison import Change, Comparison
from compiler_opt.analysis.libraries import ONLY_A_PART, SEE_TOTAL
from compiler_opt.analysis.verdicts import (
    ALSO_FAILED,
    LOST_VALUE,
    NO_ESTIMATE,
    NOT_COUNTED,
    RESTS_ON_REPS,
    TOO_SHORT,
    WITHIN_NOISE,
)
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.report.text import case_label, percent, quantity
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.fields import TOTAL_INSTRUCTIONS, is_time, is_total, spelling
from compiler_opt.results.model import Row, case_of
from compiler_opt.support import console

LISTED = 10
_UNKNOWN = (ONLY_A_PART, NOT_COUNTED)  # Any regression may hide behind these.
_ROUNDING = 1e-12  # From 100 to 105 is not past 5%.
_UNCHECKED = (
    "its output cannot be compared with the baseline's, so a wrong answer would go unseen. "
    "Give it a `verify`, or add --allow_unchecked_output"
)

ByCounter = Mapping[str, float]  # The name "" stands for every other counter.


@dataclasses.dataclass(frozen=True)
class Finding:
    """How one comparison fared."""

    variant: str
    failures: list[str]
    doubts: list[str]


@dataclasses.dataclass(frozen=True)
class Gate:
    limits: ByCounter  # In percent.
    floors: ByCounter = dataclasses.field(default_factory=dict)  # In the counter's own unit.
    allows_unchecked_output: bool = False

    def __str__(self) -> str:
        def spelled(values: ByCounter) -> str:
            return ",".join(f"{name}{'=' * bool(name)}{each:g}" for name, each in values.items())

        floors = f" --fail_floor={spelled(self.floors)}" * bool(self.floors)
        allowed = " --allow_unchecked_output" * self.allows_unchecked_output
        return f"--fail_above={spelled(self.limits)}{floors}{allowed}"

    def is_below_floor(self, row: Change) -> bool:
        return abs(row.exp - row.base) < (_value(self.floors, row.counter) or 0)

    def check(self, comparison: Comparison) -> Finding:
        limits = self._limits_in(comparison)
        entries = [entry for entry in comparison.summary if entry["counter"] in limits]
        rows = [row for entry in entries for row in comparison.shown(entry)]
        failures = [*_lost(comparison, rows), *self._regressions(comparison, entries, rows, limits)]
        if not self.allows_unchecked_output:
            failures += [f"{case_label(*c)}: {_UNCHECKED}" for c in comparison.unchecked_output]
        doubts = (self._doubt(e, comparison.shown(e), limits[e["counter"]]) for e in entries)
        return Finding(
            comparison.variants[1], failures, [] if failures else [*filter(None, doubts)]
        )

    def _limits_in(self, comparison: Comparison) -> dict[str, float]:
        """As fractions, for the counters that are checked."""
        entries = {entry["counter"]: entry for entry in comparison.summary}
        known = [*entries, *[TOTAL_INSTRUCTIONS] * bool(comparison.by_block)]
        for name in filter(None, [*self.limits, *self.floors]):
            if entries and not spelling(name, known):
                raise UsageError(
                    f"The gate names '{name}', which is not compared.{did_you_mean(name, known)} "
                    f"Counters: {', '.join(entries)}."
                )
        limits = {}
        for name, entry in entries.items():
            # Someone who gates on time does not expect the code_size of every run to fail.
            named = {
                key: each for key, each in self.limits.items() if key or not entry["automatic"]
            }
            if (limit := _value(named, name)) is not None:
                limits[name] = limit / 100
        # Work that moves into a library must not slip past a limit on the exact counts.
        exact = [limits[name] for name in comparison.by_block if name in limits]
        if exact and (total := spelling(TOTAL_INSTRUCTIONS, entries)):
            limits.setdefault(total, min(exact))
        if (limit := self.limits.get(TOTAL_INSTRUCTIONS)) is not None:
            limits.setdefault(spelling("instructions", entries) or "", limit / 100)
        return limits

    def _regressions(
        self, comparison: Comparison, entries: list[Row], rows: list[Change], limits: ByCounter
    ) -> Iterator[str]:
        def is_open(row: Change) -> bool:
            """Whether the limit lies between the least and the most that `rep` can cost."""
            if math.isnan(row.with_fast_reps) or row.reason == WITHIN_NOISE:
                return False
            low, high = sorted((row.change, row.with_fast_reps))
            return low <= limits[row.counter] + _ROUNDING < high and not self.is_below_floor(row)

        def is_let_off(row: Change) -> bool:
            return self.is_below_floor(row) or is_open(row)

        timed = {row.number for row in rows if is_time(row.counter) and row.judged}
        open_ = {row.number: row.case for row in rows if is_open(row)}
        for number, case in open_.items():
            if number not in timed:
                yield f"{case_label(*case)}: {words(RESTS_ON_REPS)}"
        for entry in entries:
            counter = entry["counter"]
            if entry["verdict"] != "worse" or (comparison.simulated and _is_instructions(counter)):
                continue
            own = (row for row in comparison.shown(entry) if row.judged and row.base > 0 < row.exp)
            excused = sum(math.log(row.exp / row.base) for row in own if is_let_off(row))
            change = (1 + (entry["change"] or 0)) / math.exp(excused / (entry["cases"] or 1)) - 1
            if change * _worse(entry) > limits[counter] + _ROUNDING:
                yield f"the geomean of {counter}: {percent(change)}"
        won = {row.number for row in rows if is_total(row.counter) and row.verdict == "better"}
        won |= {row.number for row in rows if row.reason == RESTS_ON_REPS} & timed

        def is_worse(row: Change) -> bool:
            if row.number in comparison.simulated and _is_instructions(row.counter):
                return False
            # More loads of its own are excused only where the whole process does less.
            unexcused = row.reason == SEE_TOTAL and row.exp > row.base and row.number not in won
            # The harness's time can only make a short case's loss look smaller.
            unexcused |= row.reason == TOO_SHORT and row.ci_low > 0
            return (row.verdict == "worse" or unexcused) and not is_let_off(row)

        worse = (
            row for row in rows if row.size > limits[row.counter] + _ROUNDING and is_worse(row)
        )
        for row in sorted(worse, key=lambda row: (-row.size, row.number)):
            values = f"{quantity(row.base)} to {quantity(row.exp)}"
            change_text = values if row.size == math.inf else percent(row.change)
            yield f"{case_label(*row.case)}: {row.counter} {change_text}"

    def _doubt(self, entry: Row, rows: list[Change], limit: float) -> str:
        rows = [row for row in rows if row.verdict == "inconclusive"]
        rows = [row for row in rows if row.reason not in (SEE_TOTAL, RESTS_ON_REPS)]
        worst = (-row.ci_low if entry["higher_is_better"] else row.ci_high for row in rows)
        reasons = [
            words(row.reason) if row.reason in NO_ESTIMATE else "the interval is too wide"
            for row, bound in zip(rows, worst, strict=True)
            if not bound <= limit or row.reason == TOO_SHORT
        ]
        if not reasons:
            return ""
        return (
            f"{entry['counter']}: a regression past the limit is not ruled out in "
            f"{count_of(len(reasons))} ({', or '.join(sorted({*reasons}))})"
        )


def enforce_gate(comparisons: Sequence[Comparison], gate: Gate) -> int:
    """Tells stderr how each comparison fared, and gives the exit status."""
    if not comparisons:
        console.note(
            f"{gate} fails: it has nothing to check. Add a second variant, or leave it out."
        )
        return 1
    findings = list(map(gate.check, comparisons))
    for finding in findings:
        found = finding.failures
        rest = [f"and {len(found) - LISTED:,} more"] if len(found) > LISTED else []
        title = f"{gate}: {finding.variant} {'fails:' if found else 'passes'}"
        console.note(title, *(f"  {line}" for line in found[:LISTED] + rest))
        for doubt in finding.doubts:
            console.warn(doubt)
    return int(any(finding.failures for finding in findings))


def _value(values: ByCounter, counter: str) -> float | None:
    """What is said of `instructions` holds for the total that stands for them."""
    names = (name for name in values if name and spelling(name, [counter]))
    name = next(names, "instructions" if is_total(counter) else "")
    return values.get(name, values.get(""))


def _is_instructions(counter: str) -> bool:
    return counter.lower() == "instructions"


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
        yield f"{case_label(executable, name)}: its output differs from the baseline's"
    for case in comparison.matching.unmatched:
        if case["side"] == "base":
            yield f"{case_label(*case_of(case))}: only in the baseline"
    for row in rows:
        if row.reason == LOST_VALUE:
            yield f"{case_label(*row.case)}: no value of {row.counter}"
    for own, why in dict.fromkeys((row.case, row.reason) for row in rows if row.reason in _UNKNOWN):
        yield f"{case_label(*own)}: {words(why)}"
    if all(row.reason == ALSO_FAILED for row in rows):
        yield "nothing could be compared"
    for reason in dict.fromkeys(row.reason for row in rows):
        if reason and reason.kind.startswith("unlike"):
            yield f"{words(reason)}: the two sides cannot be compared"


def _worse(entry: Row) -> int:
    """The sign of a regression."""
    return -1 if entry["higher_is_better"] else 1
