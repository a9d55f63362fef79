"""Every installed command starts, and quickly, whatever else is on the path."""

import importlib.util
import os
import re
import sys
from pathlib import Path

import pytest
from build_kit import run

from compiler_opt import _core
from compiler_opt.support.exits import exit_status

pytestmark = pytest.mark.quick


SCRIPTS = ["benchmark_chromium", "benchmark_llvm_test_suite", "benchmark_report_converter"]
COMMANDS = [[name] for name in ("optbench", "filter_tests", "list_gtests", *SCRIPTS)]
COMMANDS += [["optbench", name] for name in ("run", "measure", "compare", "explain", "embed")]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_help_needs_no_heavy_library_and_no_clean_path(tmp_path, command):
    for package in ("compiler_opt", "numpy", "pandas", "pydantic", "rich", "scipy"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit(__name__)")
    program = Path(sys.executable).with_name(command[0])
    text = run(program, *command[1:], "--help", env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert text.startswith(f"usage: {' '.join(command)}")


def test_measure_does_without_numpy(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit(__name__)")
    command = [Path(sys.executable).with_name("optbench"), "measure", "true", "--counters=time"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert "true" in run(*command, f"--output={tmp_path}/x.json", env=environment)


@pytest.mark.parametrize("name", ["optbench", "filter_tests", "list_gtests", *SCRIPTS])
def test_version(name):
    assert run(Path(sys.executable).with_name(name), "--version").startswith("optbench 0.")


def test_a_missing_shared_library_names_its_package(tmp_path, capsys):
    original = Path(_core.__file__)
    copy = tmp_path / original.name
    copy.write_bytes(re.sub(rb"libZydis\.so\.\d", b"libZydis.so.0", original.read_bytes()))
    spec = importlib.util.spec_from_file_location("_core", copy)
    assert exit_status(lambda: importlib.util.module_from_spec(spec)) == 2
    assert "libzydis-dev" in capsys.readouterr().err
