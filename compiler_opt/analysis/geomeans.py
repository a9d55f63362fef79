"""The classic report's arithmetic: geometric means of the samples, and no test."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from compiler_opt.analysis.cases import Sides, match_cases
from compiler_opt.analysis.counters import select_counters
from compiler_opt.analysis.estimate import CounterSamples, collect
from compiler_opt.results.table import Floats


@np.errstate(all="ignore")
def geomean_report(sides: Sides, counters: Sequence[str] | None) -> list[tuple[Any, ...]]:
    """Rows of name, counter, improvement and each side's spread; NaN where undefined."""
    matching = match_cases(sides)
    uses = Counter(name for _, name in matching.cases)
    # The report has no column for the executable.
    names = [name if uses[name] == 1 else f"{home}/{name}" for home, name in matching.cases]
    rows: list[list[tuple[Any, ...]]] = [[] for _ in names]
    for counter in select_counters(sides, counters)[0]:
        if not counters and counter.per_executable:
            continue  # Every run records code_size, and this report is of what was asked for.
        cases, base, exp = collect(sides, matching, counter.columns)
        (a, base_spread), (b, exp_spread) = _geomeans(base, len(cases)), _geomeans(exp, len(cases))
        ratio = np.where(a == b, 1, b / a)
        figures = np.array(
            [np.where(np.isfinite(ratio), 1 - ratio, np.nan), base_spread, exp_spread]
        )
        both = (base.counts(len(cases)) > 0) & (exp.counts(len(cases)) > 0)
        for case, own in zip(cases[both].tolist(), figures.T[both].tolist(), strict=True):
            rows[case].append((names[case], counter.name, *own))
    return [row for own in rows for row in own]


def _geomeans(samples: CounterSamples, cases: int) -> tuple[Floats, Floats]:
    """Gives each case's geomean, and its standard deviation as a fraction of that."""

    def sums(values: Floats) -> Floats:
        return np.bincount(samples.case, values, cases).astype(float)

    values, counts = samples.value, samples.counts(cases)
    low, high = samples.ranges(values, cases)
    geomean = np.where(low > 0, np.exp(sums(np.log(values)) / counts), np.nan)
    # Equal samples are their own geomean, without rounding, and even if they are 0.
    geomean = np.where((low == high) & (low >= 0), low, geomean)
    variance = sums((values - (sums(values) / counts)[samples.case]) ** 2) / (counts - 1)
    return geomean, np.where(low == high, 0, np.sqrt(variance) / geomean)
