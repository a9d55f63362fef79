import copy
import json
import math
import random

import pandas as pd
import pytest
from result_fixtures import failure, google_row, measured, saved

from compiler_opt.analysis.api import load
from compiler_opt.analysis.comparison import compare_results
from compiler_opt.analysis.side import read_side, tabulate
from compiler_opt.errors import UsageError
from compiler_opt.report.render import render
from compiler_opt.results import columns
from compiler_opt.results.fields import split_counters
from compiler_opt.results.read import read_result


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.json"


def test_reads_back_what_was_written(path):
    result = measured({"BM_é<a|b>": [1, 0.1 + 0.2]}, failures=[failure("b")])
    result.write(path)
    assert read_result(path) == result


def test_errored_and_skipped_rows_become_failures_once(path):
    errored = google_row("bad", 0, error_occurred=True, error_message="no input")
    skipped = google_row("skip", 0, skipped=True, skip_message="needs AVX")
    result = read_result(saved(path, google_row("ok"), errored, errored, skipped))
    assert [row["name"] for row in result.benchmarks] == ["ok"]
    assert result.failures == [
        {"name": "bad", "status": "failed", "message": "no input"},
        {"name": "skip", "status": "skipped", "message": "needs AVX"},
    ]


def test_aggregates_are_left_out_but_no_benchmark_vanishes(path):
    rows = [
        google_row(f"{name}_{kind}", run_name=name, run_type="aggregate", aggregate_name=kind)
        for name, kind in [("a", "mean"), ("b", "mean"), ("b", "cv"), ("c", "BigO"), ("c", "RMS")]
    ]
    result = read_result(saved(path, google_row("a"), *rows))
    assert [row["name"] for row in result.benchmarks] == ["a"]
    [lost] = result.failures
    assert (lost["name"], lost["status"]) == ("b", "missing")
    assert "--benchmark_report_aggregates_only" in lost["message"]


def test_times_are_loaded_in_nanoseconds_and_bookkeeping_is_not_loaded(path):
    frame = load(saved(path, *(google_row(unit, 2, unit) for unit in ("ns", "us", "ms", "s"))))
    assert list(frame["time"]) == [2, 2e3, 2e6, 2e9]
    assert list(frame) == ["executable", "name", "run", "pair", "iterations", "time", "cpu_time"]


