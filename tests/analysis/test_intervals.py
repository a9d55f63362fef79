import numpy as np
import pytest
from compare_kit import compare_in_words
from result_fixtures import PERF, measured
from scipy import stats

from compiler_opt.statistics import yuen

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error")]


def compared(base, exp, paired=True):
    """A row of each matrix is a case."""
    return compare_in_words(
        measured({f"c{i}": row for i, row in enumerate(base)}, method=PERF),
        measured(
            {f"c{i}": row for i, row in enumerate(exp)}, method=PERF, run="r1" if paired else "r2"
        ),
    )


def trials(base, exp, paired=True, **ours):
    """One experiment for each leading index, run at once as counters of their own."""
    results = []
    for values, run in ((base, "r1"), (exp, "r1" if paired else "r2")):
        cases = {f"c{i}": row for i, row in enumerate(values[0])}
        result = measured(cases, "0", PERF, run, **ours)
        for row, of_row in zip(result.benchmarks, values.reshape(len(values), -1).T, strict=True):
            row.update((str(trial), value) for trial, value in enumerate(of_row.tolist()))
        results.append(result)
    return compare_in_words(*results)


def test_the_independent_form_agrees_with_scipy():
    chance = np.random.default_rng(1)
    base, exp = chance.lognormal(0, 0.1, 10), chance.lognormal(0.2, 0.3, 13)
    expected = stats.ttest_ind(np.log(exp), np.log(base), equal_var=False, trim=0.2)
    comparison = compared([base], [exp], paired=False)
    for row in comparison.rows.iloc[0], comparison.summary[0]:
        bounds = np.log1p([row["ci_low"], row["ci_high"]])
        assert bounds == pytest.approx(tuple(expected.confidence_interval()))


def test_the_dependent_form_is_a_paired_t_test_where_nothing_is_trimmed():
    base, exp = np.array([10, 20, 40, 30]), np.array([11, 23, 43, 34])
    expected = stats.ttest_rel(np.log(exp), np.log(base)).confidence_interval(1 - 0.05 / 2)
    row = compared([base, base], [exp, exp]).rows.iloc[0]
    assert np.log1p([row["ci_low"], row["ci_high"]]) == pytest.approx(tuple(expected))


def test_pairs_are_found_by_id_and_a_lone_sample_is_dropped():
    drift = np.array([100, 150, 120, 190, 170, 110])
    base = measured({"a": drift}, method=PERF)
    exp = measured({"a": drift * 1.003}, method=PERF)
    exp.benchmarks = exp.benchmarks[:0:-1]
    comparison = compare_in_words(base, exp)
    assert comparison.rows["change"][0] == pytest.approx(0.003)
    assert comparison.rows["verdict"][0] == "worse"
    assert comparison.warnings == []


def test_one_wild_sample_decides_nothing():
    base = 100 + np.arange(10) / 10
    exp = base[::-1] * 0.95
    exp[3] = 10_000
    assert compared([base], [exp]).rows["verdict"][0] == "better"


def test_tied_counts_do_not_pass_for_certainty():
    comparison = compared([[3, 3, 3, 3, 4]], [[4, 4, 4, 4, 3]], paired=False)
    assert comparison.rows["verdict"][0] == "inconclusive"


def test_zeros_are_compared_on_the_linear_scale():
    rows = compared([[0, 0, 0, 0], [0, 1, 0, 3]], [[50, 51, 50, 52], [1, 0, 2, 0]]).rows
    assert list(rows["verdict"]) == ["worse", "inconclusive"]
    assert list(rows["exp"]) == [50.75, 0.75]


@pytest.mark.parametrize(("drift", "paired"), [(0.03, True), (0, False)])
def test_intervals_cover_under_drift_outliers_and_shared_noise(drift, paired):
    chance = np.random.default_rng(2)
    count, cases, samples, change = 300, 12, 10, 0.05
    wander = chance.normal(0, drift, (count, 1, samples)).cumsum(axis=2)

    def side():
        shape = count, cases, samples
        of_process = chance.normal(0, 0.02, (count, 1, samples))
        wild = (chance.random(shape) < 0.03) * chance.uniform(0.3, 1.5, shape)
        return np.exp(wander + of_process + chance.normal(0, 0.01, shape) + wild)

    comparison = trials(side(), side() * (1 + change), paired)
    rows = comparison.rows
    covered = (rows["ci_low"] <= change) & (change <= rows["ci_high"])
    assert covered.groupby(rows["counter"]).all().mean() >= 0.93
    geomeans = [entry["ci_low"] <= change <= entry["ci_high"] for entry in comparison.summary]
    assert 0.92 <= np.mean(geomeans) <= 0.995
    assert np.mean([entry["verdict"] == "worse" for entry in comparison.summary]) > 0.8


