"""Compares two results. docs/statistics.md explains the method."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from compiler_opt.analysis.cases import SIDES, Matching, match_cases
from compiler_opt.analysis.counters import select_counters
from compiler_opt.analysis.estimate import Estimates, Samples, pair_numbers
from compiler_opt.analysis.methods import Methods, compare_methods
from compiler_opt.analysis.side import Mask, Side, tabulate
from compiler_opt.analysis.summary import summarize
from compiler_opt.analysis.verdicts import ONE_SAMPLE, Verdicts, judge
from compiler_opt.results.model import Result, Row

_COLUMNS = ["counter", "base", "exp", "change", "ci_low", "ci_high", "verdict", "reason"]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """docs/results.md lists the fields of each part."""

    variants: tuple[str, str]
    rows: pd.DataFrame  # Ordered by case, then by counter.
    summary: list[Row]
    failures: list[Row]
    unmatched: list[Row]
    warnings: list[str]


def compare_results(base: Result, exp: Result, counters: Sequence[str] | None = None) -> Comparison:
    return compare_sides(tabulate(base), tabulate(exp), counters)


# Logs of zeros and spreads of single samples are computed along with the rest, then masked.
@np.errstate(all="ignore")
def compare_sides(base: Side, exp: Side, counters: Sequence[str] | None = None) -> Comparison:
    sides = base, exp
    selected, warnings = select_counters(base, exp, counters)
    matching = match_cases(base, exp)
    pairs = pair_numbers(base, exp)
    tables, summary = [], []
    concerns: dict[str, list[str]] = defaultdict(list)
    for counter in selected:
        of_base, of_exp = (
            Samples.collect(matching.case_of_sample[i], pairs[i], sides[i].values(column))
            for i, column in enumerate(counter.columns)
        )
        estimates = Estimates(of_base, of_exp, len(matching.names))
        measured = ~(np.isnan(estimates.base) & np.isnan(estimates.exp))
        methods = compare_methods(sides, matching, counter, measured)
        verdicts = judge(counter.name, estimates, methods, matching.failed)
        tables.append(verdicts.table[measured].assign(counter=counter.name))
        entry = summarize(counter.name, estimates, verdicts)
        summary.append(entry | {"measured_by": methods.descriptions})
        for concern in _concerns(sides, estimates, methods, verdicts, measured):
            concerns[concern].append(counter.name)

    warnings = [*side_warnings(base, exp), *matching.warnings, *warnings]
    warnings += [f"{', '.join(names)}: {concern}" for concern, names in concerns.items()]
    if not matching.names:
        warnings.append("no case has samples on both sides")
    elif not selected:
        warnings.append("the two sides have no counter in common")
    rows = _rows(tables, matching)
    return Comparison(
        _variants(base, exp), rows, summary, matching.failures, matching.unmatched, warnings
    )


def side_warnings(base: Side, exp: Side) -> Iterator[str]:
    for label, side in zip(SIDES, (base, exp), strict=True):
        if side.ours.get("complete") is False:
            yield f"{label}: the run was interrupted or is still under way"
        yield from (f"{label}: {warning}" for warning in side.warnings)


def count_of(number: int, noun: str = "case") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _concerns(
    sides: tuple[Side, Side],
    estimates: Estimates,
    methods: Methods,
    verdicts: Verdicts,
    measured: Mask,
) -> Iterator[str]:
    for difference, count in Counter(methods.unlike[measured & (methods.unlike != "")]).items():
        yield f"{difference} in {count_of(count)}, so no verdict; measure both sides alike"
    if count := int((methods.exact & estimates.vary).sum()):
        yield f"exact counts vary between samples in {count_of(count)}; treated as noisy"
    if count := int((measured & ~methods.exact & (estimates.fewest == 1)).sum()):
        yield (
            f"{ONE_SAMPLE} in {count_of(count)}; measure with "
            "--repetitions=10 (Google Benchmark: --benchmark_repetitions=10)"
        )
    if (verdicts.tested & ~estimates.paired).any():
        yield (
            "the samples were not taken in pairs, so drift between the two runs is not "
            "accounted for; `optbench run` takes them in pairs"
        )
    base_cpu, exp_cpu = (side.ours.get("cpu") for side in sides)
    if base_cpu and exp_cpu and base_cpu != exp_cpu and (measured & ~methods.exact).any():
        yield f"measured on different CPUs ({base_cpu} against {exp_cpu})"


def _rows(tables: list[pd.DataFrame], matching: Matching) -> pd.DataFrame:
    rows = pd.concat(tables) if tables else pd.DataFrame(columns=_COLUMNS)
    rows = rows[_COLUMNS].sort_index(kind="stable")
    case = rows.index.to_numpy(dtype=np.intp)
    rows.insert(0, "executable", np.array(matching.shown_executables, dtype=object)[case])
    rows.insert(1, "name", np.array(matching.names, dtype=object)[case])
    return rows.reset_index(drop=True)


def _variants(base: Side, exp: Side) -> tuple[str, str]:
    names = base.ours.get("variant") or "base", exp.ours.get("variant") or "exp"
    return names if names[0] != names[1] else SIDES
