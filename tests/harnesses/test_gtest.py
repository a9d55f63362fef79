"""Only the test counts, and only if it ran and passed."""

import platform
import random
from pathlib import Path

import pytest
from build_kit import Measured, build, measured_with_a_hang, run

import compiler_opt
from compiler_opt.engines.perf import Perf
from compiler_opt.harnesses.base import Limits
from compiler_opt.harnesses.gtest import GoogleTest, printed_names
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.selection import select

pytestmark = [
    pytest.mark.newest,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="regions need x86-64"),
]

needs_perf = pytest.mark.skipif(bool(Perf().why_not("page-faults")), reason="no perf_event_open")

UNITS = {
    "Good.Body": 5000,
    "Good.Thread_2": 5000,
    "Good.Child": 10000,
    "Fixture.WithAVeryLongNameThatLivesOnTheHeap": 5000,
    "Pool.Works": 5000,
    "Last.Body": 5000,
}
OTHERS = {"Good.Noise", "Good.Death", "Good.Größe", "Order.First", "Order.Second"}
OTHERS |= {"Some/Values.Has/0", "Some/Values.Has/1", "Typed/0.Size", "Typed/1.Size"}
FAILURES = {
    "Bad.Fails": "failed",
    "Bad.Crashes": "crashed",
    "Bad.Skips": "skipped",
    "Bad.DISABLED_Off": "skipped",
    "Bad.Exits": "failed",
    "BrokenSetUp.One": "failed",
    "BrokenSetUp.Two": "failed",
}
HANG = "Bad.Hangs"
ONCE = [f"--filter=^(?!{HANG})", "--repetitions=1"]
MODES = [["--isolation=auto"], ["--isolation=process"], ["--isolation=none"], ["--num_threads=3"]]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return build(folder / "tests", ["tests.cpp"], link=["-lgtest"], instrument=False)


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    return build(tmp_path_factory.mktemp("counted") / "tests", ["tests.cpp"], link=["-lgtest"])


def check_outcomes(measured, shared_process=False):
    leak = {"Order.Second": "failed"} if shared_process else {}
    assert measured.status == 1
    assert measured.statuses == FAILURES | leak
    assert {row["name"] for row in measured.rows} == {*UNITS, *OTHERS} - set(leak)
    assert "arithmetic" in measured.failures["Bad.Fails"]["output"]


def check_the_test_after_a_hang(program, *flags):
    measured = measured_with_a_hang(program, HANG, f"--filter={HANG}|Last", *flags)
    assert (measured.status, measured.statuses) == (1, {HANG: "timeout"})
    assert [row["name"] for row in measured.rows] == ["Last.Body"]
    return measured


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_exact_counts_each_test_alone(counted, mode):
    measured = Measured(counted, "--counters=stores", *ONCE, *mode)
    check_outcomes(measured, "--isolation=none" in mode)
    assert measured.context["counters"]["stores"]["region"] == "test"
    for name, units in UNITS.items():
        assert 0 < measured.value(name, "stores") - 100 * units < 200, name
    hung = check_the_test_after_a_hang(counted, "--counters=stores", *mode)
    assert 0 < hung.value("Last.Body", "stores") - 100 * UNITS["Last.Body"] < 200


@needs_perf
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_perf_counts_each_test_alone(plain, mode):
    measured = Measured(plain, "--counters=page-faults", *ONCE, *mode)
    check_outcomes(measured, "--isolation=none" in mode)
    assert ("side by side" in measured.stderr) == ("--num_threads=3" in mode)
    for name, units in UNITS.items():
        assert measured.value(name, "page-faults") == pytest.approx(units, rel=0.02), name
    hung = check_the_test_after_a_hang(plain, "--counters=page-faults", *mode)
    assert hung.value("Last.Body", "page-faults") == pytest.approx(UNITS["Last.Body"], rel=0.02)


@needs_perf
def test_a_fork_adds_no_page_faults_to_a_test(plain):
    flags = ["--counters=page-faults", "--filter=Typed/0", "--repetitions=1"]
    fork, process = (
        Measured(plain, *flags, f"--isolation={each}").value("Typed/0.Size", "page-faults")
        for each in ("fork", "process")
    )
    assert fork <= process + 1


def test_time_is_that_of_the_test(plain):
    measured = Measured(plain, "--counters=time", "--filter=Good.Body|Typed/0", "--repetitions=5")
    body, empty = (min(measured.values(name, "cpu_time")) for name in ("Good.Body", "Typed/0.Size"))
    assert body > empty > 0


