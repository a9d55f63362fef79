"""`optbench run` and `optbench measure` for Python. docs/config.md has examples."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pandas as pd

from compiler_opt.experiment.commands import measure_path, run_config
from compiler_opt.model.options import OPTIONS
from compiler_opt.report.api import samples
from compiler_opt.support.files import StrPath

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _showing_options(function: _Function) -> _Function:
    """Puts each option in place of **options, for help() and completion."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    own += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in OPTIONS
    ]
    function.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    return function


@_showing_options
def run(
    config: StrPath | None = None,
    output_dir: StrPath = "optbench-out",
    *,
    fresh: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Builds and measures every variant; with no config, those of the built-in experiment.

    `config` is a file, or the name of a ready one. Gives each variant's samples as `load` does,
    the baseline first. Keywords replace the config's keys of the same name.
    """
    results = run_config(config, output_dir, fresh=fresh, scheduler=scheduler, **options)
    return {name: samples(result) for name, result in results.items()}


@_showing_options
def measure(
    executable: StrPath,
    output: StrPath | None = None,
    *,
    arguments: Sequence[str] = (),
    working_dir: StrPath | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measures an executable that is already built, and gives its samples as `load` does."""
    result = measure_path(
        executable, arguments, output, working_dir, fresh=fresh, scheduler=scheduler, **options
    )
    return samples(result)
