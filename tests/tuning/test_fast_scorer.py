"""The fast scorer: its estimates are held against real builds and runs."""

import contextlib
import dataclasses
import json
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import experiment_kit
import pytest
from build_kit import CLANGS, ROOT, crowded
from manual import follow
from resume_kit import wait_for

import compiler_opt
from compiler_opt.advisors import policy_process
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.tuning.fast.tools import tools_for

COUNTERS = ["instructions", "loads", "stores", "branches", "spills", "reloads", "cost"]
EXAMPLE = ROOT / "benchmark_configs" / "example_policy.py"
example = runpy.run_path(str(EXAMPLE))["policy"]
POPULATION = [{"size": -9}, {"size": 9}, {"hint": 5, "broken_hints": -1}]

# The hot loop has a jump table, a call that often throws, a branch on a float, and addresses that
# come from the GOT, of which the linker works out one.
BRANCHES = """
  switch (n % 7) {
    case 0: v1 += v9; break;
    case 1: v2 ^= v10; break;
    case 2: v3 *= v11; break;
    case 3: v4 -= v12; break;
    case 4: v5 |= v13; break;
  }
  try { v6 += risky(n); v7 += v8 * v14; } catch (long thrown) { v15 += thrown; }
  if (data[n % 2] * 0.5 == n % 3) data[30] = v16;
  v17 += ours + timezone;
"""
SOURCES = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.21)
project(p CXX)
add_library(work STATIC work.cpp)
add_library(unoptimised OBJECT risky.cpp)
target_compile_options(unoptimised PRIVATE -O0)
add_executable(p main.cpp)
target_link_libraries(p work unoptimised pthread)
""",
    "risky.cpp": "long ours; long risky(long n) { if (n % 3 == 0) throw n; return n; }",
    "work.cpp": "extern long ours, timezone; long risky(long);"
    + crowded("work", BRANCHES)
    + crowded("passes_on", "v6 += risky(n + 1); v7 += v8 * v14;", values=20),
    "main.cpp": """
#include <optbench.h>
#include <pthread.h>
long work(volatile unsigned long*, long), passes_on(volatile unsigned long*, long);
static void* in_thread(void*) {
  unsigned long data[32] = {0, 2};
  return (void*)work(data, 500);
}
"""
    # This region begins and ends in the middle of a function.
    + crowded("marked", 'if (n == 700) optbench_begin("loop"); if (n == 9) optbench_end();')
    + """