@needs_perf
def test_without_symbols_the_whole_process_counts_and_says_so(plain, tmp_path):
    if any("libgtest" in each.name for each in Program("tests", plain, tmp_path).modules):
        pytest.skip("a shared GoogleTest keeps its symbols")
    run("strip", plain, "-o", tmp_path / "stripped")
    measured = Measured(tmp_path / "stripped", "--counters=page-faults", *ONCE)
    assert measured.statuses == FAILURES | {"Good.Noise": "failed"}  # Its child never ends.
    assert {row["name"] for row in measured.rows} == {*UNITS, *OTHERS} - {"Good.Noise"}
    assert "whole process" in measured.stderr
    assert measured.context["counters"]["page-faults"]["region"] == "process"
    assert measured.value("Good.Body", "page-faults") > 7000
    check_the_test_after_a_hang(tmp_path / "stripped", "--counters=page-faults")


def test_the_listing_is_gtests_own(plain):
    names = GoogleTest().list_cases(Program("tests", plain, plain.parent), Limits())
    assert set(names) == {*UNITS, *OTHERS, *FAILURES, HANG}
    assert ["Chatter.NotATest", *names] == printed_names(run(plain, "--gtest_list_tests"))


@pytest.mark.slow
def test_one_slower_test_among_20000_is_the_only_change(tmp_path, monkeypatch):
    program = build(tmp_path / "many", ["many_tests.cpp"], link=["-lgtest"])
    options = {"counters": ["instructions"], "repetitions": 1, "isolation": "none"}
    # All but one test: such a filter is too long for a command line.
    options["filter"] = r"Test(?!7$)"
    base = compiler_opt.measure(program, **options)
    monkeypatch.setenv("SLOW", "12345")
    rows = compiler_opt.compare(base, compiler_opt.measure(program, **options))
    changed = rows[rows.verdict != "same"]
    assert len(rows) == 19999
    assert list(zip(changed.name, changed.verdict, strict=True)) == [
        ("Suite123.Test12345", "worse")
    ]
    assert changed.change.item() == pytest.approx(0.01, rel=0.05)


@pytest.mark.slow
def test_googletests_own_tests_are_measured_in_a_cmake_project(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.21)
        project(theirs CXX)
        set(root /usr/src/googletest/googletest)
        add_library(gtest ${root}/src/gtest-all.cc ${root}/src/gtest_main.cc)
        target_include_directories(gtest PUBLIC ${root} ${root}/include)
        target_compile_options(gtest PRIVATE -O0)
        add_executable(filepath ${root}/test/googletest-filepath-test.cc)
        target_link_libraries(filepath gtest)
    """)
    config = "counters = ['instructions']\nrecord_code_size = false\nsimulation_budget = 0\n"
    config += "[suite]\nkind = 'cmake'\nsource = '.'\n[variants.base]"
    (tmp_path / "config.toml").write_text(config)
    samples = compiler_opt.run(tmp_path / "config.toml", tmp_path / "out")["base"]
    executable = Path(tmp_path, "out/builds/base-instrumented/filepath")
    listed = printed_names(run(executable, "--gtest_list_tests"))
    assert len(listed) > 40
    assert samples.attrs["failures"] == []
    assert list(samples.name.unique()) == listed
    assert (samples.instructions > 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_patterns_select_what_gtest_would(plain, seed):
    rng = random.Random(seed)
    names = printed_names(run(plain, "--gtest_list_tests"))[1:]

    def pattern():
        name = rng.choice(names)
        cut = rng.randrange(len(name))
        return rng.choice(
            [name, name[:cut] + "*", "*" + name[cut:], f"{name[:cut]}?{name[cut + 1 :]}"]
        )

    wanted, excluded = [pattern() for _ in range(3)], pattern()
    flag = f"--gtest_filter={':'.join(wanted)}-{excluded}"
    theirs = printed_names(run(plain, "--gtest_list_tests", flag))[1:]
    ours = [names[i] for i in sorted(select(names, [*wanted, f"-{excluded}"]).indices)]
    assert [name for name in ours if "DISABLED" not in name] == [
        name for name in theirs if "DISABLED" not in name
    ]


def test_the_shells_filter_and_shards_hide_no_test(plain, monkeypatch):
    program = Program("tests", plain, plain.parent)
    everything = GoogleTest().list_cases(program, Limits())
    for name, value in {"FILTER": "Good.*", "TOTAL_SHARDS": "2", "SHARD_INDEX": "1"}.items():
        monkeypatch.setenv(f"GTEST_{name}", value)
    assert GoogleTest().list_cases(program, Limits()) == everything
    assert len(compiler_opt.measure(plain, counters=["time"], filter="Last", repetitions=1)) == 1
