import dataclasses
import math

import pytest
from compare_kit import compare_in_words
from result_fixtures import EXACT, PERF, failure, google_row, measured, plain

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.analysis.ranking import rank
from compiler_opt.errors import UsageError
from compiler_opt.report.frames import compare, load, samples
from compiler_opt.report.headline import headline

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error")]


def verdicts(comparison):
    return list(comparison.rows["verdict"])


def warned(comparison, text):
    return any(text in warning for warning in comparison.warnings)


def test_exact_counts_need_no_test_and_have_no_floor():
    comparison = compare_in_words(
        measured({"a": [1e12], "b": [8, 8], "c": [5]}),
        measured({"a": [1e12 + 1], "b": [4, 4], "c": [5, 5]}, run="other"),
    )
    assert verdicts(comparison) == ["worse", "better", "same"]
    assert list(comparison.rows["change"]) == [1e-12, -0.5, 0]
    assert comparison.summary[0]["change"] == pytest.approx(0.5 ** (1 / 3) - 1)
    assert comparison.warnings == []


def test_exact_counts_that_vary_are_noisy():
    comparison = compare_in_words(measured({"a": [100, 110]}), measured({"a": [112, 101]}))
    assert verdicts(comparison) == ["inconclusive"]
    assert warned(comparison, "vary")


def test_zeros_keep_their_verdicts_but_leave_the_geomean():
    comparison = compare_in_words(
        measured({"a": [0], "b": [0], "c": [5], "d": [10]}),
        measured({"a": [5], "b": [0], "c": [0], "d": [20]}),
    )
    assert verdicts(comparison) == ["worse", "same", "better", "worse"]
    assert list(comparison.rows["change"]) == pytest.approx([math.nan] * 2 + [-1, 1], nan_ok=True)
    [entry] = comparison.summary
    assert (entry["change"], entry["cases"], entry["zero_cases"]) == (1, 1, 3)
    assert entry["total_change"] == pytest.approx(25 / 15 - 1)


@pytest.mark.parametrize(
    ("zero", "other", "verdict"),
    [(0, 100, "same"), (5, 100, "worse"), (5, 50, "better"), (5000, 99, "inconclusive")],
)
def test_the_summary_verdict_does_not_overlook_new_spills(zero, other, verdict):
    comparison = compare_in_words(
        measured({"a": [0], "b": [100]}), measured({"a": [zero], "b": [other]})
    )
    assert comparison.summary[0]["verdict"] == verdict


def test_one_noisy_sample_is_inconclusive():
    comparison = compare_in_words(plain(google_row("a", 1, "us")), plain(google_row("a", 2000)))
    [row] = comparison.rows.to_dict("records")
    assert (row["counter"], row["change"], row["verdict"]) == ("time", 1, "inconclusive")
    assert "one sample" in row["reason"]
    assert comparison.summary[0]["change"] == 1
    assert comparison.summary[0]["verdict"] == "inconclusive"


def test_a_higher_rate_is_better():
    base, exp = (
        plain(*(google_row("a", items_per_second=rate + i) for i in range(5))) for rate in (50, 99)
    )
    comparison = compare_in_words(base, exp, ["items_per_second"])
    assert verdicts(comparison) == ["better"]
    assert comparison.summary[0]["verdict"] == "better"
    assert warned(comparison, "drift")


@pytest.mark.parametrize(
    ("base", "exp", "reason"),
    [
        (EXACT, PERF, "unlike engines (exact against perf)"),
        (EXACT, {}, "unlike engines"),
        (EXACT, EXACT | {"region": "process"}, "unlike regions"),
        (PERF | {"event": "r81d0"}, PERF | {"event": "r129"}, "unlike events"),
    ],
)
def test_unlike_methods_get_no_verdict(base, exp, reason):
    comparison = compare_in_words(
        measured({"a": [1, 1]}, method=base), measured({"a": [2, 2]}, method=exp)
    )
    assert verdicts(comparison) == [comparison.summary[0]["verdict"]] == ["inconclusive"]
    assert reason in comparison.rows["reason"][0]
    assert warned(comparison, reason)


def test_an_override_affects_only_its_executable():
    override = {"y": {"counters": {"loads": {"region": "process"}}}}
    comparison = compare_in_words(
        measured({("x", "a"): [1], ("y", "b"): [1]}),
        measured({("x", "a"): [2], ("y", "b"): [900]}, executables=override),
    )
    assert verdicts(comparison) == ["worse", "inconclusive"]
    assert (comparison.summary[0]["change"], comparison.summary[0]["unjudged_cases"]) == (1, 1)


def test_fixed_iterations_must_agree_but_timed_ones_need_not():
    base, exp = measured({"a": [1], "b": [1]}), measured({"a": [2], "b": [2]})
    exp.benchmarks[0]["iterations"] = 7
    base.benchmarks.append(google_row("b", executable="bench", iterations=123))
    exp.benchmarks.append(google_row("b", executable="bench", iterations=456))
    reasons = list(compare_in_words(base, exp).rows["reason"])
    assert reasons == ["unlike fixed iterations", "", "one sample cannot show the noise"]


def test_cases_match_by_name_only_where_it_is_unique():
    comparison = compare_in_words(
        measured({("x", "twice"): [1], ("y", "twice"): [2], ("x", "once"): [3]}),
        measured({("z", "twice"): [9], ("y", "twice"): [4], ("z", "once"): [6], ("z", "new"): [1]}),
    )
    assert comparison.rows[["executable", "name", "exp"]].to_numpy().tolist() == [
        ["y", "twice", 4],
        ["x", "once", 6],
    ]
    assert [tuple(case.values()) for case in comparison.unmatched] == [
        ("base", "x", "twice"),
        ("exp", "z", "twice"),
        ("exp", "z", "new"),
    ]
    assert warned(comparison, "several executables")


