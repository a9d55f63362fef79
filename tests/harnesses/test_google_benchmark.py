"""Only the timed loop counts, under both engines."""

import os
import platform
import random
import shlex

import pytest
from build_kit import Measured, build, measured_with_a_hang, run

from compiler_opt.engines.perf import Perf
from compiler_opt.harnesses.google_benchmark import without_chatter

pytestmark = [
    pytest.mark.newest,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="regions need x86-64"),
]

# Set this to the compiler flags for another build of Google Benchmark, to try that one.
LIBRARY = shlex.split(os.environ.get("TEST_BENCHMARK_FLAGS", "-lbenchmark"))
INCLUDES = [flag for flag in LIBRARY if flag.startswith(("-I", "-D"))]
HANG = "Bad/hang"
NO_HANG = f"--filter=^(?!{HANG})"
ONE_UNIT = [
    "Loop",
    "Loop/iterations:7",
    "Loop/min_time:0.050",
    "Loop/repeats:3",
    "Loop/threads:3",
    "Loop<a|b>(c+d)[e]",
    "Two\nlines",
    "Twice",
    "Twice #2",
    "Batches",
    "Paused/0",
    "Paused/1",
    "Paused/0/threads:2",
    "InThread",
    "AfterError",
    "Last",
]


def benchmarks(folder, instrument):
    flags = ["-O2", *INCLUDES]
    return build(folder / "benchmarks", ["benchmarks.cpp"], flags, LIBRARY, instrument=instrument)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return benchmarks(tmp_path_factory.mktemp("plain build"), instrument=False)


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    return benchmarks(tmp_path_factory.mktemp("instrumented"), instrument=True)


@pytest.fixture(scope="module")
def exact(counted):
    return Measured(counted, "--counters=instructions,stores", NO_HANG, "--iterations=100")


@pytest.fixture(scope="module")
def faults(plain):
    if reason := Perf().why_not("page-faults"):
        pytest.skip(reason)
    return Measured(plain, "--counters=page-faults", NO_HANG, "--repetitions=1", "--iterations=100")


@pytest.mark.parametrize("name", ONE_UNIT)
def test_exact_counts_one_unit_an_iteration(exact, name):
    # The rest is the stack traffic of the calls around the unit.
    assert 1000 < max(exact.values(name, "stores")) < 1250
    if name != "InThread":
        assert exact.value(name, "stores") == pytest.approx(exact.value("Loop", "stores"), abs=4)


@pytest.mark.parametrize("name", ONE_UNIT)
def test_perf_counts_one_unit_an_iteration(faults, name):
    assert faults.value(name, "page-faults") == pytest.approx(100, rel=0.02)


def test_an_empty_loop_costs_next_to_nothing(exact):
    assert 0 < exact.value("Empty", "instructions") < 5


def test_iterations_are_fixed_unless_the_benchmark_has_its_own(exact):
    iterations = {name: exact.value(name, "iterations") for name in ONE_UNIT}
    own = {"Loop/iterations:7": 7, "Loop/threads:3": 300, "Paused/0/threads:2": 200, "Batches": 128}
    assert iterations == dict.fromkeys(ONE_UNIT, 100) | own


@pytest.mark.parametrize("engine", ["exact", "faults"])
def test_bad_cases_are_failures_and_the_others_are_kept(request, engine):
    measured = request.getfixturevalue(engine)
    assert measured.status == 1
    unfinished = measured.statuses.pop("Bad/unfinished")
    assert unfinished in ("failed", "crashed")  # A debug build of the library aborts.
    assert measured.statuses == {
        "Bad/crash": "crashed",
        "Bad/exit": "failed",
        "Bad/error": "failed",
    }
    assert measured.failures["Bad/crash"]["message"] == "SIGABRT"
    assert measured.failures["Bad/error"]["message"] == "no \ufffd \x1b[input"
    assert {row["name"] for row in measured.rows} == {"Empty", *ONE_UNIT}


@pytest.mark.parametrize(
    ("engine", "program", "counter"),
    [("exact", "counted", "stores"), ("faults", "plain", "page-faults")],
)
def test_the_case_after_a_hang_is_kept(request, engine, program, counter):
    usual = request.getfixturevalue(engine).value("Last", counter)
    flags = [f"--counters={counter}", f"--filter={HANG}|Last", "--iterations=100"]
    measured = measured_with_a_hang(request.getfixturevalue(program), HANG, *flags)
    assert (measured.status, measured.statuses) == (1, {HANG: "timeout"})
    assert measured.value("Last", counter) == pytest.approx(usual, rel=0.02)


def test_a_filter_picks_exactly_its_cases(plain):
    flags = ["--counters=time", "--repetitions=2", "--min_time=0.001"]
    measured = Measured(plain, r"--filter=^Loop$|<a\|b>", *flags)
    assert measured.status == 0
    assert [row["name"] for row in measured.rows] == ["Loop"] * 2 + ["Loop<a|b>(c+d)[e]"] * 2
    assert all(row["real_time"] > 1000 and row["time_unit"] == "ns" for row in measured.rows)


def test_a_filter_without_a_match_is_refused_with_a_suggestion(plain):
    measured = Measured(plain, "--counters=time", "--filter=Batchs")
    assert measured.status == 2
    assert "'Batches'" in measured.stderr


def test_a_stripped_executable_with_a_shared_library_still_counts(plain, tmp_path):
    if Perf().why_not("page-faults") or LIBRARY != ["-lbenchmark"]:
        pytest.skip("needs perf_event_open and the shared library")
    run("strip", plain, "-o", tmp_path / "stripped")
    flags = ["--counters=page-faults", "--filter=Paused/0$", "--repetitions=1"]
    measured = Measured(tmp_path / "stripped", *flags)
    assert measured.value("Paused/0", "page-faults") == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("seed", range(50))
@pytest.mark.quick
def test_names_are_told_from_chatter(seed):
    rng = random.Random(seed)
    names = [f"BM_{rng.choice(['copy', 'sort'])}/{n}" for n in range(rng.randint(1, 6))]
    before = rng.sample(
        ["== start ==\n", "\n", "seed is {}\n", "loading data\n"], rng.randint(0, 4)
    )
    after = rng.sample(["finished in {} ms\n", "\n", "=== end ===\n"], rng.randint(0, 3))

    def printed(lines):
        return "".join(line.format(rng.randrange(1000)) for line in [*before, *lines, *after])

    assert without_chatter(printed(f"{name}\n" for name in names), printed([])) == names
