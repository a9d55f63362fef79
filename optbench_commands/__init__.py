"""Starts the installed commands, even if another `compiler_opt` comes first on the path.

The MLGO training code has a package of that name, and is usually on PYTHONPATH.
"""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def load(module: str) -> ModuleType:
    """One of our modules. Everything else is still found where the user's path says."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    try:
        importlib.import_module("compiler_opt")
    finally:
        del sys.path[0]
    return importlib.import_module(f"compiler_opt.{module}")


def optbench() -> Any:
    return load("cli.main").main()


def __getattr__(script: str) -> Any:
    """The classic scripts."""
    if not script.startswith(("benchmark_", "filter_", "list_")):
        raise AttributeError(script)
    return load(f"benchmark.{script}").entry
