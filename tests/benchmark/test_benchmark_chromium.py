import json
import subprocess

import pytest
from gn_kit import POLICY, benchmark, checkout, counts, describe

LOADS, STORES = "mem_uops_retired.all_loads", "mem_uops_retired.all_stores"
SERVED = ["--advisor=release", f"--model_path={POLICY}", "--test_description=tests.json"]
SERVED += ["--engine=exact", "--gn_arg=mix_rounds=500"]
PASSING = {"MixTest.Once", "MixTest.TenTimes", "All/Seeds_2.Odd/0", "All/Seeds_2.Odd/1"}
PASSING |= {"DataTest.IsFound"}


def output(source):
    return json.loads((source.parent / "output.json").read_text())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A checkout that was built through depot_tools with a served advisor, and its result."""
    home = tmp_path_factory.mktemp("home")
    source = checkout(home)
    describe(source.parent / "tests.json", "MixTest.*", "*/Seeds_2.*", "DataTest.IsFound")
    autoninja = home / "depot tools" / "autoninja"
    autoninja.parent.mkdir()
    autoninja.write_text('#!/bin/sh\necho "$@" > "$0.called"\nexec ninja "$@"\n')
    autoninja.chmod(0o755)
    done = benchmark(source, *SERVED, "--depot_tools_path=~/depot tools", HOME=str(home))
    assert done.returncode == 0, done.stderr
    return source, output(source)


def test_counts_each_described_test_with_the_default_counters(served):
    _, result = served
    loads = counts(result, LOADS)
    assert set(loads) == set(counts(result, STORES)) == PASSING
    assert loads["MixTest.TenTimes"] == pytest.approx(10 * loads["MixTest.Once"], rel=0.02)
    assert result["failures"] == []


def test_the_advisor_is_asked(served):
    advisor = served[1]["context"]["optbench"]["advisor"]
    assert advisor["mode"] == "served"
    assert advisor["decisions"] > 0


def test_autoninja_builds_only_what_is_described_beside_the_named_path(served):
    source, _ = served
    called = (source.parents[1] / "depot tools" / "autoninja.called").read_text()
    assert called.split() == ["-C", "out/Release-instrumented", "base_unittests"]
    assert not (source / "out/Release-instrumented/googletest_tests").exists()


def test_nocompile_measures_the_same_build_and_only_that(served):
    source, first = served
    done = benchmark(source, *SERVED, "--nocompile_tests", "--num_threads=2")
    assert done.returncode == 0, done.stderr
    assert "Building" not in done.stderr
    assert counts(output(source), LOADS) == counts(first, LOADS)

    for other in ("--gn_arg=mix_rounds=7", "--compiler_flag=-O1"):
        done = benchmark(source, *SERVED, "--nocompile_tests", other)
        assert done.returncode == 2
        assert "--compile_tests" in done.stderr


def test_failures_are_listed_and_never_counted(served):
    source, _ = served
    names = ["MixTest.Once", "TroubleTest.Fails", "TroubleTest.Crashes", "MixTest.Gone"]
    describe(source.parent / "trouble.json", *names)
    done = benchmark(
        source, *SERVED, "--test_description=trouble.json", "--filter=Once|Trouble|Gone"
    )
    assert done.returncode == 1
    result = output(source)
    assert set(counts(result, LOADS)) == {"MixTest.Once"}
    statuses = {failure["name"]: failure["status"] for failure in result["failures"]}
    assert statuses == dict(zip(names[1:], ["failed", "crashed", "missing"], strict=True))


def test_a_regeneration_by_hand_is_never_measured_and_is_repaired(served):
    source, first = served
    build = source / "out/Release-instrumented"
    subprocess.run(["gn", "gen", build], cwd=source, check=True, capture_output=True)
    assert ".optbench/clang-" not in (build / "toolchain.ninja").read_text()
    assert benchmark(source, *SERVED, "--nocompile_tests").returncode == 2

    done = benchmark(source, *SERVED)
    assert done.returncode == 0, done.stderr
    assert counts(output(source), LOADS) == counts(first, LOADS)


def test_a_rejected_flag_is_named_and_can_be_dropped(tmp_path):
    source = checkout(tmp_path)
    describe(source.parent / "tests.json", "DataTest.*")
    build = source.parent / "outside" / "the source"
    build.mkdir(parents=True)
    (build / "args.gn").write_text("is_debug = true\n")
    flags = ["--test_description=tests.json", '--gn_arg=extra_cflag="-fnext-year"']
    flags += [f"--chromium_build_path={build}", "--perf_counters=time", "--repetitions=1"]

    done = benchmark(source, *flags)
    assert done.returncode == 1
    assert "--drop_flag=-fnext-year" in done.stderr
    assert (build / ".optbench" / "args.before.gn").read_text() == "is_debug = true\n"

    done = benchmark(source, *flags, "--drop_flag=-fnext-year")
    assert done.returncode == 0, done.stderr
    assert set(counts(output(source), "real_time")) == {"DataTest.IsFound"}
