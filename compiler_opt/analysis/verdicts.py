"""Each case's change, interval and verdict for one counter."""

import numpy as np
from numpy.typing import NDArray

from compiler_opt.analysis.estimate import Estimates
from compiler_opt.analysis.methods import Methods
from compiler_opt.results.remarks import remark
from compiler_opt.results.table import Floats, Indices, Mask
from compiler_opt.statistics import yuen
from compiler_opt.statistics.resolution import too_short

VERDICTS = ("better", "worse", "same", "inconclusive")
ONE_SAMPLE = remark("one_sample")
WITHIN_NOISE = remark("within_noise")
SAME_CODE = remark("same_code")
OTHER_OUTPUT = remark("other_output")
ALSO_FAILED = remark("also_failed")
LOST_VALUE = remark("no_value", "exp")
RESTS_ON_REPS = remark("rests_on_reps")
NOT_COUNTED = remark("not_counted")
TOO_SHORT = remark("too_short")
NO_ESTIMATE = (ONE_SAMPLE, TOO_SHORT)  # The samples are sound, but cannot show a change's size.

# A few units in the last place: what converting a time unit or adding logs can cost.
ROUNDING = 1e-15


class Verdicts:
    """Judges one counter. Each array has an entry for each case."""

    def __init__(
        self,
        estimates: Estimates,
        methods: Methods,
        *,
        failed: Mask,
        other_output: Mask,
        withheld: NDArray[np.object_],  # Any other reason why a case must have no verdict.
        copied: Mask,  # The cases that were measured once for both sides.
        higher: bool,  # Whether higher values are better.
        many_layouts: bool,
        executables: Indices | None,  # Each case's executable, if the counter belongs to that.
    ) -> None:
        base, exp = estimates.base, estimates.exp
        copied = copied & (base == exp)
        self.certain = (methods.exact & ~estimates.vary) | copied  # These need no test.
        self.reason = reason = methods.unlike.copy()
        reason[~reason.astype(bool) & ~self.certain & (estimates.fewest < 2)] = ONE_SAMPLE
        reason[np.isnan(base)] = remark("no_value", "base")
        reason[np.isnan(exp)] = LOST_VALUE
        comparable = ~reason.astype(bool)
        doubted = comparable & withheld.astype(bool)
        reason[doubted] = withheld[doubted]
        short = comparable & ~doubted & ~copied & too_short(methods.overhead, np.array([base, exp]))
        reason[short] = TOO_SHORT
        reason[other_output] = OTHER_OUTPUT
        reason[failed] = ALSO_FAILED
        sound = comparable & ~failed & ~other_output & ~doubted & ~short
        # An executable's own value is counted for only one of its cases.
        self.counted = _one_for_each(executables, sound)
        self.judged = sound & self.counted
        self.tested = self.judged & ~self.certain

        tests = int((self.tested | short).sum())  # The gate reads a short case's interval.
        self.families = yuen.families(tests, many_layouts)
        margin = yuen.margin(estimates.error, estimates.freedom, tests * self.families)
        margin += estimates.margins_for_drift()
        margin = np.where(comparable, np.where(self.certain, 0, margin), np.nan)
        rise = np.where(np.isclose(exp, base, rtol=ROUNDING, atol=0), 0, exp - base)
        logarithmic = estimates.logarithmic & (margin > 0)
        step = np.where(logarithmic, np.log(exp) - np.log(base), rise)
        low, high = step - margin, step + margin
        self.verdict = verdicts_of(low, high, higher)
        reason[sound & (self.verdict == "inconclusive")] = WITHIN_NOISE
        reason[sound & copied] = SAME_CODE
        self.verdict[~sound] = "inconclusive"

        bounds = (np.where(logarithmic, np.expm1(bound), bound / base) for bound in (low, high))
        changes = np.where(base > 0, [rise / base, *bounds], np.nan)
        numbers = np.array([base, exp, *changes])
        # The rows are base, exp, change, ci_low and ci_high.
        self.numbers = np.where(np.isfinite(numbers), numbers, np.nan)


def _one_for_each(executables: Indices | None, sound: Mask) -> Mask:
    """The case that stands for its executable: one with a verdict, if there is any."""
    if executables is None:
        return np.ones(len(sound), dtype=bool)
    order = np.argsort(~sound, kind="stable")
    _, firsts = np.unique(executables[order], return_index=True)
    return np.isin(np.arange(len(sound)), order[firsts])


def verdicts_of(low: Floats, high: Floats, higher: bool) -> NDArray[np.object_]:
    """Reads intervals for exp - base, on any scale. `higher` is whether that is better."""
    rose, fell = ("better", "worse") if higher else ("worse", "better")
    verdict = np.full(len(low), "inconclusive", dtype=object)
    verdict[low > 0] = rose
    verdict[high < 0] = fell
    verdict[(low == 0) & (high == 0)] = "same"
    return verdict
