"""Exact counts leave out libraries, so a run simulates the cases where that may matter."""

import json
import platform
import re

import pytest
from experiment_kit import OPTBENCH, command, needs_exact, read

import compiler_opt

pytestmark = needs_exact

# With -DLIBRARY, libc does the work of `Digits`. `Cleared` always makes the same call.
BENCHMARKS = r"""
#include <benchmark/benchmark.h>
#include <stdio.h>
#include <string.h>

static char text[1 << 16];
static volatile int cleared = CLEARED, rounds = ROUNDS;
static void Digits(benchmark::State& state) {
  for (auto _ : state) {
    unsigned n = 123456;
    benchmark::DoNotOptimize(n);
#ifdef LIBRARY
    snprintf(text, 16, "%u", n);
#else
    for (char* at = text + 6; n; n /= 10) *--at = '0' + n % 10;
#endif
    benchmark::ClobberMemory();
  }
}
static void Cleared(benchmark::State& state) {
  for (auto _ : state) benchmark::DoNotOptimize(memset(text, 0, cleared));
}
static void Spin() {
  for (int i = 0; i < rounds; ++i) benchmark::DoNotOptimize(i);
}
static void Pure(benchmark::State& state) {
  for (auto _ : state) Spin();
}
static void Mixed(benchmark::State& state) {
  for (auto _ : state) Spin(), benchmark::DoNotOptimize(memset(text, 0, rounds > 0 ? 16 : cleared));
}
BENCHMARK(Digits);
BENCHMARK(Cleared);
BENCHMARK(Pure);
BENCHMARK(Mixed);
BENCHMARK_MAIN();
"""
# Each case clears 64 KB. With -DREP, a `rep` does that: its own, or that of a library.
CLEARS = r"""
#include <optbench.h>
#include <string.h>
char text[1 << 16];
static void Loop(void) {
  for (volatile long* at = (long*)text; (char*)at < text + sizeof text; ++at) *at = 0;
}
static void Rep(void) {
  char* at = text;
  long left = sizeof text;
  __asm__ volatile("rep stosb" : "+D"(at), "+c"(left) : "a"(0) : "memory");
}
int main(void) {
#ifdef REP
  optbench_begin("own"), Rep(), optbench_end();
  optbench_begin("libc"), memset(text, 0, sizeof text), optbench_end();
#else
  optbench_begin("own"), Loop(), optbench_end();
  optbench_begin("libc"), Loop(), optbench_end();
#endif
}
"""
BASE = "-DCLEARED=16 -DROUNDS=100"
EXP = "-DCLEARED=60000 -DROUNDS=102 -DLIBRARY"
USUAL = ["--counters=instructions,loads", "--iterations=1000", "--fail_above=5"]


def run(folder, *arguments, status=0, source="prog.cc", **variants):
    named = [f"--variant={name}={flags}" for name, flags in variants.items()]
    return command(OPTBENCH, "run", source, *named, *arguments, cwd=folder, status=status)


def simulated(path):
    return {row["name"] for row in read(path)["benchmarks"] if "total_instructions" in row}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "prog.cc").write_text(BENCHMARKS)
    return folder


@pytest.fixture(scope="module")
def moved(folder):
    return run(folder, *USUAL, "--output_dir=out", status=1, base=BASE, exp=EXP)


def test_work_that_moves_into_libc_decides_the_headline_and_the_gate(moved):
    assert re.search(r"exp executes [\d.,]+% more total_instructions", moved.stdout)
    assert "more loads" not in moved.stdout.split("\n\n")[-1]
    failed = moved.stderr.partition("fails:")[2]
    assert re.search(r"Digits in prog: total_instructions \+", failed)
    assert re.search("Cleared in prog: total_instructions", failed)
    assert "Pure" not in failed
    assert "Mixed" not in failed


def test_only_a_case_with_outside_calls_is_simulated(folder, moved):
    assert simulated(folder / "out" / "exp.json") == {"Digits", "Cleared", "Mixed"}


def test_a_count_keeps_its_verdict_only_where_the_libraries_did_the_same(folder, moved):
    rows = compiler_opt.compare(
        folder / "out" / "base.json", folder / "out" / "exp.json", ["loads"]
    )
    verdicts = {(row.name, row.counter): row.verdict for row in rows.itertuples()}
    assert verdicts == {
        **{(name, "total_instructions"): "worse" for name in ("Digits", "Cleared", "Mixed")},
        **{(name, "loads"): "inconclusive" for name in ("Digits", "Cleared")},
        **{(name, "loads"): "worse" for name in ("Pure", "Mixed")},
    }


def test_the_geomean_of_the_total_covers_the_cases_that_needed_none(folder, moved):
    rows = compiler_opt.compare(folder / "out" / "base.json", folder / "out" / "exp.json")
    ratios = {(row.name, row.counter): row.exp / row.base for row in rows.itertuples()}
    product = ratios["Pure", "instructions"]
    for name in ("Digits", "Cleared", "Mixed"):
        product *= ratios[name, "total_instructions"]
    (entry,) = (each for each in rows.attrs["summary"] if each["counter"] == "total_instructions")
    assert 1 + entry["change"] == pytest.approx(product**0.25)


