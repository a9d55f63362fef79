"""The headline of every output, and what a result says of its layouts and its core."""

import json
import random
import re

import pytest
from compare_kit import compare_in_words
from result_fixtures import EXACT, PERF, measured

from compiler_opt.cli.main import main

STEADY = [100] * 6
SLOWER = [100.9, 101.5, 101.2, 101.2, 101.0, 101.4]
NOISE = [99.7, 100.5, 100.1, 100.1, 99.8, 100.4]
BINARY = "Only one code layout was measured, so the verdict on {} holds for these binaries"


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
        ([SLOWER], "exp is 1.2% slower than base.\nThe 95% interval is +0.83% to +1.6%."),
        (
            [[200 - x for x in SLOWER]],
            "exp is 1.2% faster than base.\nThe 95% interval is -1.6% to -0.83%.",
        ),
        (
            [NOISE],
            "exp shows no clear change in time against base.\n"
            "The 95% interval is -0.45% to +0.65%.",
        ),
        ([[150]], "exp has no verdict on time against base (one sample cannot show the noise)."),
        ([STEADY], "exp takes the same time as base."),
    ],
)
def test_time(exp, expected):
    assert compare_in_words(timed(STEADY), timed(*exp)).headline == expected


def lines(base, exp, counters=None):
    return compare_in_words(base, exp, counters).headline.splitlines()


def counted(*cases, counter="reloads"):
    return measured({f"c{at}": [value] for at, value in enumerate(cases)}, counter)


def test_the_cases_that_went_the_other_way_are_in_the_verdict():
    def verdict(factor):
        exp = timed([2 * x for x in NOISE], [factor * x for x in NOISE])
        return lines(timed(STEADY, STEADY), exp)[0]

    assert verdict(0.5).endswith("slower in 1 of 2 cases (by 100.2%) and faster in 1 (by 50%).")
    assert verdict(0.9) == (
        "exp is 34.3% slower than base on average, but is faster in 1 of 2 cases (by 9.9%)."
    )


def test_the_averages_bound_is_not_given_for_single_cases():
    chance = random.Random(1)
    wide = [chance.sample([99, 99.5, 99.9, 100.1, 100.5, 101], 6) for _ in range(12)]
    found = compare_in_words(timed(*[STEADY] * 12), timed(*wide))
    verdict, limits = found.headline.splitlines()
    assert verdict == "exp shows no clear change in time against base on average."
    of_mean, of_case = found.summary[0]["ci_high"], found.rows.ci_high.max()
    assert of_case > 2 * of_mean
    assert limits.startswith("The average's 95% interval is ")
    told = re.search(r"In a single case, noise could hide a change of up to (.*)%", limits)
    assert float(told[1]) == pytest.approx(100 * of_case, abs=0.05)

    lower = [[value - 0.08 for value in case] for case in wide]
    verdict, _ = lines(timed(*[STEADY] * 13), timed(*lower, [101] * 6))
    assert verdict.endswith("on average, but is slower in 1 of 13 cases (by 1%).")


def test_an_average_that_one_case_carries_says_so():
    verdict, limits = lines(counted(*[100] * 10), counted(50, *[100] * 9))
    assert verdict == "Against base, exp executes 6.7% fewer reloads on average."
    assert limits.startswith("The change shows in only 1 of 10 cases (by 50%).")


@pytest.mark.parametrize(
    ("base", "exp", "said"),
    [
        (
            (100, 10_000),
            (89.2, 10_587),
            "2.8% fewer reloads on average, but 5.7% more in total and more in 1 of 2 cases "
            "(by 5.9%).",
        ),
        ((100, 0), (101, 5000), "1% more reloads on average, but 5,001% more in total."),
        ((100, 1000), (50, 2000), "as many reloads on average, but 86.4% more in total, more in"),
        ((100, 1000), (90, 800), "15.1% fewer reloads on average."),
    ],
)
def test_a_total_that_the_geomean_hides(base, exp, said):
    assert lines(counted(*base), counted(*exp))[0].startswith(f"Against base, exp executes {said}")


def test_a_hidden_total_follows_a_time_too():
    def side(times, *reloads):
        result = timed(times, times, counts={"reloads": 0})
        for row in result.benchmarks:
            row["reloads"] = reloads[row["name"] == "c1"]
        return result

    assert lines(side(STEADY, 100, 10_000), side(SLOWER, 89.2, 10_587))[1].startswith(
        "On average it executes 2.8% fewer reloads (but 5.7% more in total)."
    )