int main() {
  static unsigned long data[32];
  optbench_begin("threads");
  pthread_t threads[2];
  for (auto& each : threads) pthread_create(&each, nullptr, in_thread, nullptr);
  for (auto& each : threads) pthread_join(each, nullptr);
  optbench_end();
  for (int entry = 0; entry < 3; ++entry) {
    optbench_begin("unwinding");
    for (int i = 0; i < 50; ++i) try { passes_on(data, i); } catch (long) {}
    optbench_end();
  }
  marked(data, 1000);
}
""",
}


def write_project(folder, flags, suite="", sources=SOURCES):
    for name, text in sources.items():
        (folder / name).write_text(text)
    (folder / "x.toml").write_text(
        f"counters = {COUNTERS}\nvariants.base.flags = {flags}\n"
        f'[suite]\nkind = "commands"\nsource = "."\ncommands = [{{ target = "p" }}]\n{suite}'
    )
    return folder / "x.toml"


def counts(frame):
    return frame[COUNTERS].to_numpy().ravel().tolist()


def assert_accurate(score, policy, **parameters):
    estimate, real = score(policy, **parameters), score.exact(policy, **parameters)
    assert estimate["estimated"].all() and not real["estimated"].any()
    assert list(estimate.columns) == list(real.columns)
    assert list(estimate["name"]) == list(real["name"])
    assert counts(estimate) == pytest.approx(counts(real), rel=0.001)
    # Or the counts of LLVM's heuristic would pass as well.
    assert list(real["reloads"]) != pytest.approx(list(score()["reloads"]), rel=0.01)


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast")
    flags = ["-g", "-mtune=znver3"]  # For this CPU, LLVM schedules again after allocation.
    score = compiler_opt.scorer(write_project(folder, flags), folder / "out", fast=True)
    assert score.why_not_fast is None
    return score


def test_it_follows_threads_exceptions_and_regions(score):
    assert len(score()) == 3
    for parameters in POPULATION[:2]:
        assert_accurate(score, example, **parameters)


def test_the_guide(score, cache_of_the_session, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_of_the_session.parent))  # It has the server.
    monkeypatch.chdir(tmp_path)
    experiment_kit.write_project(tmp_path / "src")
    follow("tuning.md", [('"builtin"', '"cmake"\nsource = "src"\ntargets = ["app"]')])
    assert runpy.run_path("tune.py")["score"].why_not_fast is None
    estimated, counted = map(float, re.findall(r"([-+.\d]+)%", capsys.readouterr().out))
    assert estimated == pytest.approx(counted, abs=0.1)


def test_it_takes_a_file_and_a_trained_model(score, tmp_path):
    assert counts(score(EXAMPLE, size=9)) == counts(score(example, size=9))
    pytest.importorskip("ai_edge_litert")
    from bench.eviction_model import write_model

    write_model(tmp_path / "model.tflite")
    assert_accurate(score, tmp_path / "model.tflite")


def test_the_tuned_policy_spills_less_than_a_poor_one(score):
    tuned, poor = score(EXAMPLE.with_name("tuned_policy.py")), score(example, size=-9)
    assert tuned["reloads"].sum() < poor["reloads"].sum()


def test_it_scores_priorities_under_pgo_and_thinlto(tmp_path):
    config = write_project(tmp_path, ["-flto=thin"], "pgo = true")
    score = compiler_opt.scorer(config, decides="priority", fast=True)
    assert score.why_not_fast is None
    assert_accurate(score, lambda features: features["li_size"] * 7919 % 1000)


def faulty(features, fault=None, **weights):
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "hang":
        time.sleep(600)
    if fault == "raise":
        return 1 // 0
    return 99 if fault == "reply" else example(features, **weights)


def test_a_faulty_policy_costs_only_its_own_score(score, monkeypatch, capsys):
    with pytest.raises(OptbenchError, match=r"In function '\w+', .*ZeroDivisionError"):
        score(faulty, fault="raise")
    with monkeypatch.context() as patch:
        patch.setattr(policy_process, "DECISION_SECONDS", 1)
        with pytest.raises(OptbenchError, match="did not return within 1 s"):
            score(faulty, fault="hang")
    crashed, *good, refused = score.map(
        faulty, [{"fault": "crash"}, *POPULATION, {"fault": "reply"}]
    )
    assert crashed is None and refused is None
    assert list(map(counts, good)) == [counts(score(example, **each)) for each in POPULATION]
    said = capsys.readouterr().err
    assert "index 0 have no score. The policy crashed" in said and "99 is out of range" in said
    with pytest.raises(UsageError, match="a list of dicts"):
        score.map(example, {"size": 1})


@contextlib.contextmanager
def cluster(folder):
    """Yields a scheduler's address, and its two workers."""
    file = folder / "scheduler.json"
    with contextlib.ExitStack() as stack:

        def start(role, *flags):
            common = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
            argv = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *flags]
            environment = {**os.environ, "TMPDIR": str(folder)}
            child = subprocess.Popen(
                [*argv, f"--scheduler-file={file}"], env=environment, stderr=subprocess.DEVNULL
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        start("scheduler", "--port=0")
        workers = [start("worker", "--nthreads=1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], workers


def test_a_lost_worker_loses_no_score(score, tmp_path):
    pytest.importorskip("distributed")
    with cluster(tmp_path) as (address, workers):
        ids = [each.pid for each in workers]

        def ends_its_first_worker(features, **weights):
            with contextlib.suppress(FileExistsError):
                (tmp_path / "once").mkdir()
                os.kill(ids[ids.index(os.getppid())], signal.SIGKILL)  # Only ever one of ours.
            return example(features, **weights)

        scores = score.map(ends_its_first_worker, POPULATION, scheduler=address)
        wait_for(lambda: {each.poll() for each in workers} == {None, -signal.SIGKILL})
    assert list(map(counts, scores)) == list(map(counts, score.map(example, POPULATION)))


def small_project(folder, main="int main() { unsigned long data[32] = {}; work(data, 99); }"):
    cmake = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(p p.c)"
    return write_project(
        folder, [], sources={"CMakeLists.txt": cmake, "p.c": crowded("work") + main}
    )


def test_the_exact_scorer_answers_if_the_check_fails(tmp_path, capsys):
    # Each run is longer than the last, so one count of the paths does not hold for the next.
    main = f"""
#include <stdio.h>
int main() {{
  unsigned long data[32] = {{}};
  FILE* runs = fopen("{tmp_path}/runs", "a");
  fputc('x', runs);
  work(data, 100 * ftell(runs));
}}"""
    score = compiler_opt.scorer(small_project(tmp_path, main), fast=True)
    assert score.why_not_fast.startswith("It is off by")
    assert score.why_not_fast in capsys.readouterr().err
    (rows,) = score.map(example, POPULATION[:1])
    assert not rows["estimated"].any() and rows["reloads"].min() > 0


def test_it_says_why_it_cannot_work(tmp_path):
    config, out = small_project(tmp_path), tmp_path / "out"

    def why(**options):
        return compiler_opt.scorer(config, out, fast=True, **options).why_not_fast

    assert "The inliner changes" in why(decides="inliner")
    assert "cannot estimate code_size" in why(counters=["reloads", "code_size"])


def test_it_names_the_package_with_the_headers(tmp_path):
    (bare := tmp_path / "clang").symlink_to(CLANGS[0].cc)
    with pytest.raises(OptbenchError, match=rf"apt-get install llvm-{CLANGS[0].major}-dev"):
        tools_for(dataclasses.replace(CLANGS[0], cc=bare))
    with pytest.raises(OptbenchError, match="loads no shared libLLVM"):
        tools_for(dataclasses.replace(CLANGS[0], cc=Path(sys.executable)))
