"""Programs that were written against the first release."""

import inspect
import json
import os
import sys
from pathlib import Path

import pytest
from build_kit import run

import compiler_opt
from compiler_opt.model.options import OPTIONS

pytestmark = [pytest.mark.newest, pytest.mark.quick]

HERE = Path(__file__).parent
POINTS = """
[optbench.suites]
poems = toys:Poems
[optbench.harnesses]
verses = toys:Verses
[optbench.engines]
reading = toys:Letters
"""
CONFIG = """
counters = ["letters"]
suite = {kind = "poems", words = ["rose", "violet"]}
variants = {short = {}, long = {flags = ["-O2"]}}
"""


def test_a_script_and_its_config(tmp_path):
    printed = run(sys.executable, HERE / "released_script.py", cwd=tmp_path)
    assert printed == "loop 2000.0 worse\nbase\n3 True\nTrue\n"


def test_every_option_is_a_keyword():
    for function in (compiler_opt.run, compiler_opt.measure):
        assert set(OPTIONS) < set(inspect.signature(function).parameters)


def test_a_suite_a_harness_and_an_engine_from_another_package(tmp_path):
    (package := tmp_path / "toys-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: toys\nVersion: 1\n")
    (package / "entry_points.txt").write_text(POINTS)
    (tmp_path / "x.toml").write_text(CONFIG)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": f"{tmp_path}:{HERE}"}}
    optbench = Path(sys.executable).with_name("optbench")
    run(optbench, "run", "x.toml", "--output_dir=.", **options)
    compared = json.loads(
        run(optbench, "compare", "short.json", "long.json", "--format=json", **options)
    )
    assert [(row["name"], row["base"], row["exp"], row["verdict"]) for row in compared["rows"]] == [
        ("rose", 4, 7, "better"),
        ("violet", 6, 9, "better"),
    ]
