"""Yuen's comparison of 20% trimmed means, for many cases at once.

The two-sample form is Yuen's (1974), the dependent-samples form Wilcox's `yuend`.
Each matrix has a row a case and a column a sample.
"""

import dataclasses

import numpy as np
from scipy import special

from compiler_opt.analysis.side import Floats, Mask

_TRIM = 0.2
_ALPHA = 0.05


@dataclasses.dataclass(frozen=True)
class Fit:
    base: Floats
    exp: Floats
    logarithmic: Mask
    error: Floats  # Standard error of log(exp / base), or of exp - base where not logarithmic.
    freedom: Floats
    # Each sample's (or pair's) share in the error of log(exp / base). Its squares sum to that
    # error's square, and sums over cases give the error of a geomean.
    influence: tuple[Floats, ...]


def fit(base: Floats, exp: Floats, paired: bool) -> Fit:
    logarithmic = (base.min(axis=1) > 0) & (exp.min(axis=1) > 0)
    base_centre, base_spread, base_kept = _trim(base, logarithmic)
    exp_centre, exp_spread, exp_kept = _trim(exp, logarithmic)
    if paired:
        variance = _squares(exp_spread - base_spread)
        freedom = np.full(len(base), base_kept - 1.0)
    else:
        a, b = _squares(base_spread), _squares(exp_spread)
        variance = a + b
        freedom = 1 / ((a / variance) ** 2 / (base_kept - 1) + (b / variance) ** 2 / (exp_kept - 1))

    # On the linear scale, a small change of a value over the value is the change of its log.
    of_base = base_spread / np.where(logarithmic, 1, base_centre)[:, None]
    of_exp = exp_spread / np.where(logarithmic, 1, exp_centre)[:, None]
    influence = (of_exp - of_base,) if paired else (of_base, of_exp)
    return Fit(base_centre, exp_centre, logarithmic, np.sqrt(variance), freedom, influence)


def margin(error: Floats, freedom: Floats, tests: int) -> Floats:
    """Half the width of intervals that all hold together 95% of the time (Bonferroni)."""
    width = np.where(error == 0, 0.0, np.nan)
    spread = error > 0
    distinct, which = np.unique(freedom[spread], return_inverse=True)
    width[spread] = -special.stdtrit(distinct, _ALPHA / 2 / max(tests, 1))[which] * error[spread]
    return width


def _trim(values: Floats, logarithmic: Mask) -> tuple[Floats, Floats, int]:
    """The trimmed mean, scaled winsorized deviations, and how many samples are kept."""
    count = values.shape[1]
    cut = int(_TRIM * count)
    kept = count - 2 * cut
    # Working around a middle sample keeps rounding from turning equal samples into a change.
    middle = np.sort(values, axis=1)[:, [count // 2]]
    scaled = np.where(logarithmic[:, None], np.log(values) - np.log(middle), values - middle)
    ordered = np.sort(scaled, axis=1)[:, cut : count - cut]
    offset = ordered.mean(axis=1)
    centre = np.where(logarithmic, middle[:, 0] * np.exp(offset), middle[:, 0] + offset)

    # Small counts often tie. Winsorizing would then wipe out all the noise that was seen.
    tied = ordered[:, :1] == ordered[:, -1:]
    winsorized = np.where(tied, scaled, scaled.clip(ordered[:, :1], ordered[:, -1:]))
    deviations = winsorized - winsorized.mean(axis=1, keepdims=True)
    return centre, deviations / np.sqrt(kept * (kept - 1)), kept


def _squares(matrix: Floats) -> Floats:
    total: Floats = (matrix**2).sum(axis=1)
    return total
