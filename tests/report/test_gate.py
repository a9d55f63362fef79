import pytest
from compare_kit import compare_in_words
from result_fixtures import EXACT, PERF, failure, measured

from compiler_opt.cli.main import main
from compiler_opt.report.gate import Gate, enforce_gate

pytestmark = pytest.mark.quick


@pytest.fixture
def gate(tmp_path, capsys):
    def run(base, exp, limit, *flags):
        paths = [tmp_path / "base.json", tmp_path / "exp.json"]
        base.write(paths[0])
        exp.write(paths[1])
        status = main(["compare", *map(str, paths), f"--fail_above={limit}", *flags])
        output = capsys.readouterr()
        assert "Change from" in output.out
        return status, output.err

    return run


@pytest.mark.parametrize(
    ("exp", "limit", "status"),
    [(105, 5, 0), (105.01, "5%", 1), (100, 0, 0), (100.0001, 0, 1), (10, 0, 0)],
)
def test_only_a_regression_past_the_limit_fails(gate, exp, limit, status):
    assert gate(measured({"a": [100]}), measured({"a": [exp]}), limit)[0] == status


def test_a_gate_with_nothing_to_check_fails(capsys):
    assert enforce_gate([], Gate({None: 1}, {})) == 1
    assert "second variant" in capsys.readouterr().err


def test_a_gate_fails_if_every_case_failed_on_both_sides(gate):
    status, said = gate(*[measured({"a": [1]}, failures=[failure("a", "missing")])] * 2, 5)
    assert (status, "nothing could be compared" in said) == (1, True)


def test_gains_elsewhere_do_not_excuse_a_case(gate):
    status, said = gate(measured({"a": [100], "b": [100]}), measured({"a": [110], "b": [9]}), 5)
    assert status == 1
    assert "a in bench: loads +10.00%" in said


def test_a_rise_from_zero_is_past_every_limit(gate):
    status, said = gate(measured({"a": [0]}), measured({"a": [3]}), 1000)
    assert status == 1
    assert "loads 0 to 3" in said


def simulated(plain, in_reps, timed=False):
    facts = {"bench": {"in_reps": {"a": {"loads": in_reps}}}}
    method = EXACT | {"engine": "valgrind"}
    result = measured({"a": [plain + in_reps] * 3}, method=method, executables=facts)
    for row in result.benchmarks * timed:
        row |= {"real_time": 5.0, "time_unit": "ns"}
    return result


@pytest.mark.parametrize(
    ("base", "exp", "failure"),
    [
        ((2500, 0), (20, 16384), "judge it by time"),  # A loop becomes a memset.
        ((20, 16384), (2500, 0), "judge it by time"),
        ((1000, 64000), (1400, 64000), "judge it by time"),  # The rounds hide the rest.
        ((100_000, 0), (100_000, 16384), "judge it by time"),
        ((20, 16384), (20, 32768), "loads +99.88%"),
        ((20, 16384), (20, 0), None),
        ((100_000, 0), (99_900, 400), None),
    ],
)
def test_rounds_of_rep_decide_nothing_that_their_cost_could_turn(gate, base, exp, failure):
    status, said = gate(simulated(*base), simulated(*exp), 5)
    assert status == bool(failure)
    assert (failure or "passes") in said
    with_time = gate(simulated(*base, timed=True), simulated(*exp, timed=True), 5)
    assert with_time[0] == (failure == "loads +99.88%")


def timed_tests(region="test", **cases):
    samples = {name: [ns * noise for noise in (1, 1.01, 0.99, 1)] for name, ns in cases.items()}
    return measured(samples, "real_time", counters={"time": {"engine": "time", "region": region}})


@pytest.mark.parametrize(
    ("region", "base", "exp", "verdict"),
    [
        ("test", 8e3, 9e3, "inconclusive"),  # Its own 2 µs have become 3.
        ("test", 8e3, 40e3, "worse"),
        ("test", 100e3, 110e3, "worse"),
        ("entry", 90, 120, "inconclusive"),
        ("entry", 1e3, 1.1e3, "worse"),
        ("loop", 8, 9, "worse"),
    ],
)
def test_a_case_too_short_to_time_has_no_verdict_but_its_loss_fails(
    gate, region, base, exp, verdict
):
    sides = timed_tests(region, a=base, long=1e9), timed_tests(region, a=exp, long=1e9)
    compared = compare_in_words(*sides)
    assert list(compared.rows.verdict) == [verdict, "same"]
    assert compared.summary[0]["cases"] == 1 + (verdict == "worse")
    assert ("too short to time" in str(compared.warnings)) == (verdict != "worse")
    assert gate(*sides, 5)[0] == 1


def test_a_case_too_short_to_time_may_hide_a_regression(gate):
    status, said = gate(timed_tests(a=8e3), timed_tests(a=8.1e3), 5)
    assert status == 0
    assert "not ruled out in 1 case (too short to time)" in said


def test_a_rate_regresses_by_falling(gate):
    slow, fast = (measured({"a": [x]}, "x", EXACT | {"higher_is_better": True}) for x in (90, 100))
    assert (gate(slow, fast, 5)[0], gate(fast, slow, 5)[0], gate(fast, slow, 11)[0]) == (0, 1, 0)


