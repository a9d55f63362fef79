"""llvm-test-suite's SingleSource, MultiSource and CTMark, on the stand-in."""

import pytest
from experiment_kit import (
    OPTBENCH,
    TEST_SUITE,
    command,
    needs_exact,
    read,
    run_here,
    supported_clangs,
    write_config,
)

from compiler_opt.errors import OptbenchError, UsageError

pytestmark = needs_exact


def suite(*targets, **more):
    return {
        "kind": "llvm-test-suite",
        "source": TEST_SUITE,
        "targets": targets,
        "pgo": False,
    } | more


def statuses(result):
    return {failure["name"]: failure["status"] for failure in result["failures"]}


def counted(rows):
    return {row["name"]: row["instructions"] for row in rows if "instructions" in row}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    variants = {"base": {}, "wrong": {"flags": ["-DBREAK_OUTPUT"]}}
    config = write_config(folder, suite=suite("SingleSource", "MultiSource/"), variants=variants)
    done = command(OPTBENCH, "run", config, "--output_dir=out", cwd=folder, status=1)
    assert "wrong_output" in done.stderr
    return {name: read(folder / "out" / f"{name}.json") for name in variants}


def test_every_program_in_a_folder_runs_as_its_script_says(results):
    assert {(row["executable"], row["name"]) for row in results["base"]["benchmarks"]} >= {
        ("SingleSource/Benchmarks/piped", "piped"),
        ("SingleSource/Benchmarks/exits", "exits"),
        ("SingleSource/Regression/once", "once"),
        ("SingleSource/Regression/twice", "twice"),
        ("MultiSource/Applications/hashed/hashed", "hashed"),
        ("MultiSource/Applications/prepared/prepared", "prepared"),
    }
    assert set(statuses(results["base"])) == {"unchecked"}


def test_an_exit_status_that_nothing_verifies_is_a_failure(results):
    (failure,) = results["base"]["failures"]
    assert (failure["status"], failure["message"]) == ("failed", "exit status 3")
    assert "done" in failure["output"]


def test_run_lines_add_up_and_other_lines_do_not_count(results):
    counts = counted(results["base"]["benchmarks"])
    assert counts["twice"] == 2 * counts["once"] > 10_000
    assert counts["hashed"] == counts["once"]
    # Each byte on stdin costs the same, and they read 11 and 5 of them.
    assert counts["piped"] > counts["prepared"] > counts["once"]


def test_a_wrong_output_has_no_counts(results):
    wrong = dict.fromkeys(("piped", "exits", "twice", "hashed", "prepared"), "wrong_output")
    assert statuses(results["wrong"]) == wrong | {"unchecked": "failed"}
    assert set(counted(results["wrong"]["benchmarks"])) == {"once"}


@pytest.mark.parametrize(
    ("fault", "status"), [("BREAK_STATUS", "wrong_output"), ("CRASH", "crashed")]
)
def test_the_way_a_program_ends_is_checked(tmp_path, fault, status):
    (result,) = run_here(
        tmp_path,
        counters=["time"],
        suite=suite("SingleSource/Benchmarks/exits.test"),
        variants={"base": {"flags": [f"-D{fault}"]}},
    ).values()
    assert [failure["status"] for failure in result.failures] == [status]


def test_programs_train_with_their_own_input(tmp_path):
    chosen = suite(
        "CTMark", "SingleSource/Benchmarks", pgo=True, exclude=["SingleSource/Benchmarks/unchecked"]
    )
    (result,) = run_here(tmp_path, counters=["time"], suite=chosen, variants={"base": {}}).values()
    assert not result.failures
    assert {row["executable"] for row in result.benchmarks if row["real_time"] > 0} == {
        "CTMark/hashed/hashed",
        "SingleSource/Benchmarks/exits",
        "SingleSource/Benchmarks/piped",
    }
    (profile,) = tmp_path.glob("out/builds/training-*/.optbench/profiles/piped-*")
    profdata = supported_clangs()[0].tool("llvm-profdata")
    counts = command(profdata, "show", "--function=main", "--counts", profile).stdout
    assert f"[{len('some input') + 1}, 1000" in counts


def test_a_program_that_does_not_build_stops_the_run(tmp_path):
    variants = {"base": {"flags": ["-Dsum=1"]}}
    with pytest.raises(OptbenchError, match=r"(?s)Building base.*failed.*tally\.c"):
        run_here(tmp_path, counters=["time"], suite=suite("CTMark"), variants=variants)


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (suite("CTMark", "MultiSource"), "cannot configure both"),
        (suite("SingleSource/Benchmarks/pipes"), "Did you mean 'SingleSource/Benchmarks/piped'"),
        (suite("singlesource/Benchmarks"), "Did you mean 'SingleSource/Benchmarks'"),
        (suite("CTMark", exclude=["CTMark/hashed/hashd"]), "Did you mean 'CTMark/hashed/hashed'"),
        (suite("CTMark", exclude=["CTMark/hashed"]), "leaves none"),
    ],
)
def test_bad_targets_are_refused(tmp_path, chosen, words):
    with pytest.raises(UsageError, match=words):
        run_here(tmp_path, counters=["time"], suite=chosen, variants={"base": {}})
