"""What a result says about its counters and executables, and what the comparison makes of it."""

import json

import pytest
from compare_kit import compare_in_words
from result_fixtures import EXACT, PERF, failure, measured

from compiler_opt.analysis.geomeans import geomean_report
from compiler_opt.report.frames import samples
from compiler_opt.results.private import digest
from compiler_opt.results.table import tabulate

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("error")]

SIZE = {"engine": "costs", "region": "executable", "unit": "bytes", "noisy": False}


def adding(result, counter, values, method=None):
    for row, value in zip(result.benchmarks, values, strict=True):
        row[counter] = value
    if method:
        result.context["optbench"]["counters"][counter] = method
    return result


@pytest.mark.parametrize(
    ("method", "verdict"),
    [
        ({"engine": "valgrind"}, "worse"),
        ({"engine": "kernel", "noisy": False}, "worse"),
        ({"engine": "kernel", "noisy": False, "higher_is_better": True}, "better"),
        ({"engine": "kernel", "noisy": True}, "inconclusive"),
        ({"engine": "exact", "noisy": True}, "inconclusive"),
    ],
)
def test_one_sample_is_enough_only_for_what_is_deterministic(method, verdict):
    comparison = compare_in_words(*(measured({"a": [x]}, method=method) for x in (1, 2)))
    assert comparison.rows["verdict"][0] == comparison.summary[0]["verdict"] == verdict


def test_units_are_shown_and_must_agree():
    def timed(value, unit):
        return measured({"a": [value] * 2}, method={"engine": "kernel", "unit": unit})

    exp = adding(timed(2.5, "s"), "iterations", [7, 9])
    assert "250 ms  2.5 s   +900%  worse" in compare_in_words(timed(0.25, "s"), exp).text("table")
    assert "unlike units" in compare_in_words(timed(250, "ms"), exp).rows["reason"][0]


def test_an_executables_own_counter_is_shown_and_weighed_once():
    cases = {("x", "a"): [1], ("x", "b"): [1], ("x", "c"): [1], ("y", "d"): [1]}
    base = adding(measured(cases), "code_size", [100] * 4, SIZE)
    exp = adding(measured(cases), "code_size", [400, 400, 400, 100], SIZE)
    exp.failures.append(failure("a") | {"executable": "x"})
    comparison = compare_in_words(base, exp)
    entry = comparison.summary[1]
    assert (entry["change"], entry["total_change"]) == (pytest.approx(1), 1.5)
    assert (entry["cases"], entry["worse"], entry["unjudged_cases"]) == (2, 1, 0)
    assert comparison.text("table").count("+300%") == 1
    assert "100 B  400 B   +300%  worse    x\n" in comparison.text("table")
    assert comparison.text("markdown").count("+300%") == 1
    assert list(comparison.rows["name"]) == list("aabbccdd")

    sides = tabulate(base), tabulate(exp)
    assert {row[1] for row in geomean_report(sides, [])} == {"loads"}
    assert [row[0] for row in geomean_report(sides, ["code_size"])] == list("abcd")


def test_more_cases_do_not_widen_the_interval_of_an_executables_counter():
    def bounds(count):
        method = {"engine": "costs", "region": "executable"}
        base, exp = (
            measured({f"c{i}": values for i in range(count)}, "compile_time", method)
            for values in ([10, 11, 12], [12, 14, 13])
        )
        comparison = compare_in_words(base, exp)
        return set(comparison.rows["ci_low"]), comparison.summary[0]["ci_low"]

    assert bounds(9) == bounds(1)


def test_calls_that_leave_instrumented_code_withhold_the_verdict_and_are_no_counter():
    cases = {"copy": [900], "other": [5], "wobbly": [5, 5]}
    base = adding(measured(cases), "external_calls", [0, 3, 1, 3])
    exp = adding(measured(cases | {"copy": [9]}), "external_calls", [1, 3, 2, 4])
    comparison = compare_in_words(base, exp)
    assert set(comparison.rows["counter"]) == {"loads"}
    [warning] = comparison.warnings
    assert "no verdict in copy; measure both sides again with total_instructions" in warning
    assert list(comparison.rows["verdict"]) == ["inconclusive", "same", "same"]
    assert json.loads(comparison.text("json"))["external_calls"] == [
        {"executable": "bench", "name": "copy", "base": 0, "exp": 1}
    ]
    assert {row[1] for row in geomean_report((tabulate(base), tabulate(exp)), [])} == {"loads"}

    for result in base, exp:
        result.context["optbench"]["counters"]["external_calls"] = EXACT
    assert set(compare_in_words(base, exp).rows["counter"]) == {"loads", "external_calls"}


def twin(variant, values, source=None, run="r1"):
    entry = {"code_sha256": "c0de", "same_code_as": source}
    result = measured({"a": values}, method=PERF, variant=variant, executables={"bench": entry})
    result.context["optbench"]["run"] = run
    return result


@pytest.mark.parametrize("values", [[7], [7, 9, 8]])
@pytest.mark.parametrize("sources", [(None, "x"), ("y", None), ("z", "z")])
def test_code_that_was_measured_once_is_the_same(values, sources):
    comparison = compare_in_words(twin("x", values, sources[0]), twin("y", values, sources[1]))
    assert list(comparison.rows["verdict"]) == [comparison.summary[0]["verdict"]] == ["same"]
    assert "same code" in comparison.rows["reason"][0]
    assert "same code" in comparison.text("table")
    assert comparison.text("markdown").startswith("`y` produced **the same code** as `x`.")
    assert comparison.warnings == []


@pytest.mark.parametrize(("source", "run"), [(None, "r1"), ("z", "r1"), ("x", "r2")])
def test_the_same_code_measured_twice_is_tested_and_pointed_out(source, run):
    comparison = compare_in_words(twin("x", [7, 9, 8]), twin("y", [9, 8, 7], source, run))
    assert comparison.rows["verdict"][0] == "inconclusive"
    assert "same code" in comparison.warnings[0]


def test_pairs_on_unlike_hosts_cancel_but_sides_on_unlike_hosts_are_warned_of():
    speeds = [100, 300, 101, 303, 99, 299]
    base = adding(measured({"a": speeds}, method=PERF), "host", "ababab")
    exp = adding(measured({"a": [x * 1.01 for x in speeds]}, method=PERF), "host", "ababab")
    comparison = compare_in_words(base, exp)
    assert (list(comparison.rows["verdict"]), comparison.warnings) == (["worse"], [])
    assert list(samples(base)["host"]) == list("ababab")
    [warning] = compare_in_words(base, adding(exp, "host", "cccccc")).warnings
    hosts = ", ".join(sorted(map(digest, "ab")))
    assert f"different hosts ({hosts} against {digest('c')})" in warning