def simulated(noise, pairs, seed, balanced=True, count=4000):
    """Two sides that take turns on one machine. `noise` gives the log of its slowness over time."""
    chance = np.random.default_rng(seed)
    turns = np.exp(noise(chance, (count, 2 * pairs))).reshape(count, pairs, 2)
    swap = chance.random((count, pairs)) < 0.5
    if balanced:
        swap[:, 1::2] = ~swap[:, ::2]
    return np.where(swap, turns[..., 0], turns[..., 1]), np.where(
        swap, turns[..., 1], turns[..., 0]
    )


def bounds(base, exp, tests=1):
    fit = yuen.fit(base, exp, paired=True)
    margin = yuen.margin(fit.error, fit.freedom, tests)
    return np.log(fit.exp / fit.base) - margin, np.log(fit.exp / fit.base) + margin


def calm(chance, shape):
    return chance.normal(0, 0.01, shape)


def wandering(chance, shape):
    return calm(chance, shape) + chance.normal(0, 0.005, shape).cumsum(axis=1)


def spiky(chance, shape):
    return calm(chance, shape) + (chance.random(shape) < 0.05) * chance.exponential(1, shape)


def spells(chance, shape):
    """A neighbour comes and goes, and costs 30% while it is there."""
    return calm(chance, shape) + 0.3 * ((chance.random(shape) < 0.1).cumsum(axis=1) % 2)


def slowing(chance, shape):
    return calm(chance, shape) / 5 + 0.02 * np.arange(shape[1])


@pytest.mark.parametrize("pairs", [6, 10, 30])
@pytest.mark.parametrize("noise", [calm, wandering, spiky, spells])
def test_a_cases_interval_covers_about_95_percent(noise, pairs):
    base, exp = simulated(noise, pairs, seed=3)
    for change in 0, 0.05:
        low, high = bounds(base, exp * np.exp(change))
        assert 0.93 < np.mean((low <= change) & (change <= high)) < 0.975


@pytest.mark.parametrize(
    ("balanced", "tests", "most"), [(True, 1, 0), (False, 1, 0.05), (False, 12, 0.025)]
)
def test_a_machine_that_slows_steadily_is_not_a_change(balanced, tests, most):
    low, high = bounds(*simulated(slowing, 10, seed=4, balanced=balanced), tests)
    assert np.mean((low > 0) | (high < 0)) <= most


@pytest.mark.parametrize("noise", [wandering, spiky, spells])
def test_five_percent_is_found_nine_times_in_ten_among_a_dozen_cases(noise):
    base, exp = simulated(noise, 10, seed=5)
    assert np.mean(bounds(base, exp * 1.05, tests=12)[0] > 0) > 0.9


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("wild_side", [0, 1])
def test_a_single_16x_sample_neither_makes_nor_hides_a_change(wild_side, noise, paired):
    sides = 100 * np.random.default_rng(6).lognormal(0, noise, (2, 1, 10))
    sides[wild_side, 0, 4] *= 16
    for factor, verdict in (1, "inconclusive"), (1.05, "worse"), (0.95, "better"):
        comparison = compared(sides[0], sides[1] * factor, paired)
        for row in comparison.rows.iloc[0], comparison.summary[0]:
            assert row["verdict"] == verdict
            assert row["change"] == pytest.approx(factor - 1, abs=0.003)


def test_there_is_no_floor():
    base, exp = simulated(lambda *given: calm(*given) / 1e4, 10, seed=7, count=1)
    assert compared(base, exp * 1.00001).rows["verdict"][0] == "worse"


def test_pairs_get_the_trimmed_mean_of_their_log_ratios():
    base, exp = simulated(spiky, 10, seed=8, count=1)
    logs = np.log(exp[0] * 1.5 / base[0])
    winsorized = stats.mstats.winsorize(logs, (0.2, 0.2))
    margin = stats.t.ppf(0.975, 5) * np.sqrt(10 * winsorized.var() / (6 * 5))
    row = compared(base, exp * 1.5).rows.iloc[0]
    assert np.log1p([row["ci_low"], row["change"], row["ci_high"]]) == pytest.approx(
        stats.trim_mean(logs, 0.2) + np.array([-margin, 0, margin])
    )
    assert row["exp"] / row["base"] - 1 == pytest.approx(row["change"])


@pytest.mark.parametrize(("layouts", "least", "most"), [(1, 0.08, 0.13), (10, 0.035, 0.07)])
def test_over_many_layouts_the_cases_and_the_geomean_share_five_percent(layouts, least, most):
    sides = (side.reshape(1000, 12, 10) for side in simulated(calm, 10, seed=20, count=12000))
    cycles = dict.fromkeys(map(str, range(1000)), PERF | {"event": "type=0,config=0"})
    comparison = trials(*sides, counters=cycles, executables={"bench": {"layouts": layouts}})
    rows = comparison.rows
    false = {*rows["counter"][rows["verdict"] != "inconclusive"]}
    false |= {each["counter"] for each in comparison.summary if each["verdict"] != "inconclusive"}
    assert least < len(false) / 1000 < most