def test_a_total_that_noise_may_have_made_is_not_told():
    base = timed(*[STEADY] * 9, [1e6] * 6)
    exp = timed(*[[90] * 6] * 9, [1e6 * x for x in (0.9, 0.95, 1, 1.1, 1.15, 1.2)])
    found = compare_in_words(base, exp)
    assert found.summary[0]["change"] < 0 < found.summary[0]["total_change"]
    assert "total" not in found.headline


def test_an_interval_too_wide_to_mean_anything_gives_no_number():
    found = compare_in_words(timed([100, 100]), timed([60, 170]))
    assert found.summary[0]["ci_high"] > 100
    assert found.headline == (
        "exp has no verdict on time against base (the samples are too few or too noisy)."
    )
    cycles = (measured({"a": values}, "cycles", PERF) for values in ([100, 100], [60, 170]))
    assert lines(*cycles)[0] == (
        "Against base, exp has no verdict on cycles (the samples are too few or too noisy)."
    )


def test_a_clear_change_of_unclear_size_gives_its_least():
    found = compare_in_words(timed([100, 100]), timed([1000, 1300]))
    assert found.headline == f"exp is at least {found.summary[0]['ci_low']:.1%} slower than base."


def test_cases_without_a_verdict_are_not_passed_over():
    assert "leaves out 1 case" in lines(timed(STEADY, STEADY), timed(STEADY, [900]))[-1]


def test_counts_follow_the_time_and_alone_claim_no_speed():
    base = timed(STEADY, counts={"instructions": 1000, "loads": 10, "spills": 0, "cost": 4})
    exp = timed(SLOWER, counts={"instructions": 971, "loads": 17, "spills": 0, "cost": 5})
    assert lines(base, exp)[:2] == [
        "exp is 1.2% slower than base.",
        "It executes 2.9% fewer instructions and 70% more loads, and has 25% more cost. "
        "By instructions alone, it would seem faster.",
    ]
    assert "seem" not in compare_in_words(base, exp, ["time", "loads"]).headline
    assert lines(base, exp, ["spills", "instructions"]) == [
        "Against base, exp executes 2.9% fewer instructions.",
        "It executes as many spills.",
        "Time was not compared, so speed is unknown.",
    ]


def test_of_many_counts_the_largest_loss_is_named_however_large_the_gains():
    after = {"instructions": 90, "loads": 50, "stores": 40, "spills": 30, "reloads": 101}
    base = timed(STEADY, counts=dict.fromkeys(after, 100))
    assert lines(base, timed(STEADY, counts=after))[1] == (
        "It executes 10% fewer instructions, 70% fewer spills and 1% more reloads; "
        "loads and stores changed too."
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
    verdict, limits = lines(*sides)
    assert verdict == "Against base, exp has 1.2% more cycles."
    assert BINARY.format("cycles") in limits
    assert limits.endswith("Time was not measured, so speed is unknown.")


@pytest.mark.parametrize("counter", ["inner_call_time", "call_time"])
def test_the_call_of_a_wasm_kernel_is_a_time(counter):
    method = {"engine": "kernel", "region": "loop", "unit": "ns", "noisy": True}
    sides = [measured({"a": values}, counter, method) for values in (STEADY, SLOWER)]
    for side, size in zip(sides, (100, 90), strict=True):
        side.context["optbench"]["counters"]["program_size"] = method | {
            "unit": "bytes",
            "noisy": False,
        }
        for row in side.benchmarks:
            row["program_size"] = size
    verdict, counts, limits = lines(*sides)
    assert (verdict, counts) == ("exp is 1.2% slower than base.", "It has 10% less program_size.")
    assert "speed is unknown" not in limits


def test_every_format_has_it(tmp_path, capsys):
    timed(STEADY, busy_sibling=0.125).write(tmp_path / "base")
    timed(SLOWER).write(tmp_path / "exp")

    def output(form):
        assert main(["compare", f"{tmp_path}/base", f"{tmp_path}/exp", f"--format={form}"]) == 0
        return capsys.readouterr()

    key, headline = next(iter(json.loads(output("json").out).items()))
    assert (key, headline[:18]) == ("headline", "exp is 1.2% slower")
    text = output("table").out
    assert text.endswith(f"\n\n{headline}\n") and text.count("slower") == 1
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
    assert all(each.startswith("time: ") and "shared the core" in each for each in warnings)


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
    assert headline.endswith(" Timed on AMD EPYC (family 26, model 2).")
