"""Two equal counts pass for steady only if nothing could have made them differ."""

import time

import pytest
from build_kit import Measured, build

from compiler_opt.measuring.schedule import rounds
from compiler_opt.support.sandbox import sandbox

pytestmark = pytest.mark.skipif(not sandbox().fixes_addresses, reason="every count is doubted")

# Each run adds a byte to $RUNS. It has all of these calls, but makes only the one that is named.
SOURCE = r"""
#include <fcntl.h>
#include <unistd.h>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string_view>
#include <thread>
extern "C" long Prebuilt();
volatile long sink;
int main(int, char** words) {
  (void)!write(open(getenv("RUNS"), O_WRONLY | O_APPEND), "", 1);
  const std::string_view way = words[1];
  if (way == "pid") sink = getpid();
  if (way == "clock") sink = clock();
  if (way == "steady") sink = std::chrono::steady_clock::now().time_since_epoch().count();
  if (way == "device") sink = std::random_device()();
  if (way == "file") (void)!read(open("/dev/urandom", O_RDONLY), (void*)&sink, 1);
  if (way == "proc") (void)!read(open("/proc/self/stat", O_RDONLY), (void*)&sink, 1);
  if (way == "date") for (long n = fgetc(popen("date +%S | cut -c2", "r")); n; --n) sink = n;
  if (way == "thread") std::thread([] {}).join();
  if (way == "counter") sink = __builtin_readsteadycounter() + __builtin_readcyclecounter();
  if (way == "seed") for (long n = time(nullptr) % 8; n; --n) sink = n;
#ifdef PREBUILT
  sink = Prebuilt();
#endif
}
"""
TESTS = r"""
#include <gtest/gtest.h>
#include <fcntl.h>
#include <unistd.h>
static void Note(const char* c) { (void)!write(open(getenv("RUNS"), O_WRONLY | O_APPEND), c, 1); }
TEST(A, Doubted) { Note("d"); getppid(); }
TEST(A, Steady) { Note("s"); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("luck")
    (folder / "p.cpp").write_text(SOURCE)
    return build(folder / "p", [folder / "p.cpp"], ["-O1"])


@pytest.fixture
def runs(tmp_path, monkeypatch):
    (tmp_path / "runs").touch()
    # Whether that adds a run depends on how long the program takes.
    monkeypatch.setattr("compiler_opt.measuring.sampling.fail_paced_cases", lambda *_: None)
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


def values(program, way, *flags):
    return Measured(program, "--counters=stores", *flags, "--", way).values("p", "stores")


@pytest.mark.parametrize(
    "way", ["nothing", "pid", "clock", "steady", "device", "file", "proc", "thread", "counter"]
)
def test_equal_counts_are_taken_ten_times_if_they_could_have_differed(program, runs, way):
    first, second = values(program, way)
    assert first == second
    assert runs.stat().st_size == (2 if way == "nothing" else 10)


def test_the_cache_remembers_that_they_were_confirmed(program, runs):
    assert values(program, "pid") == values(program, "pid")
    assert runs.stat().st_size == 10


@pytest.mark.parametrize("way", ["seed", "date"])
def test_a_seed_from_the_time_of_day_is_seen_to_vary(program, runs, way):
    time.sleep(1.05 - time.time() % 1)  # Unless they wait, all the runs are then in one second.
    assert len(set(values(program, way, "--repetitions=3"))) == 3


def test_a_prebuilt_library_may_make_any_call_that_it_imports(program, runs, tmp_path):
    (tmp_path / "l.c").write_text("int getpid(void); long Prebuilt(void) { return getpid(); }")
    library = build(tmp_path / "l.so", [tmp_path / "l.c"], ["-fPIC"], ["-shared"], instrument=False)
    linked = build(tmp_path / "p", [program.with_suffix(".cpp")], ["-DPREBUILT"], [library])
    assert len(values(linked, "nothing")) == 2
    assert runs.stat().st_size == 10


def test_only_the_test_that_could_vary_is_run_again(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "NEW_SECOND", 1e9)  # gtest's own clock is no reason to wait.
    (tmp_path / "t.cpp").write_text(TESTS)
    tests = build(tmp_path / "t", [tmp_path / "t.cpp"], [], ["-lgtest", "-lgtest_main"])
    assert len(Measured(tests, "--counters=stores").rows) == 4
    # The last run of both is that of the check for a failure in tear-down.
    assert sorted(runs.read_text()) == ["d"] * 11 + ["s"] * 3
