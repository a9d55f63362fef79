"""The scorer, and through it builds that skip code: their counts are those of a full build."""

import functools
import runpy
import subprocess
from pathlib import Path

import pytest
from building import crowded

import compiler_opt
from compiler_opt import _core
from compiler_opt.building import skipping
from compiler_opt.errors import OptbenchError, UsageError

COUNTERS = ["instructions", "loads", "stores", "spills", "reloads"]
EXAMPLE = Path(__file__).parents[2] / "benchmark_configs" / "example_policy.py"
local = functools.partial(crowded, before="static")

SOURCES = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.21)
project(p C)
add_library(parts STATIC registers.c)
add_executable(p main.c)
target_link_libraries(p parts)
""",
    "main.c": "#include <stdio.h>\n"
    + "".join(map(local, ["usual", "rare"]))
    + """
extern _Thread_local int only_for_never;
int registered;
int never(void) { return only_for_never; }
static int chosen(void) { return 1; }
static void* choose(void) { return chosen; }
int dispatched(void) __attribute__((ifunc("choose")));
int jumps(int i) { static void* to[] = {&&a, &&b}; goto* to[i]; a: return 3; b: return 5; }
int main(void) {
  static unsigned long data[32];
  for (int i = 0; i < registered + dispatched(); ++i) data[i] = usual(data, 100);
  if (getchar() == 'r') rare(data, 50);
}
""",
    "registers.c": """
_Thread_local int only_for_never;
extern int registered;
__attribute__((constructor)) static void add(void) { registered = 7; }
""",
    "input": "u",
    "x.toml": f"""
