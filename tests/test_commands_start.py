"""Every installed command starts, and quickly, whatever else is on the path."""

import os
import sys
from pathlib import Path

import pytest
from building import run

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


@pytest.mark.parametrize("name", ["optbench", "filter_tests", "list_gtests", *SCRIPTS])
def test_version(name):
    assert run(Path(sys.executable).with_name(name), "--version").startswith("optbench 0.")
