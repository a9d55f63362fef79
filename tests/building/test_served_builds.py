"""Served advisors, through the launcher and a real build."""

import os
import shutil

import pytest
from experiment_kit import (
    OPTBENCH,
    TEST_SUITE,
    about,
    command,
    needs_exact,
    run_here,
    supported_clangs,
    take_compiled,
    write_config,
    write_project,
)

from compiler_opt.support.files import file_hash

pytest.importorskip("ai_edge_litert")
from tiny_tflite import write_model

every_clang = pytest.mark.parametrize("clang", supported_clangs(), ids=lambda each: str(each.major))
# The trial compile must pass, so it goes wrong only once the build has its folder.
LATE_FAULT = """
import pathlib
def policy(features):
    if (pathlib.Path(__file__).parent / "out/builds/served-plain").exists():
        %s
    return features["mask"].argmax()
"""


@pytest.fixture
def served(tmp_path):
    return {"advisor": "release", "model": write_model(tmp_path / "model.tflite")}


@pytest.fixture
def build(tmp_path):
    """Builds the small project, and gives each variant's advisor record."""
    suite = write_project(tmp_path / "src")

    def build(jobs=2, **variants):
        run_here(tmp_path, counters=["time"], suite=suite, variants=variants, jobs=jobs)
        return {name: about(tmp_path / "out" / f"{name}.json")["advisor"] for name in variants}

    return build


def app(folder, variant):
    return folder / "out" / "builds" / f"{variant}-plain" / "app"


@every_clang
@pytest.mark.parametrize("flags", [[], ["-flto"], ["-flto=thin"]], ids=["plain", "LTO", "ThinLTO"])
def test_a_served_build_is_right_different_and_repeatable(tmp_path, build, served, clang, flags):
    default = {"compiler": clang.cc, "flags": flags}
    serial = build(jobs=1, default=default, serial=default | served)["serial"]
    parallel = build(jobs=4, parallel=default | served)["parallel"]
    assert serial == parallel
    assert serial["mode"] == "served"
    assert serial["decisions"] > 10
    hashes = {name: file_hash(app(tmp_path, name)) for name in ("default", "serial", "parallel")}
    assert hashes["serial"] == hashes["parallel"] != hashes["default"]
    assert command(app(tmp_path, "serial")).stdout == command(app(tmp_path, "default")).stdout


def test_the_record_survives_a_rebuild_and_follows_a_replaced_model(tmp_path, build, served):
    first = build(served=served)
    binary = file_hash(app(tmp_path, "served"))
    take_compiled(tmp_path)
    assert build(served=served) == first
    assert take_compiled(tmp_path) == {}

    (tmp_path / "src" / "first.c").touch()
    assert build(served=served) == first
    assert take_compiled(tmp_path) == {"served-plain": {"first.c"}}

    before = served["model"].stat()
    write_model(served["model"], feature="liverange_size")
    os.utime(served["model"], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build(served=served)["served"]["model_sha256"] != first["served"]["model_sha256"]
    assert file_hash(app(tmp_path, "served")) != binary


def test_decisions_of_an_earlier_configuration_are_not_counted(tmp_path, build, served):
    lto = served | {"flags": ["-flto"]}
    build(served=served)
    after_plain = build(served=lto)
    shutil.rmtree(tmp_path / "out")
    assert build(served=lto) == after_plain


@needs_exact
def test_with_pgo_and_exact(tmp_path, served):
    suite = {"kind": "llvm-test-suite", "source": TEST_SUITE, "targets": ["Stencil/stencil"]}
    base, exp = run_here(tmp_path, suite=suite, variants={"base": {}, "exp": served}).values()
    assert not exp.failures  # Its output matches the reference.
    assert exp.benchmarks[0]["instructions"] != base.benchmarks[0]["instructions"]
    assert exp.context["optbench"]["advisor"]["decisions"] > 0
    (one,), (other,) = (each.context["optbench"]["executables"].values() for each in (base, exp))
    assert one["profile_sha256"] == other["profile_sha256"]


@pytest.mark.parametrize(
    ("fault", "message", "flags"),
    [
        ("raise ValueError('no idea')", "ValueError: no idea", []),
        ("return features['mask'].argmin()", "is masked", []),
        ("return 99", "out of range", ["-flto"]),
    ],
)
def test_a_faulty_policy_stops_the_build_and_names_the_function(tmp_path, fault, message, flags):
    (tmp_path / "faulty.py").write_text(LATE_FAULT % fault)
    variants = {"served": {"advisor": "release", "model": "faulty.py", "flags": flags}}
    suite = write_project(tmp_path / "src")
    config = write_config(tmp_path, counters=["time"], suite=suite, variants=variants)
    said = command(OPTBENCH, "run", config, "--output_dir=out", cwd=tmp_path, status=1).stderr
    assert message in said
    assert any(f"function '{name}'" in said for name in ("first", "second", "main"))
    assert not app(tmp_path, "served").exists()
