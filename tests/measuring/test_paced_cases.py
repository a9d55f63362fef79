"""Slower code does less before its time is up, which must not be read as a gain."""

import pytest
from experiment_kit import OPTBENCH, command, needs_exact, read, write_config
from perf_kit import needs_perf_events

import compiler_opt
from compiler_opt.errors import OptbenchError

pytestmark = needs_exact

# A round also faults a page in, so that the kernel's events follow the work.
WORK = r"""
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <random>
#include <thread>

using namespace std::chrono_literals;
static auto Now() { return std::chrono::steady_clock::now(); }
static std::atomic<bool> over;

static void Round() {
  auto* page = static_cast<volatile char*>(mmap(0, 1, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (int i = 0; i < 20000; ++i) *page = i;
  munmap((void*)page, 1);
}
static void Rounds(long count) { while (count--) Round(); }
static void UntilOver() { while (!over) Round(); }

static void ByWallClock() { for (auto end = Now() + 40ms; Now() < end;) Round(); }
static void ByCpuClock() { for (clock_t end = clock() + 40000; clock() < end;) Round(); }
static void ByAlarm() {
  signal(SIGALRM, [](int) { over = true; });
  const itimerval once{{}, {0, 40000}};
  setitimer(ITIMER_REAL, &once, nullptr);
  UntilOver();
}
static void BySleeper() {
  std::thread worker(UntilOver);
  usleep(40000);
  over = true;
  worker.join();
}
static void ByDoubling() {
  for (long count = 1, took = 0; took < 20000; count *= 2) {
    const clock_t start = clock();
    Rounds(count);
    took = clock() - start;
  }
}
static void Blocked() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  ByWallClock();
}
static void AfterSleep() { if (usleep(20000)) abort(); ByWallClock(); }
static void InChild() {
  if (!fork()) ByCpuClock(), _exit(0);
  wait(nullptr);
}

static void Timed() { const auto start = Now(); Rounds(2000); over = Now() < start; }
static void Seeded() { Rounds(500 + std::mt19937(clock())() % 1000); }
static void Threads() { std::thread other(Seeded); Seeded(); other.join(); }
static void Sleeps() { Seeded(); while (usleep(20000)) {} }
static void Spins() {
  std::thread other([] { Rounds(1000), over = true; });
  while (!over) {}
  other.join();
}
"""
PACED = ["ByWallClock", "ByCpuClock", "ByAlarm", "BySleeper", "ByDoubling"]
PACED += ["Blocked", "AfterSleep", "InChild"]
FIXED = ["Timed", "Seeded", "Threads", "Sleeps", "Spins"]


def missing(folder, source, *arguments):
    (folder / "p.cc").write_text(WORK + source)
    # Nothing is simulated for the libraries' sake, as in the classic scripts.
    flags = "--variant=only=-O1", "--simulation_budget=0", *arguments
    command(OPTBENCH, "run", "p.cc", *flags, cwd=folder, status=1)
    result = read(folder / "optbench-out/only.json")
    assert all("picks its iterations by the clock" in e["message"] for e in result["failures"])
    return {each["name"] for each in result["failures"]}


def test_counts_alone_show_which_tests_are_paced(tmp_path):
    tests = "".join(f"TEST(T, {name}) {{ {name}(); }}\n" for name in (*PACED, *FIXED))
    main = "int main(int n, char** a) { testing::InitGoogleTest(&n, a); return RUN_ALL_TESTS(); }"
    found = missing(tmp_path, f"#include <gtest/gtest.h>\n{tests}{main}", "--counters=loads")
    assert found == {f"T.{name}" for name in PACED}


@pytest.mark.parametrize(
    "counter",
    ["instructions", "total_instructions", pytest.param("page-faults", marks=needs_perf_events)],
)
def test_every_engine_finds_a_paced_program(tmp_path, counter):
    source = "int main() { for (int i = 0; i < 3; ++i) ByCpuClock(); }"
    assert missing(tmp_path, source, f"--counters={counter}", "--repetitions=3") == {"p"}


def test_less_work_without_the_earlier_cases_is_not_paced(tmp_path):
    source = """
#include <benchmark/benchmark.h>
static long rounds = 100;
static void Grows(benchmark::State& state) { for (auto _ : state) rounds = 2000; }
static void Later(benchmark::State& state) { for (auto _ : state) Rounds(rounds), clock(); }
static void Paced(benchmark::State& state) { for (auto _ : state) ByCpuClock(); }
BENCHMARK(Grows);
BENCHMARK(Later);
BENCHMARK(Paced);
BENCHMARK_MAIN();
"""
    assert missing(tmp_path, source, "--counters=instructions", "--iterations=1") == {"Paced"}


def test_the_scorer_gives_no_reward_for_a_paced_program(tmp_path):
    (tmp_path / "p.cc").write_text(WORK + "int main() { ByCpuClock(); }")
    build = ["{cxx}", "-O1", "p.cc", "-o", "p"]
    suite = {"kind": "commands", "source": ".", "build": build, "commands": [{"executable": "p"}]}
    score = compiler_opt.scorer(write_config(tmp_path, suite=suite, variants={"only": {}}))
    with pytest.raises(OptbenchError, match="picks its iterations by the clock"):
        score()