def test_a_failure_under_one_variant_comes_first_and_blocks_the_verdict():
    comparison = compare_in_words(
        measured({"a": [9], "b": [9], "s": [1]}, failures=[failure("both")]),
        measured(
            {"a": [1]},
            failures=[failure("s", "skipped"), failure("both"), failure("a"), failure("b")],
        ),
    )
    assert [(row["name"], row["possible_miscompile"]) for row in comparison.failures] == [
        ("a", True),
        ("b", True),
        ("both", False),
        ("both", False),
        ("s", False),
    ]
    assert verdicts(comparison) == ["inconclusive"]
    assert comparison.unmatched == []


def test_a_side_without_samples_still_shows_its_failures():
    exp = measured({}, failures=[failure("")], complete=False)
    comparison = compare_in_words(measured({"a": [1]}), exp, ["loads"])
    assert comparison.rows.empty
    assert comparison.failures[0]["possible_miscompile"]
    assert warned(comparison, "interrupted")


def test_counter_names_match_in_any_letter_case():
    base, exp = measured({"a": [1]}, "LOADS"), measured({"a": [2]}, "loads")
    assert verdicts(compare_in_words(base, exp)) == ["worse"]
    assert list(compare_in_words(base, exp, ["Loads", "loads"]).rows["counter"]) == ["Loads"]
    with pytest.raises(UsageError, match="Did you mean 'loads'"):
        compare_in_words(base, exp, ["lods"])


def test_a_counter_that_one_side_lacks_is_never_dropped_silently():
    base, exp = plain(google_row("a", x=1), google_row("b")), plain(google_row("a"))
    assert warned(compare_in_words(base, exp), "'x' is not compared")
    with pytest.raises(UsageError, match="no counter 'x' in exp"):
        compare_in_words(base, exp, ["x"])
    exp.benchmarks.append(google_row("b", x=1))
    reasons = list(compare_in_words(base, exp, ["x"]).rows["reason"])
    assert reasons == ["no value in exp", "no value in base"]


def test_the_api_takes_paths_and_filtered_frames(tmp_path):
    exp = measured({"a": [2], "b": [3]}, failures=[failure("c")])
    measured({"a": [1], "b": [1]}).write(tmp_path / "base.json")
    rows = compare(str(tmp_path / "base.json"), samples(exp).query("name == 'a'"))
    assert rows[["name", "change", "verdict"]].to_numpy().tolist() == [["a", 1, "worse"]]
    assert [case["name"] for case in rows.attrs["unmatched"]] == ["b"]
    assert rows.attrs["failures"][0]["name"] == "c"
    assert rows.head().attrs["summary"] is rows.attrs["summary"]
    assert load(tmp_path / "base.json").attrs["context"]["optbench"]["format_version"] == 1


def test_a_warning_tells_apart_the_cases_that_share_a_name():
    def printing(answer):
        cases = {case: [1, 1] for case in [("a", "run"), ("b", "run"), ("b", "own")]}
        outputs = {"outputs": {"run": answer, "own": answer}}
        return measured(cases, executables={"a": outputs, "b": outputs})

    comparison = compare_in_words(printing("1"), printing("2"))
    assert warned(comparison, "differ in run in a, run in b, own, which")


@pytest.mark.parametrize(("engine", "count"), [("perf", 2), ("memory", 0)])
def test_memory_is_not_doubted_for_drift_or_a_busy_core(engine, count):
    method = {"engine": engine, "noisy": True}
    sides = (measured({"a": [5, 6, 7]}, "n", method, run, busy_sibling=0.5) for run in "12")
    assert len(compare_in_words(*sides).warnings) == count


def test_a_different_answer_is_no_win():
    def printing(loads, **outputs):
        cases = {name: [loads] * 2 for name in outputs}
        return measured(cases, executables={"bench": {"outputs": outputs}})

    comparison = compare_results(printing(100, a="1"), printing(50, a="2"))
    assert headline(comparison) == [
        "exp computes something else than base: their outputs differ in 1 case, so there is no "
        "verdict there."
    ]
    assert [(row.change, row.verdict) for row in comparison.rows] == [(-0.5, "inconclusive")]

    base = printing(100, a="1", b="1")
    wrong = compare_results(base, printing(50, a="2", b="1"))
    assert [row.verdict for row in wrong.rows] == ["inconclusive", "better"]
    right = compare_results(base, printing(90, a="1", b="1"))
    right = dataclasses.replace(right, variants=("base", "right"))
    ranks = {each.name: each.rank for each in rank([wrong, right]).standings}
    assert ranks == {"right": 1, "base": 2, "exp": None}


def test_a_rate_is_told_by_its_name_or_by_how_it_follows_the_time():
    def rows(*times):
        counters = ({"FOM": 64 / t, "GB/s": 1e3 - t, "seconds": t / 64, "MB": 64} for t in times)
        return plain(*(google_row("a", t, **own) for t, own in zip(times, counters, strict=True)))

    summary = compare_results(rows(100, 101, 102), rows(50, 51, 52)).summary
    assert {entry["counter"]: entry["verdict"] for entry in summary} == {
        **dict.fromkeys(["time", "FOM", "GB/s", "seconds"], "better"),
        "MB": "same",
    }
