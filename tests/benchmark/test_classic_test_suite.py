"""benchmark_llvm_test_suite.py, as existing pipelines call it."""

import csv
import sys

import pytest
from experiment_kit import (
    BASIC,
    OPTBENCH,
    ROOT,
    TEST_SUITE,
    about,
    command,
    needs_exact,
    read,
    supported_clangs,
    take_compiled,
)

from compiler_opt.engines.perf import Perf
from compiler_opt.errors import UsageError
from compiler_opt.suites.llvm_test_suite.suite import LlvmTestSuite

pytestmark = [pytest.mark.newest, needs_exact]

NAME = "benchmark_llvm_test_suite"
BY_PATH = [sys.executable, ROOT / "compiler_opt" / "benchmark" / f"{NAME}.py"]
AS_MODULE = [sys.executable, "-m", f"compiler_opt.benchmark.{NAME}"]
INSTALLED = [OPTBENCH.with_name(NAME)]
EVENTS = {
    "INSTRUCTIONS": "instructions",
    "MEM_UOPS_RETIRED:ALL_LOADS": "loads",
    "MEM_UOPS_RETIRED:ALL_STORES": "stores",
}
STENCIL = "MicroBenchmarks/Stencil/stencil"


def classic(folder, build, *flags, script=INSTALLED, output="again.json", status=0):
    return command(
        *script,
        "--nocompile_llvm",
        f"--llvm_build_path={supported_clangs()[0].cc.parents[1]}",
        f"--llvm_test_suite_path={TEST_SUITE}",
        f"--llvm_test_suite_build_path={build}",
        "--tests_to_run=Stencil/stencil",
        f"--output_path={output}",
        *flags,
        cwd=folder,
        status=status,
    )


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classic")
    counters = [f"--perf_counter={name}" for name in (*EVENTS, "spills")]
    base = classic(
        folder, "base", *counters, "--tensorflow_c_lib_path=/x", script=BY_PATH, output="base.json"
    )
    basic = [f"--compiler_flag={flag}" for flag in BASIC]
    classic(folder, "exp", *counters, *basic, script=AS_MODULE, output="exp.json")
    return folder, base.stderr


def test_a_missing_event_is_replaced_openly(pair):
    folder, said = pair
    assert "no longer uses" in said
    for event, portable in EVENTS.items():
        missing = Perf().why_not(event) is not None
        assert (f"cannot count the event {event}." in said) == missing
        how = about(folder / "base.json")["counters"][event]
        assert how.get("substitute") == (portable if missing else None)
        assert read(folder / "base.json")["benchmarks"][0][event] > 0


def test_separate_calls_train_alike(pair):
    folder, _ = pair
    base, exp = (about(folder / name)["executables"][STENCIL] for name in ("base.json", "exp.json"))
    assert base["profile_sha256"] == exp["profile_sha256"]
    assert base["sha256"] != exp["sha256"]


def test_the_converter_reads_both(pair):
    folder, _ = pair
    converter = OPTBENCH.with_name("benchmark_report_converter")
    command(converter, "--base=base.json", "--exp=exp.json", "--counters=INSTRUCTIONS", cwd=folder)
    rows = list(csv.reader((folder / "reports.csv").read_text().splitlines()))
    assert sorted(row[:2] for row in rows) == [
        ["BM_stencil/256", "INSTRUCTIONS"],
        ["BM_stencil/64", "INSTRUCTIONS"],
    ]
    assert all(float(row[2]) != 0 for row in rows)


def test_nocompile_uses_a_matching_instrumented_build(pair):
    folder, _ = pair
    take_compiled(folder)
    classic(folder, "base", "--nocompile_testsuite", "--perf_counter=spills")
    before, again = (read(folder / name)["benchmarks"] for name in ("base.json", "again.json"))
    assert again[0]["spills"] == before[0]["spills"] > 0
    assert take_compiled(folder) == {}


def test_nocompile_refuses_a_build_with_other_flags_or_none(pair):
    folder, _ = pair
    for build in ("exp", "nowhere"):
        done = classic(folder, build, "--nocompile_testsuite", status=2)
        assert "--compile_testsuite" in done.stderr


def test_nocompile_counts_a_build_made_by_hand_with_what_it_can(tmp_path):
    clang = supported_clangs()[0]
    command(
        *("cmake", "-GNinja", "-S", TEST_SUITE, "-B", tmp_path / "mine"),
        *(f"-DCMAKE_C_COMPILER={clang.cc}", f"-DCMAKE_CXX_COMPILER={clang.cxx}"),
        "-DTEST_SUITE_SUBDIRS=MicroBenchmarks",
    )
    command("ninja", "stencil", cwd=tmp_path / "mine")
    done = classic(tmp_path, "mine", "--nocompile_testsuite", "--perf_counter=spills", status=2)
    assert "instrumented build" in done.stderr
    assert "--compile_testsuite" in done.stderr
    if why := Perf().why_not("task-clock"):
        pytest.skip(why)
    classic(tmp_path, "mine", "--nocompile_testsuite", "--perf_counter=task-clock")
    assert about(tmp_path / "again.json")["counters"]["task-clock"]["engine"] == "perf"
    assert read(tmp_path / "again.json")["benchmarks"][0]["task-clock"] > 0


@pytest.mark.slow
def test_noincremental_starts_clean(pair):
    folder, _ = pair
    (folder / "base" / "left over").touch()
    take_compiled(folder)
    classic(folder, "base", "--nollvm_use_incremental", "--perf_counter=spills")
    assert not (folder / "base" / "left over").exists()
    compiled = take_compiled(folder)
    assert "kernel.c" in compiled["training"] & compiled["instrumented"]


def test_noincremental_spares_a_folder_that_is_not_a_build(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "thesis.txt").touch()
    classic(tmp_path, "notes", "--nollvm_use_incremental", status=2)
    assert (tmp_path / "notes" / "thesis.txt").exists()


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--compile_llvm", ["--llvm_source_path", "--nocompile_llvm"]),
        ("--advisor=release", ["--model_path", "--compile_llvm"]),
        ("--perf_counter=INSTRUCTONS", ["INSTRUCTONS", "Did you mean"]),
        ("--tests_to_run=Stencil/stencl", ["Stencil/stencl", "Did you mean 'Stencil/stencil'"]),
        ("--tests_to_run=Stencl/stencil", ["Stencl/stencil", "Did you mean 'Stencil"]),
        ("--perf_countr=loads", ["perf_countr", "perf_counter"]),
    ],
)
def test_bad_flags_are_refused_before_compiling(tmp_path, flag, words):
    said = classic(tmp_path, "build", flag, status=2).stderr
    assert all(word in said for word in words), said
    assert take_compiled(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "meant"),
    [("branchy", "Nested/Branchy/branchy"), ("Stencil/stncil", "Stencil/stencil")],
)
def test_a_wrong_name_is_refused_before_llvm_is_built(name, meant):
    with pytest.raises(UsageError, match=f"Did you mean '{meant}'"):
        LlvmTestSuite(source=TEST_SUITE, targets=[name]).check()
