import contextlib
import copy
import json
import math
import random
import subprocess

import pandas as pd
import pytest
from compare_kit import compare_in_words
from result_fixtures import failure, google_row, measured, saved

from compiler_opt.errors import UsageError
from compiler_opt.report.frames import load
from compiler_opt.results import read, samples
from compiler_opt.results.fields import split_counters
from compiler_opt.results.read import read_result

pytestmark = pytest.mark.quick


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


def test_a_file_that_was_cut_off_anywhere_says_so(path):
    text = json.dumps({"benchmarks": [{"name": "é, b", "x": -1.5e-9, "y": False, "z": None}]})
    for end in range(1, len(text)):
        path.write_text(text[:end])
        with pytest.raises(UsageError, match="ends too early"):
            load(path)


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
        ('{"benchmarks": {}}', '"benchmarks" list'),
        ('{"benchmarks": [1]}', r"benchmarks\[0\]: expected object, got int"),
        ('{"benchmarks": [{"x": 1}]}', r"benchmarks\[0\]: object missing required field name"),
        ('{"benchmarks": [{"name": "a", "x": "12"}]}', r"\[0\].x: expected float, got str"),
        (
            '{"benchmarks": [{"name": "a", "x": 1}, {"name": "a", "x": true}]}',
            r"\[1\].x: expected float",
        ),
        ('{"benchmarks": [{"name": "a", "time_unit": "min"}]}', "ns, us, ms or s"),
        (json.dumps({"benchmarks": [google_row("a"), google_row("b", 1, None)]}), "no time_unit"),
        (json.dumps({"benchmarks": [{"name": "a", "x": 10**400}]}), "x: number out of range"),
        (json.dumps({"benchmarks": [{"name": "a", f"x{i}": 1} for i in range(1001)]}), "1000"),
        ('{"machine": {}, "run": {}, "tests": [{"name": "a", "score": 1}]}', "a report for LNT"),
        ('{"context": {"optbench": {"format_version": 3}}}', "Upgrade optbench"),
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
            comparison = compare_in_words(good, read_result(path))
        except UsageError:
            continue
        compared += 1
        assert "Change from base to exp" in comparison.text("table")
        assert json.loads(comparison.text("json"), parse_constant=pytest.fail)["summary"]
    assert 20 < compared < 100


def test_a_file_read_in_blocks_gives_what_it_gives_whole(path, monkeypatch):
    good = measured({"é": [1, 2, 3], "b": [0, 0]}, failures=[failure("c")])
    good.benchmarks += [
        google_row("d", unit="us", label="x", host="h", **{"L1-misses/op": 4}),
        google_row("f", error_occurred=True, error_message="no input"),
        google_row("g", skipped=True),
    ]
    junk = [None, True, False, 0, -1, 0.5, 1e308, 10**30, math.nan, "", "7", "s", [], {}, "\ud800"]
    chance = random.Random(2)
    loaded = 0
    for _ in range(150):
        document = copy.deepcopy(vars(good))
        owner, key = chance.choice(list(_slots(document)))
        owner[key] = chance.choice(junk)
        frames = []
        # A NaN anywhere makes the parser take the file in one piece.
        for rows, extra in ((3, {}), (1000, {"unknown": math.nan})):
            monkeypatch.setattr(samples, "_ROWS_IN_CACHE", rows)
            path.write_text(json.dumps(document | extra), chance.choice(["utf-8", "utf-8-sig"]))
            with contextlib.suppress(UsageError):
                frames.append(load(path))
        if frames:
            loaded += 1
            pd.testing.assert_frame_equal(frames[0], frames[1])
            assert json.dumps(frames[0].attrs) == json.dumps(frames[1].attrs)
    assert 30 < loaded < 130


def old_rows(*names, iterations=1000):
    """As Google Benchmark wrote them before 1.5."""
    return [{"name": name, "iterations": iterations, "x": at} for at, name in enumerate(names)]


@pytest.mark.parametrize(
    ("names", "kept", "missing"),
    [
        ("a a a_mean a_median a_stddev a_max b", "a a b", ""),
        ("a a a_mean a_stddev a_big a_big a_big_mean a_big_stddev", "a a a_big a_big", ""),
        ("a/1 a/2 a_BigO a_RMS", "a/1 a/2", ""),
        ("a_mean a_median a_stddev a_b_mean a_b_median a_b_stddev", "", "a a_b"),
        ("a a a_mean a_stddev a a a_mean a_stddev", "a#1 a#1 a#2 a#2", ""),
        # Benchmarks that merely have such names.
        ("a a_mean a_median a_stddev", "a a_mean a_median a_stddev", ""),
        ("a a a_mean b_stddev b_RMS", "a a a_mean b_stddev b_RMS", ""),
        ("a a a_mean a_stddev a_mean a_mean a_mean_mean a_mean_stddev", "a a a_mean a_mean", ""),
        ("a_mean a_mean a_stddev a_stddev", "a_mean a_mean a_stddev a_stddev", ""),
    ],
)
def test_aggregates_that_only_their_names_mark(path, names, kept, missing):
    result = read_result(saved(path, *old_rows(*names.split())))
    assert [row["name"].replace(" ", "") for row in result.benchmarks] == kept.split()
    assert [row["name"] for row in result.failures] == missing.split()


def test_benchmarks_named_like_aggregates_survive(path):
    marked = [google_row(name) for name in ("a", "a", "a_mean", "a_stddev")]
    unmarked = old_rows("b_mean", iterations=7) + old_rows("b_stddev", iterations=9)
    assert len(load(saved(path, *marked, *unmarked))) == 6


@pytest.mark.parametrize(
    "marks",
    [
        [{"family_index": family} for family in (0, 1, 1, 0)],
        [{"family_index": 3, "per_family_instance_index": each} for each in (0, 1, 1, 0)],
        [{"repetition_index": each} for each in (0, 0, 1, 1)],
    ],
)
def test_benchmarks_that_share_a_name_stay_apart(path, marks):
    frame = load(saved(path, *({"name": "a", "x": 1} | mark for mark in marks)))
    assert list(frame["name"][:2]) == ["a #1", "a #2"]
    assert list(frame["name"].value_counts()) == [2, 2]


def test_an_endless_file_is_refused(monkeypatch):
    with pytest.raises(UsageError, match="limit of 256 MB for a pipe"):
        load("/dev/zero")
    monkeypatch.setattr(read, "LIMIT_MB", 3)
    with subprocess.Popen(["yes", "["], stdout=subprocess.PIPE) as endless:
        with pytest.raises(UsageError, match="limit of 3 MB"):
            load(f"/dev/fd/{endless.stdout.fileno()}")
        endless.kill()


def test_a_pipe_is_read(path):
    saved(path, *({"name": "a", "x": at} for at in range(60_000)))
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as pipe:
        assert list(load(f"/dev/fd/{pipe.stdout.fileno()}")["x"]) == list(range(60_000))
