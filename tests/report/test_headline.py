"""The sentence that opens every output, and what a result says of its layouts and its core."""

import json

import pytest
from compare_kit import compare_in_words
from result_fixtures import EXACT, PERF, measured

from compiler_opt.cli.main import main

STEADY = [100] * 6
SLOWER = [100.9, 101.5, 101.2, 101.2, 101.0, 101.4]
NOISE = [99.7, 100.5, 100.1, 100.1, 99.8, 100.4]
BINARY = "with one layout, the verdict on {} is about this binary, not this code"


def timed(*cases, layouts=8, counts=(), **ours):
    samples = {f"c{at}": values for at, values in enumerate(cases)}
    result = measured(samples, "time", None, executables={"bench": {"layouts": layouts}}, **ours)
    result.context["optbench"]["counters"] |= dict.fromkeys(counts, EXACT)
    for row in result.benchmarks:
        row.update(counts, real_time=row.pop("time"), time_unit="ns")
    return result


@pytest.mark.parametrize(
    ("exp", "expected"),
    [
        ([SLOWER], "exp is 1.2% slower than base (95% interval 0.83% to 1.6%)."),
        ([[200 - x for x in SLOWER]], "exp is 1.2% faster than base (95% interval 0.83% to 1.6%)."),
        (
            [NOISE],
            "exp shows no change larger than 0.65% in time against base "
            "(95% interval -0.45% to +0.65%).",
        ),
        ([[150]], "exp has no verdict on time against base (one sample cannot show the noise)."),
        ([STEADY], "exp takes the same time as base."),
    ],
)
def test_time(exp, expected):
    assert compare_in_words(timed(STEADY), timed(*exp)).headline == expected


def test_cases_that_the_geomean_hides():
    def headline(factor):
        exp = timed([2 * x for x in NOISE], [factor * x for x in NOISE])
        return compare_in_words(timed(STEADY, STEADY), exp).headline

    assert headline(0.5).endswith("+0.83%), but is slower in 1 case and faster in 1 case.")
    assert headline(0.9).endswith("%), but is faster in 1 case.")


def test_counts_follow_the_time_and_alone_claim_no_speed():
    base = timed(STEADY, counts={"instructions": 1000, "loads": 10, "spills": 0, "cost": 4})
    exp = timed(SLOWER, counts={"instructions": 971, "loads": 17, "spills": 0, "cost": 5})
    assert compare_in_words(base, exp).headline.endswith(
        "; it executes 2.9% fewer instructions and 70% more loads, and has 25% more cost; "
        "counts and time disagree (instructions)."
    )
    assert "disagree" not in compare_in_words(base, exp, ["time", "loads"]).headline
    assert compare_in_words(base, exp, ["spills", "instructions"]).headline == (
        "Against base, exp executes 2.9% fewer instructions and as many spills; "
        "time was not compared."
    )


def test_an_events_loads_are_executed_too():
    base, exp = (timed(STEADY, counts={"MEM:ALL_LOADS": count}) for count in (10, 11))
    assert "executes 10% more MEM:ALL_LOADS" in compare_in_words(base, exp).headline


@pytest.mark.parametrize(("layouts", "least"), [(None, 1), (1, 1), (4, 4)])
def test_one_layout_on_either_side_is_about_the_binary(layouts, least):
    counts = {"loads": 1}
    found = compare_in_words(
        timed(STEADY, counts=counts), timed(SLOWER, layouts=layouts, counts=counts)
    )
    assert [entry["layouts"] for entry in found.summary] == [least, None]
    assert (BINARY.format("time") in found.headline) == (least == 1)
    assert found.warnings == []


def test_so_is_a_perf_event():
    method = PERF | {"event": "type=0,config=0x0:u"}
    sides = (measured({"a": values}, "cycles", method) for values in (STEADY, SLOWER))
    assert compare_in_words(*sides).headline == (
        f"Against base, exp has 1.2% more cycles; {BINARY.format('cycles')}; time was not measured."
    )


def test_every_format_opens_with_it(tmp_path, capsys):
    timed(STEADY, busy_sibling=0.125).write(tmp_path / "base")
    timed(SLOWER).write(tmp_path / "exp")

    def output(form):
        assert main(["compare", f"{tmp_path}/base", f"{tmp_path}/exp", f"--format={form}"]) == 0
        return capsys.readouterr()

    key, headline = next(iter(json.loads(output("json").out).items()))
    assert (key, headline[:18]) == ("headline", "exp is 1.2% slower")
    assert output("table").out.startswith(f"{headline}\n")
    assert output("csv").err == f"{headline}\n"
    assert output("markdown").out.startswith("`exp` is **1.2% slower** than `base`")
    page = output("html").out
    assert '<h1><b>exp</b> is <strong class="worse">1.2% slower' in page
    assert "busy_sibling" in page and ">0.125<" in page


@pytest.mark.parametrize(
    ("shares", "warned"),
    [((0.5, 0.5), 1), ((0.1, 0.9), 1), ((0.1, 0.1), 0), ((0.9, 1), 0), ((None, 0.9), 0)],
)
def test_a_blend_of_regimes_is_a_warning_on_noisy_counters(shares, warned):
    sides = (timed(SLOWER, counts={"loads": 1}, busy_sibling=share) for share in shares)
    warnings = compare_in_words(*sides).warnings
    assert len(warnings) == warned
    assert all(each.startswith("time: ") and "two regimes" in each for each in warnings)


def test_the_warnings_of_executables_are_shown_once():
    side = measured({"a": [1]}, executables={"bench": {"warnings": ["it {0} sleeps"]}})
    assert compare_in_words(side, side).warnings == ["base, exp: bench: it {0} sleeps"]


def test_unlike_weights_get_no_verdict_and_fail_the_gate(tmp_path, capsys):
    def side(weight):
        return measured({"a": [weight]}, "cost", EXACT | {"weights": {"loads": weight}})

    assert compare_in_words(side(2), side(2.0)).summary[0]["verdict"] == "same"
    rows = compare_in_words(side(3), side(2)).rows
    assert (rows.verdict[0], rows.reason[0]) == ("inconclusive", "unlike weights")
    for weight in (3, 2):
        side(weight).write(tmp_path / str(weight))
    assert main(["compare", f"{tmp_path}/3", f"{tmp_path}/2", "--fail_above=9"]) == 1


def test_a_verdict_on_time_names_its_cpu():
    cpu = {"cpu": "AMD EPYC", "cpu_model": "family 26, model 2"}
    headline = compare_in_words(timed(STEADY, **cpu), timed(SLOWER, **cpu)).headline
    assert headline.endswith("; timed on AMD EPYC (family 26, model 2).")
