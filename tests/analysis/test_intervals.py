import numpy as np
import pytest
from result_fixtures import PERF, measured
from scipy import stats

from compiler_opt.analysis.comparison import compare_results

pytestmark = pytest.mark.filterwarnings("error")


def compared(base, exp, paired=True):
    """A row of each matrix is a case."""
    return compare_results(
        measured({f"c{i}": row for i, row in enumerate(base)}, method=PERF),
        measured(
            {f"c{i}": row for i, row in enumerate(exp)}, method=PERF, run="r1" if paired else "r2"
        ),
    )


def trials(base, exp, paired=True):
    """One experiment for each leading index, run at once as counters of their own."""
    results = []
    for values, run in ((base, "r1"), (exp, "r1" if paired else "r2")):
        result = measured({f"c{i}": row for i, row in enumerate(values[0])}, "0", PERF, run)
        for row, of_row in zip(result.benchmarks, values.reshape(len(values), -1).T, strict=True):
            row.update((str(trial), value) for trial, value in enumerate(of_row.tolist()))
        results.append(result)
    return compare_results(*results)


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
    comparison = compare_results(base, exp)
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
