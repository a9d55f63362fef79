"""llvm-test-suite with PGO, on the stand-in."""

import os
import shutil

import pytest
from experiment_kit import (
    BASIC,
    OPTBENCH,
    TEST_SUITE,
    about,
    command,
    needs_exact,
    read,
    run_here,
    supported_clangs,
    take_compiled,
    write_config,
)

pytestmark = needs_exact
STENCIL, BRANCHY = "MicroBenchmarks/Stencil/stencil", "MicroBenchmarks/Nested/Branchy/branchy"
SUITE = {
    "kind": "llvm-test-suite",
    "source": TEST_SUITE,
    "targets": ["Stencil/stencil", "Nested/Branchy/branchy"],
}
TWO = {"base": {}, "exp": {"flags": BASIC}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    run_here(folder, suite=SUITE, variants=TWO)
    shutil.copytree(folder / "out", folder / "first", ignore=shutil.ignore_patterns("builds"))
    return folder


def profiles(path) -> dict[str, str]:
    return {name: each["profile_sha256"] for name, each in about(path)["executables"].items()}


def test_variants_share_one_training(folder):
    assert len([*folder.glob("out/builds/training-*")]) == 1
    shared = profiles(folder / "first" / "base.json")
    assert shared == profiles(folder / "first" / "exp.json")
    assert len(set(shared.values())) == 2


def test_only_the_chosen_targets_are_built_and_measured(folder):
    assert not [*folder.glob("out/builds/*/MicroBenchmarks/Unused/unused")]
    result = read(folder / "first" / "base.json")
    assert not result["failures"]
    assert {(row["executable"], row["name"]) for row in result["benchmarks"]} == {
        (STENCIL, "BM_stencil/64"),
        (STENCIL, "BM_stencil/256"),
        *((BRANCHY, f"BM_{x}") for x in ("walk", "walk_far", "x<int>/8", "x<int>/80", "f(a+b)")),
    }


def test_a_second_run_compiles_nothing(folder):
    run_here(folder, suite=SUITE, variants=TWO)
    take_compiled(folder)
    run_here(folder, suite=SUITE, variants=TWO)
    assert take_compiled(folder) == {}


def test_a_changed_profile_rebuilds_its_program_even_with_an_old_mtime(folder):
    def binary() -> str:
        run_here(folder, suite=SUITE, variants={"base": {}})
        return about(folder / "out" / "base.json")["executables"][BRANCHY]["instrumented_sha256"]

    trained = binary()
    take_compiled(folder)
    (profile,) = folder.glob("out/builds/training-*/.optbench/profiles/branchy-*")
    (other,) = profile.parent.glob("stencil-*")
    shutil.copyfile(other, profile)
    os.utime(profile, (1e9, 1e9))
    try:
        assert binary() != trained
    finally:
        profile.unlink()  # The next run trains again.
    assert take_compiled(folder) == {"base-instrumented": {"main.cpp"}}
    assert binary() == trained


def test_a_wrong_output_is_a_failure_and_the_rest_is_kept(folder):
    variants = {"base": {}, "exp": {"flags": ["-DBREAK_OUTPUT"]}}
    config = write_config(folder, suite=SUITE, variants=variants, simulation_budget=0)
    done = command(OPTBENCH, "run", config, "--output_dir=out", cwd=folder, status=1)
    assert "wrong_output" in done.stderr
    result = read(folder / "out" / "exp.json")
    assert {(f["executable"], f["status"]) for f in result["failures"]} == {
        (STENCIL, "wrong_output")
    }
    assert {row["executable"] for row in result["benchmarks"]} == {BRANCHY}
    assert not read(folder / "out" / "base.json")["failures"]
    # The flag changes the code, so the baseline's profile would not fit.
    assert len([*folder.glob("out/builds/training-*")]) == 2


@pytest.mark.slow
def test_each_compiler_trains_for_itself(folder):
    clangs = supported_clangs()
    suite = {**SUITE, "targets": ["Stencil/stencil"]}
    variants = {"base": {}} | {f"v{each.major}": {"compiler": each.cc} for each in clangs[1:]}
    results = run_here(folder, suite=suite, variants=variants)
    assert [(len(each.benchmarks), each.failures) for each in results.values()] == [(2, [])] * len(
        clangs
    )
    made = [about(folder / "out" / f"{name}.json")["executables"][STENCIL] for name in variants]
    assert len({each["profile_sha256"] for each in made}) == len(clangs)


def test_a_benchmark_needs_no_test_file(tmp_path):
    source = shutil.copytree(TEST_SUITE, tmp_path / "src", symlinks=True)
    rules = source / "AddBenchmark.cmake"
    rules.write_text(rules.read_text().replace(">.test CONTENT", ">.unused CONTENT"))
    suite = {**SUITE, "source": source, "targets": ["Stencil/stencil"], "pgo": False}
    run_here(tmp_path, suite=suite, variants={"base": {}})
    assert set(about(tmp_path / "out/base.json")["executables"]) == {STENCIL}
