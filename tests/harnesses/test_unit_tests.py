"""Catch2's and doctest's tests, one by one."""

import subprocess

import pytest
from build_kit import CLANGS, Measured, build, run

from compiler_opt.experiment.quick_start import config_for_sources

pytestmark = pytest.mark.newest


WORK = """
#include <cstdlib>
static void Work(long rounds) { asm volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc"); }
static const int kSetUp = (Work(5000000), 0);
TEST_CASE("line\\nbreak \\x01") { Work(500000); }
TEST_CASE("small") { Work(100000); }
TEST_CASE("SMALL") { Work(600000); }
TEST_CASE("small*") { Work(700000); }
TEST_CASE("small and then \\"odd\\", [really] ~ \\\\ <é> &lt;") { Work(200000); }
TEST_CASE("-dash") { Work(300000); }
TEST_CASE("#parts") {
  PART("one") { Work(100000); }
  PART("two") { Work(300000); }
}
TEST_CASE("fails") { REQUIRE(kSetUp == 1); }
TEST_CASE("exits") { std::exit(0); }
"""
INSTRUCTIONS = {
    "small": 200_000,
    "SMALL": 1_200_000,
    "small*": 1_400_000,
    'small and then "odd", [really] ~ \\ <é> &lt;': 400_000,
    "-dash": 600_000,
    "#parts": 800_000,
    "twice": 100_000,
    "twice #2": 900_000,
}
CATCH_3_HEADER = "#include <catch2/catch_test_macros.hpp>\n"
CATCH_3 = f"""{CATCH_3_HEADER}
#include <catch2/benchmark/catch_benchmark.hpp>
#define AGAIN "twice"
"""
CATCH_2 = """
#define CATCH_CONFIG_MAIN
#define CATCH_CONFIG_ENABLE_BENCHMARKING
#include <catch2/catch.hpp>
#define AGAIN "twice #2"  // It refuses two tests of one name.
"""
CATCH = """
#define PART SECTION
static void Work(long);
TEST_CASE("twice", "[read]") { Work(50000); }
TEST_CASE(AGAIN, "[write]") { Work(450000); }
TEST_CASE("paced") { BENCHMARK("nothing") { return 1; }; }
"""
# An application that ships its tests, and neither runs them nor reports on them unless asked to.
DOCTEST = """
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#define PART SUBCASE
static void Work(long);
TEST_CASE("twice") { Work(50000); }
TEST_CASE("twice" * doctest::no_output()) { Work(450000); }
TEST_CASE("") { Work(800000); }
namespace ankerl::nanobench { void Run() {} }
int main(int argc, char** argv) {
  doctest::Context tests;
  tests.setOption("no-run", true);
  tests.setOption("quiet", true);
  if (argc > 1 && argv[1] == doctest::String("deaf")) argc = 1;
  tests.applyCommandLine(argc, argv);
  tests.setOption("minimal", true);
  tests.run();
}
"""


def built(folder, framework, flags, link=()):
    (folder / "tests.cpp").write_text(framework + WORK)
    return build(folder / "tests", [folder / "tests.cpp"], flags, link)


def check_counts(measured, **others):
    (broken,) = {row["name"] for row in measured.rows if row["name"].startswith("line\nbreak")}
    for name, work in {**INSTRUCTIONS, broken: 1_000_000}.items():
        assert work <= measured.value(name, "instructions") <= work + 40_000, name
    assert measured.context["counters"]["instructions"]["region"] == "test"
    assert measured.statuses == {"fails": "failed", "exits": "failed", **others}


def test_catch2(tmp_path):
    finds = [CLANGS[0].cxx, "-M", "-x", "c++", "-"]
    if subprocess.run(finds, input=CATCH_3_HEADER, text=True, capture_output=True).returncode:
        executable = built(tmp_path, CATCH_2 + CATCH, ["-O0"])
    else:
        executable = built(tmp_path, CATCH_3 + CATCH, ["-O0"], ["-lCatch2Main", "-lCatch2"])
    once = ["--counters=instructions", "--repetitions=1"]
    brief = ["--", "--benchmark-samples=1", "--benchmark-warmup-time=1"]
    measured = Measured(executable, *once, *brief)
    check_counts(measured, paced="missing")
    (warning,) = measured.context["executables"]["tests"]["warnings"]
    assert warning.startswith("paced: Catch2's BENCHMARK picks its iterations by the clock")

    chosen = Measured(executable, *once, "--", "[write],-dash", "--order", "decl", "--rng-seed=7")
    counts = {row["name"].split()[0]: round(row["instructions"], -5) for row in chosen.rows}
    assert (counts, chosen.statuses) == ({"twice": 900_000, "-dash": 600_000}, {})


def test_a_file_of_catch2_3_gets_its_libraries(tmp_path):
    (tmp_path / "a.cc").write_text(CATCH_3_HEADER)
    assert {"-lCatch2Main", "-lCatch2"} <= set(
        config_for_sources(tmp_path / "a.cc")["suite"]["build"]
    )


def test_doctest(tmp_path):
    executable = built(tmp_path, DOCTEST, ["-O1"])
    measured = Measured(executable, "--counters=instructions")
    check_counts(measured)
    assert round(measured.value("(no name)", "instructions"), -5) == 1_600_000
    assert "nanobench picks its iterations by the clock" in measured.stderr

    # The listing then starts at the fifth test, so its places are not those of a run.
    shifted = Measured(executable, "--counters=instructions", "--", "--dt-first=5")
    assert not shifted.rows
    assert "did not run the test that it listed" in shifted.stderr

    # doctest prefers these to ours, so each run would hold both tests.
    assert not Measured(executable, "--counters=instructions", "--", "--first=5", "--last=6").rows

    deaf = Measured(executable, "--counters=instructions", "--", "deaf")
    assert deaf.status == 1
    assert "applyCommandLine" in deaf.stderr

    run("strip", executable)
    whole = Measured(executable, "--counters=instructions", "--filter=^small$|exits")
    assert whole.value("small", "instructions") > 10_200_000
    assert whole.statuses == {"exits": "failed"}
    assert "the whole process counts" in whole.stderr


@pytest.mark.parametrize("name", ["ankerl::nanobench", "celero"])
def test_another_harness_that_goes_by_the_clock_is_named(tmp_path, name):
    (tmp_path / "a.cpp").write_text(f"namespace {name} {{ void Run() {{}} }} int main() {{}}")
    measured = Measured(build(tmp_path / "a", [tmp_path / "a.cpp"]), "--counters=instructions")
    assert f"{name.split(':')[-1]} picks its iterations by the clock" in measured.stderr.lower()
    assert measured.statuses == {}  # Its counts are steady.


def test_a_known_library_whose_work_follows_the_clock_has_no_verdict(tmp_path):
    # A file stands in for the clock, so that every run does more work than the last.
    (tmp_path / "a.cpp").write_text(
        "#include <cstdio>\n"
        "namespace celero { void Run(volatile long left) { while (left) left = left - 1; } }"
        'int main() { FILE* log = fopen("log", "a"); fputc(0, log); celero::Run(ftell(log)); }'
    )
    for counter in "instructions", "time":
        program = build(tmp_path / "a", [tmp_path / "a.cpp"], instrument=counter != "time")
        measured = Measured(program, f"--counters={counter}", "--repetitions=2", "--working_dir=.")
        assert (measured.status, measured.statuses) == (1, {"a": "missing"})
        assert measured.failures["a"]["message"].startswith("Celero picks its iterations")