def test_the_geomean_can_fail_where_no_case_does(gate):
    noise = [0.8, 0.9, 1.1, 1.25]
    base = measured({f"c{i}": [100] * 4 for i in range(4)}, method=PERF)
    exp = measured(
        {f"c{i}": [110 * x for x in noise[i:] + noise[:i]] for i in range(4)}, method=PERF
    )
    status, said = gate(base, exp, 5)
    assert status == 1
    assert said.splitlines()[1:] == ["  the geomean of loads: +9.72%"]


@pytest.mark.parametrize(
    ("exp", "cause"), [([90, 200, 130], "the interval"), ([200], "one sample")]
)
def test_an_inconclusive_change_passes_with_a_warning(gate, exp, cause):
    base = measured({"a": [100, 101, 99]}, method=PERF)
    status, said = gate(base, measured({"a": exp}, method=PERF), 5)
    assert status == 0
    assert f"not ruled out in 1 case ({cause}" in said


@pytest.mark.parametrize(
    ("exp", "why"),
    [
        (measured({"a": [1]}, failures=[failure("b")]), "b in bench: crashed"),
        (measured({"a": [1]}, failures=[failure("b", "skipped")]), "b in bench: skipped"),
        (measured({"a": [1]}), "b in bench: only in the baseline"),
        (measured({"a": [1], "b": [1]}, complete=False), "interrupted"),
        (measured({"a": [1], "b": [1]}, method=PERF), "unlike engines"),
        (measured({"a": [1], "b": [1]}, "stores"), "nothing could be compared"),
    ],
)
def test_what_could_hide_a_regression_fails(gate, exp, why):
    status, said = gate(measured({"a": [1], "b": [1]}), exp, 5)
    assert status == 1
    assert why in said


def test_a_counter_that_nobody_asked_for_counts_only_when_named(gate):
    base, exp = measured({"a": [1]}), measured({"a": [1]})
    for result, size in (base, 100), (exp, 200):
        result.context["optbench"]["counters"]["code_size"] = EXACT | {"automatic": True}
        result.benchmarks[0]["code_size"] = size
    assert (gate(base, exp, 5)[0], gate(base, exp, 5, "--counters=code_size")[0]) == (0, 1)


def with_counts(**cases):
    """Each case has its instructions and its spills."""
    result = measured({name: [counts[0]] for name, counts in cases.items()}, "instructions")
    result.context["optbench"]["counters"]["spills"] = EXACT
    for row in result.benchmarks:
        row["spills"] = cases[row["name"]][1]
    return result


@pytest.mark.parametrize(
    ("limits", "failing"),
    [
        ("instructions=1,spills=60", {"instructions"}),
        (" Instructions = 3% , spills=10", {"spills"}),
        ("instructions=3", set()),
        ("1,spills=60", {"instructions"}),
        ("spills=60,3", set()),
        ("1", {"instructions", "spills"}),
    ],
)
def test_each_counter_can_have_its_own_limit(gate, limits, failing):
    status, said = gate(with_counts(a=(100, 2)), with_counts(a=(102, 3)), limits)
    assert {name for name in ("instructions", "spills") if f"bench: {name}" in said} == failing
    assert status == bool(failing)


@pytest.mark.parametrize("spills", [0, 1])
def test_a_floor_excuses_a_small_change_in_a_case_and_in_the_geomean(gate, spills):
    base = with_counts(a=(440000, spills), b=(9, 50))
    exp = with_counts(a=(440001, spills + 1), b=(9, 50))
    assert gate(base, exp, 1)[0] == 1
    assert gate(base, exp, 1, "--fail_floor=spills=10")[0] == 0
    assert gate(base, exp, 1, "--fail_floor=instructions=10")[0] == 1
    assert gate(base, with_counts(a=(440000, spills), b=(9, 60)), 1, "--fail_floor=10")[0] == 1


def test_a_mistyped_counter_does_not_pass(tmp_path, capsys):
    with_counts(a=(1, 1)).write(path := tmp_path / "a.json")
    assert main(["compare", str(path), str(path), "--fail_above=spils=1"]) == 2
    assert "Did you mean 'spills'?" in capsys.readouterr().err


@pytest.mark.parametrize(("limit", "word"), [("1", "failed"), ("60", "passed")])
def test_markdown_opens_with_the_gate_and_only_counts_tiny_changes(tmp_path, capsys, limit, word):
    paths = [tmp_path / "base.json", tmp_path / "exp.json"]
    with_counts(a=(440000, 2)).write(paths[0])
    with_counts(a=(440001, 3)).write(paths[1])
    main(["compare", *map(str, paths), "--format=markdown", f"--fail_above={limit}"])
    text = capsys.readouterr().out
    assert text.startswith(f"**The gate {word}** (`--fail_above={limit}`)")
    assert ("- `a in bench: spills +50.00%`" in text) == (word == "failed")
    assert "1 worse, the largest first" in text
    assert "Not listed: 1 change of less than 0.1%." in text


def test_old_failures_repairs_and_new_cases_pass(gate):
    base = measured({"a": [1]}, failures=[failure("broken"), failure("repaired")])
    exp = measured({"a": [1], "repaired": [1], "new": [1]}, failures=[failure("broken")])
    assert gate(base, exp, 0)[0] == 0


@pytest.mark.parametrize("limit", ["-1", "nan", "inf", "", "1,5", "time=", "time=1,TIME=2", "time"])
def test_a_limit_that_could_never_work_is_refused(limit, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "a", "b", f"--fail_above={limit}"])
    assert "not a percentage" in capsys.readouterr().err
