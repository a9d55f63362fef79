"""Each case's change, interval and verdict for one counter."""

import dataclasses

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.analysis import yuen
from compiler_opt.analysis.cases import Matching
from compiler_opt.analysis.estimate import Estimates
from compiler_opt.analysis.methods import Methods
from compiler_opt.analysis.side import Floats, Mask
from compiler_opt.analysis.traits import Traits

ONE_SAMPLE = "one sample cannot show the noise"
WITHIN_NOISE = "the interval holds 0"
SAME_CODE = "both variants produced the same code"

# A few units in the last place: what converting a time unit or adding logs can cost.
ROUNDING = 1e-15


@dataclasses.dataclass(frozen=True)
class Verdicts:
    table: pd.DataFrame  # A row a case: base, exp, change, ci_low, ci_high, verdict, reason.
    counted: Mask  # Has a value, which is not that of its executable over again.
    certain: Mask  # Needs no test.
    judged: Mask  # Counted, and nothing stood in the way of a verdict.
    tested: Mask  # Judged, and noisy.


def judge(
    traits: Traits, estimates: Estimates, methods: Methods, matching: Matching, copied: Mask
) -> Verdicts:
    """`copied` marks the cases that were measured once for both sides."""
    base, exp = estimates.base, estimates.exp
    copied = copied & (base == exp)
    certain = (methods.exact & ~estimates.vary) | copied
    reason = np.full(len(base), "", dtype=object)
    reason[~certain & (estimates.fewest < 2)] = ONE_SAMPLE
    reason = np.where(methods.unlike != "", methods.unlike, reason)
    reason[np.isnan(base)] = "no value in base"
    reason[np.isnan(exp)] = "no value in exp"
    comparable = reason == ""
    reason[matching.failed] = "the case also failed"
    judged = reason == ""
    counted = estimates.measured
    if traits.of_executable:
        counted = counted & _one_for_each(matching.shown_executables, judged, counted)
    tested = judged & counted & ~certain

    margin = np.where(certain, 0, yuen.margin(estimates.error, estimates.freedom, tested.sum()))
    margin[~comparable] = np.nan
    exp_as_compared = np.where(np.isclose(exp, base, rtol=ROUNDING, atol=0), base, exp)
    change = np.where(base > 0, (exp_as_compared - base) / base, np.nan)
    logarithmic = estimates.logarithmic & (margin > 0)
    step = np.where(logarithmic, np.log(exp) - np.log(base), exp_as_compared - base)
    low, high = step - margin, step + margin
    verdict = verdicts_of(traits, low, high)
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
    return Verdicts(table, counted, certain, judged & counted, tested)


def _one_for_each(executables: list[str], judged: Mask, measured: Mask) -> Mask:
    """The case that stands for its executable: one with a verdict, if there is any."""
    order = np.lexsort((~measured, ~judged))
    chosen = np.zeros(len(executables), dtype=bool)
    chosen[order] = ~pd.Index(executables, dtype=object)[order].duplicated()
    return chosen


def verdicts_of(traits: Traits, low: Floats, high: Floats) -> NDArray[np.object_]:
    """Reads intervals for exp - base, on any scale."""
    rose, fell = ("better", "worse") if traits.higher_is_better else ("worse", "better")
    verdict = np.full(len(low), "inconclusive", dtype=object)
    verdict[low > 0] = rose
    verdict[high < 0] = fell
    verdict[(low == 0) & (high == 0)] = "same"
    return verdict
