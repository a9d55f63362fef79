"""From one counter's samples to each case's two values and the error of their difference."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd

from compiler_opt.analysis.side import Floats, Indices, Mask, Side, numbered
from compiler_opt.statistics import yuen


@dataclasses.dataclass(frozen=True)
class Samples:
    """One side's samples of one counter, ordered by case and then by pair."""

    case: Indices
    pair: Indices  # -1 without run and pair ids.
    value: Floats

    @classmethod
    def collect(cls, case: Indices, pair: Indices, value: Floats) -> "Samples":
        used = np.flatnonzero((case >= 0) & ~np.isnan(value))
        # A stable sort is quick on what is already in order, as our own files are.
        order = np.argsort(case[used] * (pair.max(initial=0) + 2) + pair[used], kind="stable")
        return cls(case, pair, value).take(used[order])

    def take(self, which: Indices | Mask) -> "Samples":
        return Samples(self.case[which], self.pair[which], self.value[which])

    def counts(self, cases: int) -> Indices:
        return np.bincount(self.case, minlength=cases)

    def vary(self, cases: int) -> Mask:
        steps = (self.case[1:] == self.case[:-1]) & (self.value[1:] != self.value[:-1])
        return np.bincount(self.case[1:][steps], minlength=cases) > 0


class Estimates:
    """Each array has an entry a case, NaN where there are too few samples."""

    def __init__(self, base: Samples, exp: Samples, cases: int) -> None:
        self.vary = base.vary(cases) | exp.vary(cases)
        base, exp, self.paired = _pair_up(base, exp, cases)
        base_count, exp_count = base.counts(cases), exp.counts(cases)
        self.fewest = np.minimum(base_count, exp_count)
        self.base, self.exp, self.error, self.freedom = np.full((4, cases), np.nan)
        self.logarithmic = np.zeros(cases, dtype=bool)
        self._fits: list[tuple[Indices, yuen.Fit]] = []
        base_start, exp_start = base_count.cumsum() - base_count, exp_count.cumsum() - exp_count
        # Two of a case's equal samples say as much as all of them.
        base_count, exp_count = (
            np.where(self.vary, count, count.clip(max=2)) for count in (base_count, exp_count)
        )
        for group in _alike(base_count, exp_count, self.paired):
            fit = yuen.fit(
                _matrix(base.value, base_start[group], base_count[group[0]]),
                _matrix(exp.value, exp_start[group], exp_count[group[0]]),
                paired=bool(self.paired[group[0]]),
            )
            self.base[group], self.exp[group] = fit.base, fit.exp
            self.error[group], self.freedom[group] = fit.error, fit.freedom
            self.logarithmic[group] = fit.logarithmic
            self._fits.append((group, fit))
        self.measured = ~(np.isnan(self.base) & np.isnan(self.exp))

    def margin_of_log_sum(self, included: Mask) -> float:
        """Half the width of a 95% interval for the sum of these cases' log(exp / base).

        Cases share processes and moments, so their errors are not independent. Adding up the
        cases within each repetition before squaring keeps what they have in common.
        """
        parts = [
            (part, influence[included[group]], fit.freedom[included[group]])
            for group, fit in self._fits
            if included[group].any()
            for part, influence in enumerate(fit.influence)
        ]
        sums = np.zeros((2, max((influence.shape[1] for _, influence, _ in parts), default=0)))
        weight = weighted_freedom = 0.0
        for part, influence, freedom in parts:
            sums[part, : influence.shape[1]] += influence.sum(axis=0)
            variance = (influence**2).sum(axis=1)
            weight += variance.sum()
            weighted_freedom += np.nansum(variance * freedom)
        if weight == 0:
            return 0.0
        error, freedom = np.sqrt([(sums**2).sum()]), np.array([weighted_freedom / weight])
        return float(yuen.margin(error, freedom, tests=1)[0])


def pair_numbers(base: Side, exp: Side) -> tuple[Indices, Indices]:
    """A number for each (run, pair), the same on both sides."""
    ids = [side.samples.reindex(columns=["run", "pair"]) for side in (base, exp)]
    run, runs = numbered(np.concatenate([own["run"].to_numpy(dtype=object) for own in ids]))
    if None in runs:
        run[run == runs.index(None)] = -1
    pair, pairs = pd.factorize(pd.concat([own["pair"].astype("Int64") for own in ids]), sort=True)
    numbers = np.where((run >= 0) & (pair >= 0), run * len(pairs) + pair, -1)
    return numbers[: len(base.samples)], numbers[len(base.samples) :]


def _pair_up(base: Samples, exp: Samples, cases: int) -> tuple[Samples, Samples, Mask]:
    """Where most of a case's samples have a partner, drops those that lack one."""
    stride = max(base.pair.max(initial=0), exp.pair.max(initial=0)) + 2
    of_base, of_exp = (side.case * stride + side.pair for side in (base, exp))
    first = np.searchsorted(of_exp, of_base)
    partners = np.searchsorted(of_exp, of_base, side="right") - first
    repeated = (np.diff(of_base, prepend=-2) == 0) | (np.diff(of_base, append=-2) == 0)
    base_shared = (base.pair >= 0) & (partners == 1) & ~repeated
    exp_shared = np.zeros(len(of_exp), dtype=bool)
    exp_shared[first[base_shared]] = True
    pairs = np.bincount(base.case[base_shared], minlength=cases)
    paired = (pairs >= 2) & (2 * pairs > np.minimum(base.counts(cases), exp.counts(cases)))
    return (
        base.take(~paired[base.case] | base_shared),
        exp.take(~paired[exp.case] | exp_shared),
        paired,
    )


def _alike(base_count: Indices, exp_count: Indices, paired: Mask) -> Iterator[Indices]:
    """Groups of cases whose samples fit one pair of matrices."""
    kind = (base_count * (exp_count.max(initial=0) + 1) + exp_count) * 2 + paired
    order = np.argsort(kind, kind="stable")
    yield from filter(len, np.split(order, np.flatnonzero(np.diff(kind[order])) + 1))


def _matrix(values: Floats, starts: Indices, count: int) -> Floats:
    if count == 0:
        return np.full((len(starts), 1), np.nan)
    matrix: Floats = values[starts[:, None] + np.arange(count)]
    return matrix
