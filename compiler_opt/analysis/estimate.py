"""From one counter's samples to each case's two values and the error of their difference."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from compiler_opt.analysis.cases import Matching, Sides
from compiler_opt.results.table import Floats, Indices, Mask, Table, Values
from compiler_opt.statistics import yuen


class CounterSamples(NamedTuple):
    """One side's samples of one counter."""

    case: Indices
    sample: Indices  # Its place in the side's table.
    value: Floats

    def ordered(self, pairs: Indices) -> "CounterSamples":
        """Sorts the samples by case and then by pair, as our own files already are."""
        pair = pairs[self.sample]
        key = self.case * (pair.max(initial=0) + 2) + pair
        return self if (key[1:] >= key[:-1]).all() else self.take(np.argsort(key, kind="stable"))

    def take(self, which: Indices | Mask) -> "CounterSamples":
        if which.dtype == bool and which.all():
            return self
        return CounterSamples(self.case[which], self.sample[which], self.value[which])

    def ranges(self, values: Floats, cases: int) -> Floats:
        """Gives a row of each case's least value and a row of its greatest, with NaN for none."""
        bounds = np.full((2, cases), np.nan)
        np.fmin.at(bounds[0], self.case, values)
        np.fmax.at(bounds[1], self.case, values)
        return bounds

    def counts(self, cases: int) -> Indices:
        return np.bincount(self.case, minlength=cases)

    def vary(self, cases: int) -> Mask:
        steps = (self.case[1:] == self.case[:-1]) & (self.value[1:] != self.value[:-1])
        return np.bincount(self.case[1:][steps], minlength=cases) > 0


def collect(
    sides: Sides, matching: Matching, columns: tuple[str | None, str | None]
) -> tuple[Indices, CounterSamples, CounterSamples]:
    """Gives the matched cases that have a counter, and each side's samples of it.

    The samples number the cases by their place in that list.
    """
    return collect_values(matching, [*map(Table.values, sides, columns)])


def collect_values(
    matching: Matching, columns: Sequence[Values]
) -> tuple[Indices, CounterSamples, CounterSamples]:
    found = []
    for (samples, values), case_of_sample in zip(columns, matching.case_of_sample, strict=True):
        own = CounterSamples(case_of_sample[samples], samples, values)
        found.append(own.take(own.case >= 0))
    present = np.zeros(len(matching.cases), bool)
    present[found[0].case] = present[found[1].case] = True
    cases, numbers = np.flatnonzero(present), np.empty(len(present), np.intp)
    numbers[cases] = np.arange(len(cases))
    base, exp = (own._replace(case=numbers[own.case]) for own in found)
    return cases, base, exp


class Estimates:
    """Holds one counter's estimates.

    Each array has an entry a case, NaN where there are too few samples.
    """

    def __init__(
        self, base: CounterSamples, exp: CounterSamples, pairs: list[Indices], cases: int
    ) -> None:
        base, exp = base.ordered(pairs[0]), exp.ordered(pairs[1])
        self.vary = base.vary(cases) | exp.vary(cases)
        base, exp, self.paired = _pair_up(base, exp, pairs, cases)
        base_count, exp_count = base.counts(cases), exp.counts(cases)
        self.fewest = np.minimum(base_count, exp_count)
        self.base, self.exp, self.error, self.freedom = np.full((4, cases), np.nan)
        self.drift = 0.0  # What the machine may have added to the logarithm of an unpaired change.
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

    def margins_for_drift(self) -> Floats:
        scale = np.where(self.logarithmic, 1, np.fmax(np.abs(self.base), np.abs(self.exp)))
        return np.where(self.paired, 0, self.drift * scale)

    def margin_of_log_sum(self, included: Mask, tests: int) -> float:
        """Half the width of the interval for the sum of these cases' log(exp / base).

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
        drift = self.drift * int((included & ~self.paired).sum())
        if weight == 0:
            return drift
        error, freedom = np.sqrt([(sums**2).sum()]), np.array([weighted_freedom / weight])
        return float(yuen.margin(error, freedom, tests)[0]) + drift


def pair_numbers(sides: Sides) -> list[Indices]:
    """Numbers each sample's (run, pair) alike on both sides. A sample without them gets -1."""
    runs = {run: number for number, run in enumerate(sides[0].run.names + sides[1].run.names)}
    runs[None] = -1
    run = np.concatenate(
        [
            np.array([runs[name] for name in side.run.names], np.intp)[side.run.numbers]
            for side in sides
        ]
    )
    pairs, pair = np.unique(np.append(sides[0].pair, sides[1].pair), return_inverse=True)
    numbers = np.where((run >= 0) & ~np.isnan(pairs)[pair], run * len(pairs) + pair, -1)
    return np.split(numbers, [len(sides[0].pair)])


def _pair_up(
    base: CounterSamples, exp: CounterSamples, pairs: list[Indices], cases: int
) -> tuple[CounterSamples, CounterSamples, Mask]:
    """Where most of a case's samples have a partner, drops those that lack one."""
    base_pair, exp_pair = pairs[0][base.sample], pairs[1][exp.sample]
    stride = max(base_pair.max(initial=0), exp_pair.max(initial=0)) + 2
    of_base, of_exp = base.case * stride + base_pair, exp.case * stride + exp_pair
    base_shared = exp_shared = (base_pair >= 0) & _single(of_base)
    if not np.array_equal(of_base, of_exp):
        base_shared &= np.isin(of_base, of_exp[_single(of_exp)])
        exp_shared = np.isin(of_exp, of_base[base_shared])
    shared = np.bincount(base.case[base_shared], minlength=cases)
    paired = (shared >= 2) & (2 * shared > np.minimum(base.counts(cases), exp.counts(cases)))
    return (
        base.take(~paired[base.case] | base_shared),
        exp.take(~paired[exp.case] | exp_shared),
        paired,
    )


def _single(ordered: Indices) -> Mask:
    steps: Mask = np.diff(ordered, prepend=-2, append=-2) != 0
    return steps[1:] & steps[:-1]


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
