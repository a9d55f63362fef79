"""Puts variants in order by one counter. docs/reports.md explains the method."""

import dataclasses
import functools
from collections.abc import Sequence

from compiler_opt.analysis.comparison import Comparison, compare_sides, sides_by_name
from compiler_opt.analysis.verdicts import ONE_SAMPLE, OTHER_OUTPUT
from compiler_opt.results.fields import TOTAL_INSTRUCTIONS, spelling
from compiler_opt.results.model import Row
from compiler_opt.results.remarks import Remark, remark

_ORDER = {"better": -1, "worse": 1}


@dataclasses.dataclass(frozen=True)
class Standing:
    name: str
    comparison: Comparison | None  # Its comparison with the baseline, unless it is the baseline.
    rank: int | None = None  # Ranks start at 1, and variants that are tied share one.
    reason: Remark | None = None  # Why it has no rank.


@dataclasses.dataclass(frozen=True)
class Ranking:
    comparisons: Sequence[Comparison]  # The baseline against each other variant.
    counter: str | None
    standings: list[Standing]  # Best first, and those without a rank last.

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.standings]


def rank(comparisons: Sequence[Comparison]) -> Ranking:
    counter, base = _deciding_counter(comparisons), comparisons[0].variants[0]
    tables = sides_by_name(comparisons)
    base_failures = (_failure(each, "base") for each in comparisons)
    everyone = [Standing(base, None, reason=next(filter(None, base_failures), None))]
    everyone += [Standing(c.variants[1], c, reason=_obstacle(c, counter)) for c in comparisons]

    def estimate(standing: Standing) -> tuple[float, float]:
        if not (entry := entry_of(standing.comparison, counter)):
            return 0, 0
        sign = -1 if entry["higher_is_better"] else 1
        return sign * (entry["change"] or 0), sign * (entry["total_change"] or 0)

    known = {comparison.variants: comparison for comparison in comparisons}

    def order(a: Standing, b: Standing) -> int:
        """Compares two variants directly, since overlapping intervals would not show a tie."""
        if (a.name, b.name) in known:
            return -order(b, a)
        if (b.name, a.name) not in known:
            sides = tables[b.name], tables[a.name]
            known[b.name, a.name] = compare_sides(sides, [counter] if counter else None)
        return _ORDER.get(entry_of(known[b.name, a.name], counter).get("verdict", ""), 0)

    # The geomean misses cases with a zero, so verdicts have the last word. On a list that is in
    # order already, that takes one comparison a variant.
    ordered = sorted((each for each in everyone if not each.reason), key=estimate)
    ordered.sort(key=functools.cmp_to_key(order))
    ranked, leader = [], 0
    for place, standing in enumerate(ordered):
        if place and order(standing, ordered[leader]) > 0:
            leader = place
        ranked.append(dataclasses.replace(standing, rank=leader + 1))
    return Ranking(comparisons, counter, ranked + [each for each in everyone if each.reason])


def entry_of(comparison: Comparison | None, counter: str | None) -> Row:
    """A counter's summary, or nothing."""
    entries = {entry["counter"]: entry for entry in comparison.summary} if comparison else {}
    return entries.get(spelling(counter or "", entries), {})


def _deciding_counter(comparisons: Sequence[Comparison]) -> str | None:
    entries = [entry for each in comparisons for entry in each.summary]
    entries.sort(key=lambda entry: entry["automatic"])
    names = list(dict.fromkeys(entry["counter"] for entry in entries))
    shared = [name for name in names if all(entry_of(each, name) for each in comparisons)] or names
    preferred = (spelling(name, shared) for name in ("time", "real_time", "cpu_time", "cost"))
    counter = next(filter(None, [*preferred, *shared]), None)
    is_a_part = any(each.simulated and counter in each.by_block for each in comparisons)
    return (is_a_part and spelling(TOTAL_INSTRUCTIONS, shared)) or counter


def _failure(comparison: Comparison, side: str) -> Remark | None:
    """Denies a rank to a side that fails a case alone: wrong code may well be the fastest."""
    failures = comparison.matching.failures
    fails = any(row["side"] == side and row["possible_miscompile"] for row in failures)
    return remark("fails_alone") if fails else None


def _obstacle(comparison: Comparison, counter: str | None) -> Remark | None:
    entry = entry_of(comparison, counter)
    if failure := _failure(comparison, "exp"):
        return failure
    if comparison.other_output:
        return OTHER_OUTPUT
    if not entry:
        return remark("no_pair_of_values")
    rows = comparison.changes[entry["counter"]]
    comparable = any(row.judged or row.reason == ONE_SAMPLE for row in rows)
    return None if comparable else entry["reason"]
