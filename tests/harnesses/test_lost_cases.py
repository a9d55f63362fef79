"""Cases keep their own numbers, and no failure is lost."""

import pytest
from build_kit import Measured, build

from compiler_opt.benchmark.gtest_lists import filter_tests
from compiler_opt.measuring.settings import Measurement
from compiler_opt.suites.chromium.descriptions import Description

WORK = "volatile int sum; static void Work(int n) { while (n--) sum = n; }\n"
TESTS = """
#include <gtest/gtest.h>
namespace one { TEST(Same, Name) { Work(100); } }
TEST(Same, Other) {}
namespace two { TEST(Same, Name) { Work(3000); } }
struct Pool : testing::Test {
  static inline int lent = 0;
  static void TearDownTestSuite() { EXPECT_EQ(lent, 0) << "never returned"; }
};
TEST_F(Pool, Leaks) { ++lent; }
"""
BENCHMARKS = """
#include <benchmark/benchmark.h>
#include <cstdio>
static void Loop(benchmark::State& state) { for (auto _ : state) Work(state.range(0)); }
BENCHMARK(Loop)->Arg(100)->Arg(3000)->Arg(7);
int main(int count, char** words) {
  std::puts("Starting");
  benchmark::Initialize(&count, words);
  benchmark::RunSpecifiedBenchmarks("00");
}
"""


def built(folder, text, libraries):
    (folder / "p.cpp").write_text(WORK + text)
    return build(folder / "p", [folder / "p.cpp"], ["-O1"], libraries)


@pytest.fixture(scope="module")
def tests(tmp_path_factory):
    return built(tmp_path_factory.mktemp("tests"), TESTS, ["-lgtest", "-lgtest_main"])


@pytest.mark.parametrize("isolation", ["fork", "process", "none"])
def test_two_tests_of_one_name(tests, isolation):
    measured = Measured(tests, "--counters=stores", "--filter=Name", f"--isolation={isolation}")
    assert measured.status == 0
    assert measured.value("Same.Name #2", "stores") - measured.value("Same.Name", "stores") == 2900


@pytest.mark.parametrize("isolation", ["fork", "process", "none"])
def test_a_failure_in_a_suites_tear_down(tests, isolation):
    measured = Measured(tests, "--counters=stores", f"--isolation={isolation}")
    assert (measured.status, measured.statuses) == (1, {"": "failed"})


def test_filtering_drops_the_tests_whose_process_then_fails(tmp_path):
    text = TESTS + "TEST(Exit, Aborts) { atexit(abort); }\n"
    program = built(tmp_path, text, ["-lgtest", "-lgtest_main"])
    description = Description("p", ("Same.Other", "Pool.*", "Exit.*"))
    kept, dropped = filter_tests(description, program, Measurement(isolation="process"), None)
    assert kept.tests == ("Same.Other",)
    assert dropped.keys() == {"Pool.Leaks", "Exit.Aborts"}
    assert all("after it passed" in reason for reason in dropped.values())


def test_a_main_that_sets_the_filter(tmp_path):
    program = built(tmp_path, BENCHMARKS, ["-lbenchmark"])
    for flags, sizes in (([], [100, 3000]), (["--filter=3000"], [3000])):
        measured = Measured(program, "--counters=stores", *flags)
        assert measured.status == 0
        stores = {row["name"]: row["stores"] for row in measured.rows}
        assert stores == {f"Loop/{size}": pytest.approx(size, abs=2) for size in sizes}
