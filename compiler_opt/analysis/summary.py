"""One counter over all cases: the geometric mean of the changes, and the change of the totals."""

import math
from collections import Counter

import numpy as np

from compiler_opt.analysis.estimate import Estimates
from compiler_opt.analysis.side import Mask
from compiler_opt.analysis.verdicts import ROUNDING, SAME_CODE, WITHIN_NOISE, Verdicts, verdicts_of
from compiler_opt.results.model import Row

VERDICTS = ("better", "worse", "same", "inconclusive")


def summarize(
    counter: str, estimates: Estimates, verdicts: Verdicts, higher: bool | None = None
) -> Row:
    base, exp = estimates.base, estimates.exp
    both = verdicts.counted & ~np.isnan(base) & ~np.isnan(exp)
    # A few cases without a verdict must not spoil the summary. If none has one, the numbers are
    # still worth showing, as inconclusive.
    sound = bool(verdicts.judged.any())
    used = verdicts.judged if sound else both
    positive = used & (base > 0) & (exp > 0)
    count = int(positive.sum())

    mean = margin = math.nan
    if count:
        mean = float(np.log(exp[positive] / base[positive]).mean())
        mean = 0.0 if abs(mean) < ROUNDING / count else mean
    if count and sound:
        margin = estimates.margin_of_log_sum(positive & verdicts.tested) / count
    total, rise = base[used].sum(), (exp[used] - base[used]).sum()

    of_cases = verdicts.table["verdict"].to_numpy()
    tally = Counter(of_cases[verdicts.counted].tolist())
    if sound:
        verdict, reason = _verdict(
            counter, higher, mean, margin, rise, set(of_cases[used & ~positive])
        )
    else:
        verdict, reason = "inconclusive", _usual_reason(verdicts, both)
    return {
        "counter": counter,
        "change": _finite(np.expm1(mean)),
        "ci_low": _finite(np.expm1(mean - margin)),
        "ci_high": _finite(np.expm1(mean + margin)),
        "verdict": verdict,
        "reason": reason,
        "total_change": _finite(rise / total) if total > 0 else None,
        "cases": count,
        "zero_cases": int((used & ~positive).sum()),
        "unjudged_cases": int((verdicts.counted & ~used).sum()),
        **{name: tally[name] for name in VERDICTS},
        "same_code_cases": int((verdicts.table["reason"].to_numpy()[used] == SAME_CODE).sum()),
    }


def _verdict(
    counter: str, higher: bool | None, mean: float, margin: float, rise: float, of_zeros: set[str]
) -> tuple[str, str]:
    """The geomean decides, but it cannot see spills that went from 0 to 5,000."""
    verdict, of_totals = verdicts_of(
        counter, np.array([mean - margin, rise]), np.array([mean + margin, rise]), higher
    )
    moved = of_zeros & {"better", "worse"}
    if verdict == "same" or math.isnan(mean):
        if len(moved) == 2:
            return "inconclusive", "cases with a zero go both ways"
        verdict = next(iter(moved), "inconclusive" if "inconclusive" in of_zeros else "same")
    elif verdict not in ("inconclusive", of_totals) and of_totals in moved:
        return "inconclusive", "cases with a zero turn the totals the other way"
    return verdict, WITHIN_NOISE if verdict == "inconclusive" else ""


def _usual_reason(verdicts: Verdicts, both: Mask) -> str:
    reasons = verdicts.table["reason"][both]
    return str(reasons.value_counts().idxmax()) if len(reasons) else "no case has both values"


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