def test_nan_and_infinity_are_left_out_with_a_warning(path):
    rows = [{"name": "a", "x": value} for value in (math.nan, -math.inf, None, 3)]
    frame = load(saved(path, *rows))
    assert list(frame["x"].dropna()) == [3]
    assert frame.attrs["warnings"] == ["'x' is NaN or infinite in 2 of the samples; left out"]


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ([google_row("a"), google_row("a", family_index=1)], "share a name"),
        ([{"name": "a", "real_time": 1}], "taken as nanoseconds"),
        ([google_row("a") | {"time": 5}], "'time' is left out"),
    ],
)
def test_doubtful_input_is_pointed_out(path, rows, warning):
    assert warning in load(saved(path, *rows)).attrs["warnings"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('{"benchmarks":\n [1,, 2]}', "line 2 column 5"),
        ('{"benchmarks": [', "ends too early"),
        ("[" * 5000, "limit of 200 levels"),
        ('{"benchmarks": [], "context": ' + '{"a":' * 300 + "1" + "}" * 301, "limit of 200"),
        ('{"benchmarks": [{"iterations": 5.206, "real_time": 4,76e+03}]}', "locale's.*4,76e"),
        ('{"benchmarks": [{"iterations": 5,206, "real_time": 4.76e+03}]}', "locale's.*5,206"),
        ("[]", '"benchmarks" list'),
        ('{"benchmarks": {}}', "benchmarks must be a list"),
        ('{"benchmarks": [1]}', r"benchmarks\[0\] must be an object"),
        ('{"benchmarks": [{"x": 1}]}', r"benchmarks\[0\].name is missing"),
        ('{"benchmarks": [{"name": "a", "x": "12"}]}', "x must be a number, not '12'"),
        ('{"benchmarks": [{"name": "a", "x": 1}, {"name": "a", "x": true}]}', "must be a number"),
        ('{"benchmarks": [{"name": "a", "time_unit": "min"}]}', "ns, us, ms or s"),
        (json.dumps({"benchmarks": [google_row("a"), google_row("b", 1, None)]}), "no time_unit"),
        (json.dumps({"benchmarks": [{"name": "a", "x": 10**400}]}), "too large"),
        (json.dumps({"benchmarks": [{"name": "a", f"x{i}": 1} for i in range(1001)]}), "1000"),
        ('{"context": {"optbench": {"format_version": 2}}}', "Upgrade optbench"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_refused_by_name(path, text, message):
    path.write_text(text)
    with pytest.raises(UsageError, match=message) as refusal:
        load(path)
    assert str(path) in str(refusal.value)


def test_counter_lists_keep_perf_terms_whole():
    names = split_counters(["a, b/op,c/op", "cpu/event=1,umask=2/u,d,"])
    assert names == ["a", "b/op", "c/op", "cpu/event=1,umask=2/u", "d"]


def _slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _slots(node[key])


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_either_refused_or_compared(path):
    overrides = {"bench": {"counters": {"loads": {"region": "process"}}}}
    good = measured({"a": [1, 2, 3], "b": [0, 0]}, failures=[failure("c")], executables=overrides)
    good.benchmarks.append(google_row("d"))
    junk = [None, True, 0, -1, 1e308, 10**30, math.nan, "", "7", "x", [], [1], {}, {"a": {}}]
    chance = random.Random(1)
    compared = 0
    for _ in range(120):
        document = copy.deepcopy(vars(good))
        owner, key = chance.choice(list(_slots(document)))
        owner[key] = chance.choice(junk)
        path.write_text(json.dumps(document))
        try:
            comparison = compare_results(good, read_result(path))
        except UsageError:
            continue
        compared += 1
        assert "Change from base to exp" in render(comparison, "table")
        assert json.loads(render(comparison, "json"), parse_constant=pytest.fail)["summary"]
    assert 20 < compared < 100


def test_the_quick_reader_agrees_with_the_careful_one_or_leaves_the_file_to_it(path, monkeypatch):
    monkeypatch.setattr(columns, "_ROWS_IN_CACHE", 3)
    good = measured({"é": [1, 2, 3], "b": [0, 0]}, failures=[failure("c")])
    good.benchmarks += [
        google_row("d", unit="us", label="x", host="h", **{"L1-misses/op": 4}),
        google_row("d", family_index=1),
        google_row("d_cv", run_name="d", run_type="aggregate", aggregate_name="cv", own=1),
        google_row("e_cv", run_name="e", run_type="aggregate", aggregate_name="cv"),
        google_row("f", error_occurred=True, error_message="no input"),
        google_row("g", skipped=True),
    ]
    junk = [None, True, False, 0, -1, 0.5, 1e308, 10**30, math.nan, "", "7", "s", [], {}, "\ud800"]
    chance = random.Random(2)
    quick = 0
    for trial in range(300):
        document = copy.deepcopy(vars(good))
        owner, key = chance.choice(list(_slots(document)))
        if trial % 3 == 1:
            del owner[key]
        elif trial:
            owner[key] = chance.choice(junk)
        path.write_text(json.dumps(document), encoding=chance.choice(["utf-8", "utf-8-sig"]))
        if columns.read_columns(path) is None:
            assert trial
            continue
        quick += 1
        side, expected = read_side(path), tabulate(read_result(path))
        pd.testing.assert_frame_equal(side.samples, expected.samples, check_like=True)
        assert (side.failures, side.warnings) == (expected.failures, expected.warnings)
        assert json.dumps(side.context) == json.dumps(expected.context)
    assert 100 < quick < 250
