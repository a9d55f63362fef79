"""What the commands do, from their arguments to results."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from compiler_opt import console
from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import BUILTIN, Experiment, Measurement, read_config, validated
from compiler_opt.experiment.prebuilt import measure_build, measure_executable
from compiler_opt.experiment.runner import Places, run_experiment
from compiler_opt.files import StrPath, user_path
from compiler_opt.results.model import Result

_FAILURES_SHOWN = 20


def run_config(config: StrPath | None, output_dir: StrPath) -> dict[str, Result]:
    path = None if config is None else user_path(config)
    experiment = read_config(path) if path else validated(Experiment, BUILTIN, "the default config")
    folder = user_path(output_dir)
    outputs = {name: folder / f"{name}.json" for name in experiment.variants}
    return run_experiment(
        experiment, Places(path.parent if path else Path(), folder / "builds", outputs)
    )


def measure_path(
    executable: StrPath,
    arguments: Sequence[str],
    output: StrPath | None,
    working_dir: StrPath | None,
    **settings: Any,
) -> Result:
    path = user_path(executable)
    if not path.exists() and os.sep not in str(executable):
        path = user_path(shutil.which(executable) or path)
    return measure_executable(
        path,
        arguments,
        validated(Measurement, _given(settings), "the arguments"),
        user_path(output) if output else None,
        user_path(working_dir) if working_dir else None,
    )


def run_variant(
    settings: dict[str, Any], output: StrPath, *, clean: bool, instead_of_building: str | None
) -> Result:
    """For the classic scripts: one variant with a build_path, and one output file.

    With `instead_of_building`, the advice for when it is out of date, nothing is built.
    """
    experiment = validated(Experiment, _given(settings), "the flags")
    ((name, variant),) = experiment.variants.items()
    if variant.build_path is None:
        raise UsageError("A build path is needed.")
    if instead_of_building:
        return measure_build(experiment, variant.build_path, user_path(output), instead_of_building)
    places = Places(Path(), variant.build_path, {name: user_path(output)}, clean)
    return run_experiment(experiment, places)[name]


def report_failures(results: Iterable[Result]) -> int:
    """Names them on stderr, and gives the exit status. Skipping a case is not an error."""
    failures = [failure for result in results for failure in result.failures]
    for failure in failures[:_FAILURES_SHOWN]:
        case = f"{failure['executable']} {failure['name']}".strip()
        console.note(f"{failure['status']}: {case}: {failure['message']!r}")
    if len(failures) > _FAILURES_SHOWN:
        console.note(f'... and {len(failures) - _FAILURES_SHOWN} more under "failures".')
    return int(any(failure["status"] != "skipped" for failure in failures))


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