counters = {COUNTERS}
record_code_size = false
suite = {{ kind = "commands", source = ".", commands = [{{ target = "p", stdin = "input" }}] }}
variants.policy = {{ advisor = "release", model = "{EXAMPLE}" }}
""",
}


def first_allowed(features):
    return int(features["mask"].argmax())


def counts(frame):
    return list(frame[COUNTERS].iloc[0])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setattr(skipping, "LEAST_CODE", 0)
        yield folder, compiler_opt.scorer(folder / "x.toml", folder / "out")


def test_skipping_keeps_the_counts_and_falls_back_when_skipped_code_runs(project, monkeypatch):
    folder, score = project
    program = folder / "out/builds/scored-instrumented/p"

    def in_full(policy):
        with monkeypatch.context() as patch:
            patch.setenv("OPTBENCH_REPLAY", "0")
            return counts(score(policy))

    whole = counts(score(EXAMPLE))
    skipped = counts(score(first_allowed))
    by_hand = subprocess.run(program, input=b"r", capture_output=True)
    assert (by_hand.returncode, b"leaves out code" in by_hand.stderr) == (125, True)
    assert whole != skipped == in_full(first_allowed)

    assert counts(score(first_allowed)) == skipped
    assert b"__optbench_skipped" in program.read_bytes()
    (folder / "input").write_text("r")
    fallen_back = counts(score(first_allowed))
    assert b"__optbench_skipped" not in program.read_bytes()
    assert skipped != fallen_back == in_full(first_allowed)

    learned = counts(score(EXAMPLE, size=-9))
    assert b"__optbench_skipped" in program.read_bytes()
    assert subprocess.run(program, input=b"r").returncode == 0
    example = runpy.run_path(str(EXAMPLE))["policy"]
    assert learned == in_full(lambda features: example(features, size=-9))


def test_static_counts_are_of_the_whole_program(project):
    folder, score = project
    program = folder / "out/builds/scored-instrumented/p"
    score(first_allowed), score(EXAMPLE, size=9)
    with pytest.raises(UsageError, match="leaves out code"):
        compiler_opt.measure(program, counters=["static_spills"])
    compiler_opt.scorer(folder / "x.toml", folder / "out", counters=["static_spills"])(
        first_allowed
    )
    assert b"__optbench_skipped" not in program.read_bytes()


def test_a_policy_with_the_same_replies_gets_the_object_that_is_kept(project):
    folder, score = project

    def objects():
        return {(each.name, each.stat().st_ino) for each in folder.glob("cache/*/objects/*")}

    first, kept = counts(score(first_allowed)), objects()
    assert counts(score(lambda features, at: features["mask"].nonzero()[0][at], at=0)) == first
    assert objects() == kept
    assert counts(score()) != first


def test_faults_are_named_and_leave_the_scorer_usable(project):
    folder, score = project
    with pytest.raises(OptbenchError, match="ZeroDivisionError"):
        score(lambda features: 1 // 0)
    with pytest.raises(UsageError, match="A policy is a function"):
        score(3)
    with pytest.raises(UsageError, match="Did you mean 'policy'"):
        compiler_opt.scorer(folder / "x.toml", variant="polcy")
    assert counts(score(first_allowed))[0] > 0


def test_what_runs_outside_a_benchmarks_region_is_not_skipped(tmp_path, monkeypatch, capsys):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p CXX)\nadd_executable(p p.cpp)\n"
        "target_link_libraries(p benchmark benchmark_main)"
    )
    (tmp_path / "p.cpp").write_text(
        f"""#include <benchmark/benchmark.h>
        {local("Work")}
        unsigned long data[32];
        [[gnu::noinline]] void Before() {{ data[0] = 1; }}
        [[gnu::destructor]] void After() {{ data[1] = 1; }}
        void Never() {{ data[2] = 1; }}
        void Loop(benchmark::State& state) {{
          Before();
          for (auto _ : state) benchmark::DoNotOptimize(Work(data, 9));
        }}
        BENCHMARK(Loop);"""
    )
    (tmp_path / "x.toml").write_text('suite = {kind = "cmake", source = "."}\n[variants.base]')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(skipping, "LEAST_CODE", 0)
    score = compiler_opt.scorer(tmp_path / "x.toml", tmp_path / "out")
    score()
    skipped = counts(score(first_allowed))
    assert b"__optbench_skipped" in (tmp_path / "out/builds/scored-instrumented/p").read_bytes()
    monkeypatch.setenv("OPTBENCH_REPLAY", "0")
    assert counts(score(first_allowed)) == skipped
    assert not capsys.readouterr().err


def test_copies_that_the_linker_drops_count_as_code_worth_skipping(tmp_path, monkeypatch):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p CXX)\nadd_executable(p a.cpp b.cpp c.cpp)"
    )
    for name, function in zip("abc", ["main", "Second", "Third"], strict=True):
        (tmp_path / f"{name}.cpp").write_text(
            local("Work").replace("static", "inline")
            + f"int {function}() {{ static unsigned long data[32]; return Work(data, 9); }}"
        )
    suite = '{kind = "cmake", source = ".", targets = ["p"]}'
    (tmp_path / "x.toml").write_text(f"suite = {suite}\n[variants.base]")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    program = tmp_path / "out/builds/scored-instrumented/p"
    score = compiler_opt.scorer(tmp_path / "x.toml", tmp_path / "out")
    score()
    monkeypatch.setattr(skipping, "LEAST_CODE", _core.inspect_module(program).code_size + 100)
    score()
    skipped = counts(score(first_allowed))
    assert b"__optbench_skipped" in program.read_bytes()
    monkeypatch.setenv("OPTBENCH_REPLAY", "0")
    assert counts(score(first_allowed)) == skipped


def repeating(name):
    stores = "".join(f"data[{i}] = {i + 77};" for i in range(20))
    return f"__attribute__((noinline)) void {name}(volatile long* data) {{ {stores} }}\n"


@pytest.mark.parametrize(
    "option", ["-mllvm=-enable-ipra", "-mllvm=-enable-machine-outliner", "-fcf-protection"]
)
def test_code_that_depends_on_other_functions_code_is_not_skipped(tmp_path, monkeypatch, option):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(p p.c)"
    )
    calling = local("Usual").replace("while (n--) {", "while (n--) { if (data[31]) Rare(data, 2);")
    (tmp_path / "p.c").write_text(
        "".join([local("Rare"), calling, local("Other"), repeating("A"), repeating("B")])
        + """void* Never(void) { return Usual; }
        int main(int count, char** words) {
          static unsigned long data[32];
          if (count > 5) Other(data, count), Rare(data, count);
          Usual(data, 99 + count);
          A((long*)data);
        }"""
    )
    suite = '{kind = "cmake", source = ".", targets = ["p"]}'
    flags = ["-mno-red-zone", option]
    (tmp_path / "x.toml").write_text(f"suite = {suite}\nvariants.base.flags = {flags}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(skipping, "LEAST_CODE", 0)
    score = compiler_opt.scorer(tmp_path / "x.toml", tmp_path / "out")
    score()
    replayed = counts(score(first_allowed))
    monkeypatch.setenv("OPTBENCH_REPLAY", "0")
    assert counts(score(first_allowed)) == replayed