def test_the_ranking_goes_by_the_total_and_a_second_run_simulates_nothing(folder):
    variants = {"base": BASE, "library": f"{BASE} -DLIBRARY", "twin": BASE}
    arguments = [*USUAL[:2], "--filter=Digits", "--output_dir=ranked"]
    assert "Simulating" in run(folder, *arguments, **variants).stderr
    assert "Simulating" not in run(folder, *arguments, **variants).stderr
    ranked = json.loads(command(OPTBENCH, "compare", folder / "ranked", "--format=json").stdout)
    assert ranked["ranked_by"] == "total_instructions"
    assert ranked["ranks"] == {"base": 1, "twin": 1, "library": 3}


@pytest.mark.parametrize("budget", ["0", "0.001"])
def test_without_the_total_there_is_no_verdict_and_no_pass(folder, budget):
    arguments = [*USUAL[:2], "--fail_above=1e9", f"--simulation_budget={budget}"]
    done = run(folder, *arguments, "--output_dir=over", status=1, base=BASE, exp=EXP)
    assert "have no verdict in 3 cases" in done.stdout
    advice = "total_instructions among the counters" if budget == "0" else "Raise simulation_budget"
    assert advice in " ".join((done.stdout + done.stderr).split())
    assert not read(folder / "over" / "exp.json")["failures"]


def test_an_allocators_experiment_is_not_simulated(folder):
    basic = f"{EXP} -mllvm -regalloc=basic"
    done = run(folder, *USUAL[:2], "--output_dir=allocator", base=EXP, exp=basic)
    assert "Simulating" not in done.stderr
    rows = compiler_opt.compare(*(folder / "allocator" / f"{n}.json" for n in ("base", "exp")))
    assert "inconclusive" not in set(rows.verdict)


def test_lone_runs_can_be_compared_later(folder):
    for name, flags in (("before", BASE), ("after", f"{BASE} -DLIBRARY")):
        run(folder, *USUAL[:2], "--filter=Digits", f"--output_dir={name}", only=flags)
    files = [folder / name / "only.json" for name in ("before", "after")]
    said = command(OPTBENCH, "compare", *files, "--fail_above=5", status=1).stderr
    assert "Digits in prog: total_instructions +" in said


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86's instructions")
def test_a_case_that_valgrind_cannot_run_has_not_failed(tmp_path):
    # Only under Valgrind does it reach the instruction of AVX-512, so any CPU will do.
    (tmp_path / "prog.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
        'int main(void) { if (strstr(getenv("LD_PRELOAD") ?: "", "vgpreload"))\n'
        '  __asm__("vpxord %zmm0, %zmm0, %zmm0"); puts("done"); return WHICH < 0; }\n'
        "volatile int which = WHICH;\n"
    )
    variants = {"base": "-DWHICH=1", "exp": "-DWHICH=2"}
    done = run(tmp_path, *USUAL, "--output_dir=out", status=1, source="prog.c", **variants)
    assert "under Valgrind" in done.stdout + done.stderr
    assert not read(tmp_path / "out" / "exp.json")["failures"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it has x86's instructions")
def test_a_loop_that_becomes_a_rep_is_left_to_time(tmp_path):
    (tmp_path / "prog.c").write_text(CLEARS)
    variants = {"loop": "-O1", "rep": "-O1 -DREP"}
    done = run(tmp_path, *USUAL, "--output_dir=out", status=1, source="prog.c", **variants)
    assert "only time can judge" in " ".join(done.stdout.split())
    assert re.search(r"own in prog: .*judge it by time", done.stderr)
    files = [tmp_path / "out" / f"{name}.json" for name in variants]
    (entry,) = read(files[1])["context"]["optbench"]["executables"].values()
    assert entry["in_reps"]["own"] == {"total_instructions": pytest.approx(1 << 16, abs=1)}
    for sides in (files, files[::-1]):
        rows = compiler_opt.compare(*sides, ["instructions"])
        # On some CPUs glibc uses no `rep`.
        assert set(rows[rows.name.isin(entry["in_reps"])].verdict) == {"inconclusive"}


def test_a_program_that_reads_the_clock_is_simulated_twice(tmp_path):
    (tmp_path / "clock.c").write_text(
        "#include <stdio.h>\n#include <time.h>\n"
        "int main(void) { for (int i = 0; i < N; ++i) fflush(stdout); return !time(0); }\n"
    )
    run(tmp_path, "--counters=instructions", source="clock.c", base="-DN=10", exp="-DN=20")
    rows = read(tmp_path / "optbench-out/exp.json")["benchmarks"]
    assert sum("total_instructions" in row for row in rows) == 2


LIMITED = """
#include <time.h>
int main(void) {
  const clock_t start = clock();
  for (int step = 0; step < STEPS; ++step) {
    for (int i = 0; i < 1000000; ++i) __asm__ volatile("nop; nop");
    if (clock() > start + CLOCKS_PER_SEC / 2) break;
  }
}
"""


def test_a_total_that_a_time_limit_cut_short_is_dropped(tmp_path):
    (tmp_path / "limited.c").write_text(LIMITED)
    variants = {"base": "-DSTEPS=200", "exp": "-DSTEPS=220"}
    flags = "--counters=instructions", "--repetitions=1", "--fail_above=50"
    done = run(tmp_path, *flags, source="limited.c", status=1, **variants)
    assert "does only a part of its work" in " ".join(done.stdout.split())
    assert not simulated(tmp_path / "optbench-out/exp.json")
    assert not read(tmp_path / "optbench-out/exp.json")["failures"]
