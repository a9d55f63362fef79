"""When a case has enough samples for the precision that was asked for.

Stopping as soon as an interval is narrow favours samples that agree by chance, which raises the
false-alarm rate. So the rule also has a blind part: it sees each pair's two values, but not which
variant gave which. Where the variants are alike, the test then behaves nearly as if the number of
pairs had been fixed.
"""

import numpy as np

from compiler_opt.statistics import yuen
from compiler_opt.statistics.yuen import Floats

# To a blind rule a large change looks like noise. It may look once the change is beyond doubt, at
# a level that is this many times stricter than a verdict's, so that all the looks add little.
_BEYOND_DOUBT = 200


@np.errstate(all="ignore")
def half_widths(base: Floats, exp: Floats | None, tests: int, *, to_stop: bool = True) -> Floats:
    """Gives the half-width of each case's interval, in percent.

    A matrix has a row a case and a column a pair, of a family of `tests` cases. Without `to_stop`
    it leaves out the blind part, and gives the interval that a report shows.
    """
    if exp is None:  # No verdict depends on it.
        centre = np.median(base, axis=1, keepdims=True) + np.zeros_like(base)
        return _width(yuen.fit(centre, base, paired=True), tests)
    seen = yuen.fit(base, exp, paired=True)
    if not to_stop:
        return _width(seen, tests)
    step = np.where(seen.logarithmic, np.log(seen.exp) - np.log(seen.base), seen.exp - seen.base)
    certain = np.abs(step) > yuen.margin(seen.error, seen.freedom, tests * _BEYOND_DOUBT)
    blind = _width(yuen.fit(*_blinded(base, exp), paired=True), tests)
    return np.fmax(_width(seen, tests), np.where(certain, 0, blind))


def _width(fit: yuen.Fit, tests: int) -> Floats:
    margin = yuen.margin(fit.error, fit.freedom, tests)
    scale = np.maximum(np.abs(fit.base), np.abs(fit.exp))
    relative = np.where(fit.logarithmic, np.expm1(margin), margin / scale)
    return np.where(margin == 0, 0, np.nan_to_num(100 * relative, nan=np.inf))


def _blinded(base: Floats, exp: Floats) -> tuple[Floats, Floats]:
    """Hides which variant gave which value: sorts the pairs by gap, and flips every other one."""
    low, high = np.minimum(base, exp), np.maximum(base, exp)
    order = np.argsort(np.where(low > 0, high / low, high - low), axis=1)
    low, high = np.take_along_axis(low, order, 1), np.take_along_axis(high, order, 1)
    up = np.arange(base.shape[1]) % 2 == 0
    return np.where(up, low, high), np.where(up, high, low)
