"""What the commands do, from their arguments to results."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import (
    BUILTIN,
    Experiment,
    overridden,
    read_config,
    validated,
)
from compiler_opt.experiment.prebuilt import measure_build, measure_executable
from compiler_opt.experiment.runner import Places, run_experiment
from compiler_opt.measuring.cluster import executor_for
from compiler_opt.measuring.sampling import Session
from compiler_opt.measuring.settings import Measurement
from compiler_opt.results.model import Result
from compiler_opt.support import console
from compiler_opt.support.files import StrPath, check_writable, user_path
from compiler_opt.support.ready import find_config

if TYPE_CHECKING:
    from compiler_opt.analysis.comparison import Comparison

REPORT = "report.html"


def run_config(
    config: StrPath | None,
    output_dir: StrPath,
    *,
    fresh: bool = False,
    scheduler: str | None = None,
    show: Callable[[dict[str, Result], list["Comparison"]], None] | None = None,
    **settings: Any,
) -> dict[str, Result]:
    """`settings` replace the config's. `show` also gets each comparison with the baseline."""
    path = None if config is None else find_config(config)
    if path and config and path != user_path(config):
        console.note(f"Using the ready config {path}. To change it, run a copy.")
    experiment = read_config(path) if path else validated(Experiment, BUILTIN, "the default config")
    experiment = overridden(experiment, _given(settings))
    folder = user_path(output_dir)
    outputs = {name: folder / f"{name}.json" for name in experiment.variants}

    def present(measured: list[Result]) -> None:
        from compiler_opt.analysis.comparison import compare_results
        from compiler_opt.report.page import write_report

        results = dict(zip(outputs, measured, strict=True))
        comparisons = [compare_results(measured[0], other) for other in measured[1:]]
        try:
            if show:
                show(results, comparisons)
        finally:  # The page takes longest, so it comes last.
            write_report(results, outputs, folder / REPORT, comparisons)

    check_writable(folder / REPORT)
    places = Places(path.parent if path else Path(), folder / "builds", outputs)
    with executor_for(scheduler) as executor:
        session = Session(fresh, executor, [folder / REPORT], present)
        return run_experiment(experiment, places, session)


def measure_path(
    executable: StrPath,
    arguments: Sequence[str],
    output: StrPath | None,
    working_dir: StrPath | None,
    *,
    fresh: bool = False,
    scheduler: str | None = None,
    **settings: Any,
) -> Result:
    path = user_path(executable)
    if not path.exists() and os.sep not in str(executable):
        path = user_path(shutil.which(executable) or path)
    measurement = validated(Measurement, _given(settings), "the arguments")
    with executor_for(scheduler, None if working_dir else Path.cwd()) as executor:
        return measure_executable(
            path,
            arguments,
            measurement,
            user_path(output) if output else None,
            user_path(working_dir) if working_dir else None,
            Session(fresh, executor),
        )


def run_variant(
    settings: dict[str, Any],
    output: StrPath,
    *,
    clean: bool,
    instead_of_building: str | None,
    fresh: bool = False,
    scheduler: str | None = None,
) -> Result:
    """For the classic scripts: one variant with a build_path, and one output file.

    With `instead_of_building`, the advice for when it is out of date, nothing is built.
    """
    experiment = validated(Experiment, {**_given(settings), "record_code_size": False}, "the flags")
    ((name, variant),) = experiment.variants.items()
    if variant.build_path is None:
        raise UsageError("A build path is needed.")
    path = user_path(output)
    with executor_for(scheduler) as executor:
        session = Session(fresh, executor)
        if instead_of_building:
            return measure_build(experiment, variant.build_path, path, instead_of_building, session)
        places = Places(Path(), variant.build_path, {name: path}, clean)
        return run_experiment(experiment, places, session)[name]


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
