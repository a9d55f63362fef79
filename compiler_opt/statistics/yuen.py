"""Comparison of 20% trimmed means, for many cases at once.

Separate samples get Yuen's (1974) two-sample form. Pairs get Tukey and McLaughlin's (1963)
one-sample form on their log ratios or, where there are zeros, Wilcox's `yuend`.
Each matrix has a row a case and a column a sample.
"""

import dataclasses

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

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


@np.errstate(all="ignore")
def fit(base: Floats, exp: Floats, paired: bool) -> Fit:
    logarithmic = (base.min(axis=1) > 0) & (exp.min(axis=1) > 0)
    a, b = _Trimmed(base, logarithmic), _Trimmed(exp, logarithmic)
    step = np.where(logarithmic, np.log(b.centre / a.centre), b.centre - a.centre)
    base_spread, exp_spread = a.spread(step), b.spread(step)
    # On the linear scale, a small change of a value over the value is the change of its log.
    of_base = base_spread / np.where(logarithmic, 1, a.centre)[:, None]
    of_exp = exp_spread / np.where(logarithmic, 1, b.centre)[:, None]
    if not paired:
        x, y = _squares(base_spread), _squares(exp_spread)
        freedom = 1 / ((x / (x + y)) ** 2 / (a.kept - 1) + (y / (x + y)) ** 2 / (b.kept - 1))
        return Fit(a.centre, b.centre, logarithmic, np.sqrt(x + y), freedom, (of_base, of_exp))

    # A busy machine has fast and slow spells. They cancel within a pair, and trimming the ratios
    # drops the pairs that straddle two. If a side is constant, its ratios say nothing new.
    spread, influence, exp_centre = exp_spread - base_spread, of_exp - of_base, b.centre.copy()
    noisy = logarithmic & base_spread.any(axis=1) & exp_spread.any(axis=1)
    ratios = _Trimmed(exp[noisy] / base[noisy], logarithmic[noisy])
    exp_centre[noisy] = a.centre[noisy] * ratios.centre
    spread[noisy] = influence[noisy] = ratios.spread(np.log(ratios.centre), ratios.mirrored())
    freedom = np.full(len(base), a.kept - 1.0)
    return Fit(a.centre, exp_centre, logarithmic, np.sqrt(_squares(spread)), freedom, (influence,))


def margin(error: Floats, freedom: Floats, tests: int) -> Floats:
    """Half the width of intervals that all hold together 95% of the time (Bonferroni)."""
    width = np.where(error == 0, 0.0, np.nan)
    spread = error > 0
    if not spread.any():
        return width
    from scipy import special  # Exact counts need not wait for it.

    distinct, which = np.unique(freedom[spread], return_inverse=True)
    width[spread] = -special.stdtrit(distinct, _ALPHA / 2 / max(tests, 1))[which] * error[spread]
    return width


def families(cases: int, many_layouts: bool) -> int:
    """Among how many families of verdicts a counter's 5% is shared: the cases', and the geomean's.

    A reader takes either for a change in the code, and with 5% each one run in ten would have a
    false one. Verdicts on one binary are left as release 0.1.0 gave them.
    """
    return 2 if cases > 1 and many_layouts else 1


class _Trimmed:
    def __init__(self, values: Floats, logarithmic: Mask) -> None:
        count = values.shape[1]
        cut = int(_TRIM * count)
        self.kept = count - 2 * cut
        ordered = np.sort(values, axis=1)[:, cut : count - cut]
        # Working around a middle sample keeps rounding from turning equal samples into a change.
        middle = ordered[:, [self.kept // 2]]

        def scaled(matrix: Floats) -> Floats:
            return np.where(logarithmic[:, None], np.log(matrix / middle), matrix - middle)

        self._all, self._inner, self._origin = scaled(values), scaled(ordered), np.log(middle)
        offset = self._inner.mean(axis=1)
        self.centre = np.where(logarithmic, middle[:, 0] * np.exp(offset), middle[:, 0] + offset)

    def mirrored(self) -> Mask:
        """The log ratios that are the kept ones with the other sign.

        On a machine that slows steadily, whichever side ran second loses by the same amount. If
        that was mostly one side, the other pairs look wild, yet they are all that shows the noise.
        """
        low, high = self._inner[:, :1], self._inner[:, -1:]
        low, high = low - 2 * (high - low), high + 2 * (high - low)
        zero = -self._origin
        image = 2 * zero - self._all
        found: Mask = (low <= image) & (image <= high) & ((zero < low) | (high < zero))
        return found

    def spread(self, step: Floats, tame: Mask | bool = False) -> Floats:
        """Winsorized deviations, scaled so that their squares sum to the centre's variance."""
        low, high = self._inner[:, :1], self._inner[:, -1:]
        # Small counts often tie, and winsorizing would wipe out all the noise that was seen. The
        # odd samples then count, but for no more than the change, so that none can outweigh it.
        reach = np.where(low == high, np.where(step == 0, np.inf, np.abs(step))[:, None], 0)
        winsorized = np.where(tame, self._all, self._all.clip(low - reach, high + reach))
        deviations = winsorized - winsorized.mean(axis=1, keepdims=True)
        scaled: Floats = deviations / np.sqrt(self.kept * (self.kept - 1))
        return scaled


def _squares(matrix: Floats) -> Floats:
    total: Floats = (matrix**2).sum(axis=1)
    return total
