"""Forks after a slow set-up, and the choice of iterations."""

import pytest
from build_kit import Measured, build
from experiment_kit import needs_exact

from compiler_opt.harnesses import shared_set_up

pytestmark = [pytest.mark.newest, needs_exact]

# Each start adds a line to $STARTS. $SET_UP says what else it does before the benchmarks.
SOURCE = r"""
#include <benchmark/benchmark.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int own = 3;
static int* amount = &own;
static void Spin(long rounds) {
  for (long i = 0; i < rounds; ++i) benchmark::DoNotOptimize(i);
}

static void First(benchmark::State& state) {
  for (auto _ : state) Spin(++*amount);
}
static void Second(benchmark::State& state) {
  if (!strcmp(getenv("SET_UP"), "crash")) abort();
  for (auto _ : state) Spin(*amount);
}
static void Sized(benchmark::State& state) {
  for (auto _ : state) Spin(state.range(0) * atoi(getenv("SCALE")));
}
BENCHMARK(First);
BENCHMARK(Second);
BENCHMARK(Sized)->Arg(10)->Arg(100000)->Arg(1000000);

int main(int argc, char** argv) {
  FILE* starts = fopen(getenv("STARTS"), "a");
  fputs("start\n", starts);
  fclose(starts);
  printf("Chatter without an end");
  const char* set_up = getenv("SET_UP");
  pthread_t thread;
  if (!strcmp(set_up, "thread")) pthread_create(&thread, 0, (void* (*)(void*))pause, 0);
  if (!strcmp(set_up, "shared")) amount = (int*)mmap(0, 4, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (!strcmp(set_up, "open")) fopen(argv[0], "r");
  if (!strcmp(set_up, "writes")) fclose(fopen("temporary", "w"));
  if (!strcmp(set_up, "random")) {
    FILE* random = fopen("/dev/urandom", "r");
    if (fread(amount, 2, 1, random)) fclose(random);
  }
#ifdef BY_PID
  *amount = getpid() % 30000;
#endif
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  return !strcmp(set_up, "writes") && unlink("temporary");
}
"""

RARE = """
#include <benchmark/benchmark.h>
#include <unistd.h>

static volatile int sink;
static void Flush(benchmark::State& state) {
  int entries = 0;
  for (auto _ : state) {
    sink = ++entries;
    if (entries % (1 << 20) == 0) for (int i = 0; i < 2000000; ++i) sink = i;
  }
}
static void Sleep(benchmark::State& state) {
  for (auto _ : state) usleep(1000);
}
BENCHMARK(Flush);
BENCHMARK(Sleep);
BENCHMARK_MAIN();
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    (folder / "slow.cpp").write_text(SOURCE)
    return build(folder / "slow", [folder / "slow.cpp"], ["-O1"], ["-lbenchmark"])


@pytest.fixture
def measure(program, tmp_path, monkeypatch):
    starts = tmp_path / "starts"
    monkeypatch.setenv("STARTS", str(starts))

    def measured(*flags, set_up="", slow=True, scale=0, executable=program):
        monkeypatch.setattr(shared_set_up, "_SLOW_SECONDS", 0 if slow else 1e9)
        monkeypatch.setenv("SET_UP", set_up)
        monkeypatch.setenv("SCALE", str(scale))
        starts.write_text("")
        found = Measured(executable, "--counters=instructions", "--fresh", *flags)
        found.starts = len(starts.read_text().splitlines())
        found.counts = [(row["name"], row["instructions"]) for row in found.rows]
        found.iterations = {row["name"]: row["iterations"] for row in found.rows}
        return found

    return measured


@pytest.mark.parametrize(("flags", "starts"), [([], 1), (["--filter=Second|Sized"], 2)])
def test_forks_list_and_count_as_fresh_processes_do(measure, flags, starts):
    flags = [*flags, "--iterations=100"]
    forked = measure(*flags)
    assert (forked.status, forked.starts) == (0, starts)
    afresh = measure(*flags, slow=False)
    assert afresh.starts == 3
    assert forked.counts == afresh.counts
    assert len(forked.counts) == (8 if starts == 2 else 10)


@pytest.mark.parametrize("set_up", ["thread", "shared", "open", "writes"])
def test_there_is_no_fork_where_it_would_lack_or_share_something(measure, set_up):
    measured = measure("--iterations=5", set_up=set_up)
    # One start lists. Counts that a thread could disturb are taken ten times.
    assert (measured.status, measured.starts) == (0, 11 if set_up == "thread" else 3)
    assert measured.value("First", "instructions")


def test_a_set_up_that_depends_on_chance_is_seen_to_vary(measure, program):
    by_pid = build(
        program.parent / "pid" / "slow",
        [program.with_suffix(".cpp")],
        ["-DBY_PID"],
        ["-lbenchmark"],
    )
    for how in ({"set_up": "random"}, {"executable": by_pid}):
        measured = measure("--iterations=1", "--repetitions=3", **how)
        assert len(set(measured.values("Second", "instructions"))) > 1


def test_a_crash_in_a_fork_costs_one_case(measure):
    forked, afresh = (measure(set_up="crash", slow=slow) for slow in (True, False))
    assert forked.statuses == afresh.statuses == {"Second": "crashed"}
    assert forked.counts == afresh.counts


def test_loops_fill_the_budget_and_keep_their_length_unless_they_grow_far_past_it(measure):
    first = measure("--filter=Sized", scale=4)
    for name, iterations in first.iterations.items():
        assert 1e7 < iterations * first.value(name, "instructions") <= 1e8
    assert measure("--filter=Sized", scale=1).iterations == first.iterations
    assert set(measure("--iterations=100").iterations.values()) == {100}
    heavy = measure("--filter=Sized/10$", scale=40000)
    assert heavy.iterations == {"Sized/10": 10}


def test_a_loop_whose_iterations_grow_heavier_stays_near_the_budget(measure):
    found = measure("--filter=First")
    assert 1e6 < found.iterations["First"] * found.value("First", "instructions") < 1e9


def test_rare_work_is_counted_and_uncounted_work_limits_the_loop(tmp_path):
    (tmp_path / "rare.cpp").write_text(RARE)
    program = build(tmp_path / "rare", [tmp_path / "rare.cpp"], ["-O1"], ["-lbenchmark"])
    found = Measured(program, "--counters=stores")
    # The loop has one store of its own, and two million more once in 2^20 iterations.
    assert found.value("Flush", "stores") > 2
    assert max(row["iterations"] for row in found.rows if row["name"] == "Sleep") <= 100
