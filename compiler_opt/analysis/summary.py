"""One counter over all cases: the geometric mean of the changes, and the change of the totals."""

import math
from collections import Counter

import numpy as np

from compiler_opt.analysis.counters import SelectedCounter
from compiler_opt.analysis.estimate import Estimates
from compiler_opt.analysis.verdicts import (
    ROUNDING,
    SAME_CODE,
    VERDICTS,
    WITHIN_NOISE,
    Verdicts,
    verdicts_of,
)
from compiler_opt.results.model import Row
from compiler_opt.results.remarks import Remark, remark

_TRAITS = ("unit", "higher_is_better", "per_executable", "automatic")


def summarize(counter: SelectedCounter, estimates: Estimates, verdicts: Verdicts) -> Row:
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
        margin = estimates.margin_of_log_sum(positive & verdicts.tested, verdicts.families) / count
    total, rise = base[used].sum(), (exp[used] - base[used]).sum()

    tally = Counter(verdicts.verdict[verdicts.counted].tolist())
    reasons = Counter(verdicts.reason[used].tolist())
    if sound:
        of_zeros = set(verdicts.verdict[used & ~positive])
        verdict, reason = _verdict(counter.higher_is_better, mean, margin, rise, of_zeros)
    else:
        verdict = "inconclusive"
        reason = reasons.most_common(1)[0][0] if reasons else remark("no_pair_of_values")
    return {
        "counter": counter.name,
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
        "same_code_cases": reasons[SAME_CODE],
        **{trait: getattr(counter, trait) for trait in _TRAITS},
    }


def _verdict(
    higher: bool, mean: float, margin: float, rise: float, of_zeros: set[str]
) -> tuple[str, Remark | None]:
    """The geomean decides, but it cannot see spills that went from 0 to 5,000."""
    verdict, of_totals = verdicts_of(
        np.array([mean - margin, rise]), np.array([mean + margin, rise]), higher
    )
    moved = of_zeros & {"better", "worse"}
    if verdict == "same" or math.isnan(mean):
        if len(moved) == 2:
            return "inconclusive", remark("zeros_differ")
        verdict = next(iter(moved), "inconclusive" if "inconclusive" in of_zeros else "same")
    elif verdict not in ("inconclusive", of_totals) and of_totals in moved:
        return "inconclusive", remark("zeros_turn_totals")
    return verdict, WITHIN_NOISE if verdict == "inconclusive" else None


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
