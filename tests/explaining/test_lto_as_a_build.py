"""Under LTO, the cache, `explain` and `reduce` work on each module's back end."""

import json

import pytest
from build_kit import CLANGS, run
from experiment_kit import needs_exact, run_here

from compiler_opt.building.commands.record import recorded_compiles
from compiler_opt.cache.store import cache_dir
from compiler_opt.cli.main import main
from compiler_opt.explaining import time_search
from compiler_opt.explaining.halving import Effect

pytestmark = [pytest.mark.newest, needs_exact]

POLICY = """
import numpy as np
def policy(features):
    weights = np.where(features["use_def_density"] < 0, np.inf, features["use_def_density"])
    allowed = np.flatnonzero(features["mask"])
    if features["liverange_size"].tolist() == %s:
        return allowed[weights[allowed].argmax()]
    return allowed[weights[allowed].argmin()]
"""
HOT = [
    "static __attribute__((noinline)) long hot(volatile long* data, long n) {",
    *(f"  long v{i} = data[{i}];" for i in range(18)),
    '  _Pragma("clang loop unroll(disable)") while (n--) {',
    *(f"    v{i} += v{(i + 1) % 15} ^ n;" for i in range(15)),
    "  }",
    *(f"  data[{i}] = v{i};" for i in range(18)),
    "  return v0;\n}",
    "long cells[18], *volatile where = cells;",
    "long work(long n) { return hot(where, n); }",  # ThinLTO imports it, and so renames `hot`.
    "__attribute__((noinline)) int other(int n) { return n * n; }",
]
SOURCES = {
    "hot.c": "\n".join(HOT),
    "calm.c": "int data[4000];\n__attribute__((noinline)) int sum(int n) {\n"
    "  int all = 0;\n  for (int i = 0; i < n; ++i) all += data[i]++;\n  return all;\n}",
    "main.c": "long work(long); int sum(int), other(int);\n"
    "volatile unsigned long n = 99, sink;\n"
    "int main(void) { sink = work(n) + sum(40 * n) + other(n); }",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n"
    "add_library(work hot.c calm.c)\nadd_executable(app main.c)\ntarget_link_libraries(app work)",
}


def experiment(folder, lto, counters=("reloads",), **variants):
    (folder / "src").mkdir(exist_ok=True)
    for name, text in SOURCES.items():
        if not (folder / "src" / name).exists():
            (folder / "src" / name).write_text(text)
    for variant in variants.values():
        variant["flags"] = [lto, "-g", *variant.get("flags", [])]
    suite = {"kind": "cmake", "source": "src", "targets": ["app"]}
    return run_here(
        folder, suite=suite, variants=variants, counters=list(counters), simulation_budget=0
    )


def explain(folder, capsys, *flags):
    capsys.readouterr()
    assert main(["explain", str(folder / "out"), "app", "--format=json", *flags]) == 0
    return json.loads(capsys.readouterr().out)


def symbols(file):
    return run(CLANGS[0].tool("llvm-nm"), file)


def entries(kind):
    return {(path.name, path.stat().st_ino) for path in cache_dir().glob(f"{kind}/*")}


@pytest.mark.skipif(CLANGS[0].major < 22, reason="an older allocator makes up for this decision")
def test_a_policy_is_edited_traced_and_reduced(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "a.py").write_text(POLICY % None)
    (tmp_path / "b.py").write_text(POLICY % None)

    def reloads():
        variants = {name: {"advisor": "release", "model": f"{name}.py"} for name in "ab"}
        results = experiment(tmp_path, "-flto=thin", **variants)
        return [each.benchmarks[0]["reloads"] for each in results.values()]

    first, same = reloads()
    bitcode, objects = entries("bitcode"), entries("objects")
    compiles = recorded_compiles(tmp_path / "out/builds/a-instrumented")
    (module,) = (each.source for each in compiles if " T hot.llvm." in symbols(each.output))
    by_hand = [CLANGS[0].cc, "-O3", "-c", "-Xclang", "-disable-llvm-passes", module, "-o/dev/null"]
    record = [f"--model={tmp_path / 'a.py'}", f"--record={tmp_path / 'log'}"]
    assert main(["with", *record, "--", *map(str, by_hand)]) == 0
    planted = json.loads((tmp_path / "log").read_text().splitlines()[3])["features"]
    (tmp_path / "a.py").write_text(POLICY % planted["liverange_size"])
    better, again = reloads()
    assert better < first == same == again
    assert entries("bitcode") == bitcode
    assert len(entries("objects") - objects) == 1

    found = explain(tmp_path, capsys, "--decisions", "--time_budget=3600")
    assert found["decisions"]["function"] == "hot"
    (decision,) = found["decisions"]["search"]["decisions"]
    assert (decision["features"], found["decisions"]["search"]["removed"]) == (planted, 1)
    assert "Greedy" in found["passes"][0]["pass"]["name"]

    words = [str(tmp_path / "out"), "app", f"--output_dir={tmp_path / 'small'}", "--time_budget=1"]
    assert main(["reduce", *words]) == 0
    assert "reloads" in run("sh", tmp_path / "small/run.sh")


@pytest.mark.parametrize(
    ("lto", "flags"),
    [
        ("-flto=thin", "-Wl,-mllvm,-force-vector-width=2"),
        ("-flto", "-mllvm -force-vector-width=2"),  # Full LTO vectorises before the link.
    ],
)
def test_a_pass_of_the_link_or_of_the_compile_before_it_is_named(tmp_path, capsys, lto, flags):
    experiment(tmp_path, lto, ["instructions"], base={}, exp={"flags": flags.split()})
    cause = explain(tmp_path, capsys)["passes"][0]
    assert (cause["function"], cause["stage"]) == ("sum", "optimiser")
    assert cause["pass"]["name"] == "LoopVectorizePass"
    assert any("vectorized loop" in each["message"] for each in cause["remarks"])


def test_mixes_for_time_hold_one_modules_code(tmp_path, capsys, monkeypatch):
    basic = {"flags": ["-mllvm", "-regalloc=basic"]}
    experiment(tmp_path, "-flto=thin", ["time"], base={}, exp=basic)

    def size_of_hot(file):
        return next(line.split()[1] for line in run("nm", "-S", file).splitlines() if "hot" in line)

    sizes = [size_of_hot(tmp_path / f"out/builds/{name}-plain/app") for name in ("base", "exp")]
    assert sizes[0] != sizes[1]

    def effect(_, mix):
        """Judges by the code, since the clock would depend on the machine."""
        layout = mix.relink(1, 0)
        (executable,) = layout.files.values()
        run(executable)
        change = sizes.index(size_of_hot(executable)) / 2
        return Effect(change, change - 0.1, change + 0.1)

    monkeypatch.setattr(time_search._MixTimer, "effect", effect)
    monkeypatch.setattr(time_search, "_effect", lambda *_: Effect(0.5, 0.4, 0.6))
    (carrier,) = explain(tmp_path, capsys, "--time", "--time_budget=3600")["carriers"]
    assert carrier["files"] == ["hot.c"]
    assert [name.split(".")[0].split()[0] for name in carrier["functions"]] == ["hot"]
