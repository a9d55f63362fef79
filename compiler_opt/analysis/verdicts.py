"""Each case's change, interval and verdict for one counter."""

import dataclasses

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.analysis.counters import higher_is_better
from compiler_opt.analysis.estimate import Estimates
from compiler_opt.analysis.methods import Methods
from compiler_opt.analysis.side import Floats, Mask
from compiler_opt.statistics import yuen

ONE_SAMPLE = "one sample cannot show the noise"
WITHIN_NOISE = "the interval holds 0"
SAME_CODE = "both variants produced the same code"

# A few units in the last place: what converting a time unit or adding logs can cost.
ROUNDING = 1e-15


@dataclasses.dataclass(frozen=True)
class Verdicts:
    table: pd.DataFrame  # A row a case: base, exp, change, ci_low, ci_high, verdict, reason.
    judged: Mask  # Counted, and nothing stood in the way of a verdict.
    tested: Mask  # Judged, and noisy.
    # Has a value, which is not that of its executable over again.
    counted: Mask = dataclasses.field(default_factory=lambda: np.array(True))
    certain: Mask = dataclasses.field(default_factory=lambda: np.array(False))  # Needs no test.


def judge(
    counter: str,
    estimates: Estimates,
    methods: Methods,
    failed: Mask,
    *,
    higher: bool | None = None,
    copied: Mask | bool = False,
    executables: list[str] | None = None,
) -> Verdicts:
    """`copied` marks the cases that were measured once for both sides.

    `executables` has each case's, if the counter is the executable's own.
    """
    base, exp = estimates.base, estimates.exp
    copied = copied & (base == exp)
    certain = (methods.exact & ~estimates.vary) | copied
    reason = np.full(len(base), "", dtype=object)
    reason[~certain & (estimates.fewest < 2)] = ONE_SAMPLE
    reason = np.where(methods.unlike != "", methods.unlike, reason)
    reason[np.isnan(base)] = "no value in base"
    reason[np.isnan(exp)] = "no value in exp"
    comparable = reason == ""
    reason[failed] = "the case also failed"
    judged = reason == ""
    counted = estimates.measured
    if executables:
        counted = counted & _one_for_each(executables, judged, counted)
    tested = judged & counted & ~certain

    margin = np.where(certain, 0, yuen.margin(estimates.error, estimates.freedom, tested.sum()))
    margin[~comparable] = np.nan
    exp_as_compared = np.where(np.isclose(exp, base, rtol=ROUNDING, atol=0), base, exp)
    change = np.where(base > 0, (exp_as_compared - base) / base, np.nan)
    logarithmic = estimates.logarithmic & (margin > 0)
    step = np.where(logarithmic, np.log(exp) - np.log(base), exp_as_compared - base)
    low, high = step - margin, step + margin
    verdict = verdicts_of(counter, low, high, higher)
    reason[judged & (verdict == "inconclusive")] = WITHIN_NOISE
    reason[judged & copied] = SAME_CODE
    verdict[~judged] = "inconclusive"

    def as_change(bound: Floats) -> Floats:
        relative = np.where(logarithmic, np.expm1(bound), bound / base)
        return np.where((base > 0) & np.isfinite(relative), relative, np.nan)

    numbers = {"base": base, "exp": exp, "change": change}
    table = pd.DataFrame(
        {name: np.where(np.isfinite(values), values, np.nan) for name, values in numbers.items()}
        | {"ci_low": as_change(low), "ci_high": as_change(high)}
        | {"verdict": pd.Series(verdict, dtype=object), "reason": pd.Series(reason, dtype=object)}
    )
    return Verdicts(table, judged & counted, tested, counted, certain)


def _one_for_each(executables: list[str], judged: Mask, measured: Mask) -> Mask:
    """The case that stands for its executable: one with a verdict, if there is any."""
    order = np.lexsort((~measured, ~judged))
    chosen = np.zeros(len(executables), dtype=bool)
    chosen[order] = ~pd.Index(executables, dtype=object)[order].duplicated()
    return chosen


def verdicts_of(
    counter: str, low: Floats, high: Floats, higher: bool | None = None
) -> NDArray[np.object_]:
    """Reads intervals for exp - base, on any scale. `higher` is whether that is better."""
    higher = higher_is_better(counter) if higher is None else higher
    rose, fell = ("better", "worse") if higher else ("worse", "better")
    verdict = np.full(len(low), "inconclusive", dtype=object)
    verdict[low > 0] = rose
    verdict[high < 0] = fell
    verdict[(low == 0) & (high == 0)] = "same"
    return verdict
