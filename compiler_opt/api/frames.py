"""`optbench run`, `measure` and `explain` as Python functions. docs/python.md has examples."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pandas as pd

from compiler_opt.api.commands import measure_path, run_config
from compiler_opt.experiment.changes import Changes
from compiler_opt.explaining.choice import choose_case
from compiler_opt.explaining.decisions import DecisionQuery
from compiler_opt.explaining.explanation import explain_case
from compiler_opt.explaining.recorded_compiles import find_compile
from compiler_opt.explaining.replay import open_replay
from compiler_opt.explaining.stored_variants import choose_variants
from compiler_opt.model.options import OPTIONS
from compiler_opt.report.explanation.frames import Explanation
from compiler_opt.report.frames import samples
from compiler_opt.support.files import StrPath, user_path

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
    pgo: bool = False,
    against: str | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
    **options: Any,
) -> dict[str, pd.DataFrame]:
    """Builds and measures every variant; with no config, those of the built-in experiment.

    `config` is a file, or the name of a ready one. Gives each variant's samples as `load` does,
    the baseline first. Keywords replace the config's keys of the same name.
    """
    results = run_config(
        config,
        output_dir,
        changes=Changes(pgo, against),
        fresh=fresh,
        scheduler=scheduler,
        **options,
    )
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


def explain(
    directory: StrPath | list[StrPath] | tuple[StrPath, StrPath],
    case: str | None = None,
    *,
    executable: str | None = None,
    base: str | None = None,
    exp: str | None = None,
    counters: Sequence[str] | None = None,
    top: int | None = None,
    listings: int = 3,
    blocks: int = 3,
    passes: int = 0,
    decisions: bool = False,
    function: str | None = None,
    time_budget: float = 60,
) -> Explanation:
    """Which functions and blocks made a case of the run in `directory` change, or of two runs.

    The default case is the one whose counts changed most.
    """
    places = directory if isinstance(directory, list | tuple) else [directory]
    paths = choose_variants(list(map(user_path, places)), base, exp)
    if case is None:
        executable, case = choose_case(paths, executable)
    query = DecisionQuery(open_replay, function, time_budget if decisions else None)
    data = explain_case(
        *paths,
        executable,
        case,
        counters=counters,
        top=top,
        listings=listings,
        blocks=blocks,
        passes=passes,
        find_compile=find_compile,
        query=query if decisions or function is not None else None,
    )
    return Explanation(data)
