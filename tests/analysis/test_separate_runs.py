"""Times from two runs, which have no pairs."""

import pytest
from result_fixtures import EXACT, measured

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.statistics.drift import speed_of

pytestmark = pytest.mark.quick


def run(name, factor, *, code=None, machine=None, instructions=5, **ours):
    """`machine` is how much longer the reference work took."""
    if machine:
        ours["machine_speed"] = speed_of([(1000, 1000, round(1000 * machine))] * 5)
    entry = {"code_sha256": code or name}
    times = [factor * each for each in (99.8, 100.1, 100, 100.2, 99.9, 100)]
    result = measured({"case": times}, "time", None, name, executables={"bench": entry}, **ours)
    result.context["optbench"] |= {"run": name, "counters": {"instructions": EXACT}}
    for row in result.benchmarks:
        row.update(real_time=row.pop("time"), time_unit="ns", instructions=instructions)
    return result


def verdicts(base, exp):
    """Of the case, and of the geomean."""
    comparison = compare_results(base, exp, ["time"])
    return {comparison.rows[0].verdict, comparison.summary[0]["verdict"]}


@pytest.mark.parametrize(
    ("factor", "machine", "verdict"),
    [
        (1.05, 1, "worse"),
        (1.3, 1.4, "inconclusive"),
        (0.8, 1.4, "inconclusive"),
        (1.5, 1.4, "worse"),
        (1.3, None, "worse"),
    ],
)
def test_a_change_must_exceed_the_machines_own(factor, machine, verdict):
    assert verdicts(run("a", 1, machine=1), run("b", factor, machine=machine)) == {verdict}


@pytest.mark.parametrize(
    ("counter", "unit", "verdict"),
    [
        ("task-clock", None, "inconclusive"),
        ("program_load_time", "ns", "inconclusive"),
        ("page-faults", None, "worse"),
    ],
)
def test_any_counter_that_goes_by_a_clock_allows_for_the_machine(counter, unit, verdict):
    def slowed(factor):
        values = [factor * each for each in (99.8, 100.1, 100, 100.2)]
        speed = speed_of([(1000 * factor,) * 3] * 5)
        method = {"noisy": True, "unit": unit}
        return measured({"case": values}, counter, method, str(factor), machine_speed=speed)

    assert compare_results(slowed(1), slowed(1.3)).rows[0].verdict == verdict


@pytest.mark.parametrize(("factor", "verdict"), [(1.4, "inconclusive"), (1.6, "worse")])
def test_plain_wall_time_must_also_exceed_what_other_tasks_may_have_taken(factor, verdict):
    assert verdicts(run("a", 1, machine=1), run("b", factor, machine=1, load=0.5)) == {verdict}


@pytest.mark.parametrize(
    ("other", "verdict"),
    [({}, "same"), ({"arguments": ["more"]}, "worse"), ({"instructions": 15}, "worse")],
)
def test_equal_code_is_the_same_unless_it_did_other_work(other, verdict):
    assert verdicts(run("a", 1, code="x"), run("b", 3, code="x", **other)) == {verdict}


@pytest.mark.parametrize(
    ("printed", "case", "verdicts"),
    [("x", "new", ["worse"]), ("y", "new", ["inconclusive"]), ("x", "a test", [])],
)
def test_two_lone_programs_match_whatever_their_names(printed, case, verdicts):
    def program(name, case, factor, printed):
        result = run(name, factor)
        result.context["optbench"]["executables"] = {name: {"outputs": {case: printed}}}
        for row in result.benchmarks:
            row.update(executable=name, name=case)
        return result

    sides = program("old", "old", 1, "x"), program("new", case, 2, printed)
    assert [row.verdict for row in compare_results(*sides, ["time"]).rows] == verdicts
