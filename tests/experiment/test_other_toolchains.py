"""Whole runs with GCC, with LTO and a served advisor, and for another CPU."""

import pytest
from experiment_kit import run_here, write_project

import compiler_opt
from compiler_opt.errors import UsageError


def engines(result):
    return {name: how["engine"] for name, how in result.context["optbench"]["counters"].items()}


def test_gcc_is_counted_and_explained_without_spills(tmp_path):
    variants = {"clang": {}, "gcc": {"compiler": "g++", "flags": ["-O0"]}}
    settings = {"suite": write_project(tmp_path / "src"), "variants": variants}
    clang, gcc = run_here(tmp_path, counters=["instructions", "spills"], **settings).values()
    assert engines(gcc) == {"instructions": "exact", "total_instructions": "valgrind"}
    assert clang.benchmarks[0]["instructions"] != gcc.benchmarks[0]["instructions"] > 100_000
    assert clang.benchmarks[0]["spills"] > 0
    assert "spills" not in gcc.benchmarks[0]
    why = compiler_opt.explain(tmp_path / "out", "app")
    assert list(why.totals.counter) == ["total_instructions", "instructions"]
    assert why.functions["function"].iloc[0] in ("first", "second")
    assert "spills" not in why.data["listings"][0]["blocks"][0]["exp"]["weights"]
    with pytest.raises(UsageError, match="Only clang marks them"):
        compiler_opt.explain(tmp_path / "out", "app", counters=["spills"])
    with pytest.raises(UsageError, match="needs clang"):
        run_here(tmp_path, counters=["spills"], **settings)


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_a_served_advisor_changes_the_spills_of_an_lto_build(tmp_path, lto):
    (tmp_path / "last.py").write_text(
        "def policy(features):\n    return features['mask'].nonzero()[-1][-1]\n"
    )
    served = {"flags": [lto], "advisor": "release", "model": "last.py"}
    base, exp = run_here(
        tmp_path,
        counters=["reloads"],
        suite=write_project(tmp_path / "src"),
        variants={"base": {"flags": [lto]}, "exp": served},
    ).values()
    assert exp.context["optbench"]["advisor"]["decisions"] > 10
    assert 1000 < base.benchmarks[0]["reloads"] != exp.benchmarks[0]["reloads"]


def test_aarch64_variants_get_exact_counts_and_no_time(tmp_path):
    flags = ["--target=aarch64-linux-gnu"]
    variants = {"base": {"flags": flags}, "exp": {"flags": [*flags, "-mllvm", "-regalloc=basic"]}}
    suite = write_project(tmp_path / "src", library="SHARED")
    base, exp = run_here(tmp_path, counters=None, suite=suite, variants=variants).values()
    assert set(engines(base).values()) == {"exact"}
    assert not base.failures
    assert 100_000 < base.benchmarks[0]["instructions"] != exp.benchmarks[0]["instructions"]
