"""What the commands do, from their arguments to results.

What builds or compares is imported where it is used: it brings NumPy, which `measure` does without.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compiler_opt.cluster.executor import executor_for
from compiler_opt.engines.choose import announce, plan_passes
from compiler_opt.errors import UsageError
from compiler_opt.experiment.changes import UNCHANGED, Changes
from compiler_opt.experiment.config import (
    Experiment,
    open_config,
    validated,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.engine_limits import unusable_for_program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import Session, sample
from compiler_opt.measuring.settings import Measurement
from compiler_opt.results.model import FILE_START, Result
from compiler_opt.results.profiles_format import PROFILES_START, profiles_path
from compiler_opt.suites.base import Role
from compiler_opt.suites.build import Build
from compiler_opt.support.files import StrPath, check_replaceable, scratch_folder, user_path

if TYPE_CHECKING:
    from compiler_opt.analysis.comparison import Comparison

REPORT = "report.html"
_REPORT_START = r"\s*<!doctype html>.*<title>[^<]* · optbench</title>".encode()


def run_config(
    config: StrPath | None,
    output_dir: StrPath,
    *,
    fresh: bool = False,
    scheduler: str | None = None,
    changes: Changes = UNCHANGED,
    show: Callable[[dict[str, Result], list["Comparison"]], None] | None = None,
    **settings: Any,
) -> dict[str, Result]:
    """Builds and measures an experiment.

    `settings` replace the config's. `show` also gets each comparison with the baseline.
    """
    from compiler_opt.api.history import History, add_to_histories
    from compiler_opt.experiment.runner import Places, run_experiment

    experiment, base = open_config(config, settings, changes)
    folder = user_path(output_dir)
    outputs = {name: folder / f"{name}.json" for name in experiment.variants}

    def present(measured: list[Result]) -> None:
        from compiler_opt.analysis.comparison import compare_results
        from compiler_opt.report.page import write_report

        results = dict(zip(outputs, measured, strict=True))
        add_to_histories(histories, results)
        comparisons = [compare_results(measured[0], other) for other in measured[1:]]
        try:
            if show:
                show(results, comparisons)
        finally:  # The page takes longest, so it comes last.
            write_report(results, outputs, folder / REPORT, comparisons)

    check_replaceable(folder / REPORT, _REPORT_START, "--output_dir")
    for output in outputs.values():
        _check_result(output, "--output_dir")
    places = Places(base, folder / "builds", outputs)
    histories = {
        name: History(variant, places.base, outputs[name])
        for name, variant in experiment.variants.items()
    }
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
    file = user_path(output) if output else None
    if file:
        _check_result(file, "output")
    directory = user_path(working_dir) if working_dir else None
    if directory and not directory.is_dir():
        raise UsageError(f"The working directory {directory} is not a folder.")
    mirror_of = None if directory else Path.cwd()
    with executor_for(scheduler, mirror_of) as executor, scratch_folder(mirror_of) as scratch:
        program = Program(path.name, path, directory or scratch, tuple(arguments))
        passes = plan_passes(
            measurement.counters, measurement.engine, unusable_for_program(program)
        )
        announce(passes)
        role: Role = "instrumented" if program.instrumented else "plain"
        builds = {role: Build([program], {}, {})}
        built = BuiltVariant({"arguments": list(arguments)}, builds, file, mirror_of=mirror_of)
        return sample([built], passes, measurement, Session(fresh, executor))[0]


def run_variant(
    settings: dict[str, Any],
    output: StrPath,
    *,
    clean: bool,
    instead_of_building: str | None,
    fresh: bool = False,
    scheduler: str | None = None,
) -> Result:
    """Runs one variant with a build_path into one output file, for the classic scripts.

    With `instead_of_building`, the advice for when it is out of date, nothing is built.
    """
    from compiler_opt.experiment.prebuilt import measure_build
    from compiler_opt.experiment.runner import Places, run_experiment

    # Their two calls compare allocators, which ask the same of the libraries.
    keys = {"simulation_budget": 0, **_given(settings), "record_code_size": False}
    experiment = validated(Experiment, keys, "the flags")
    ((name, variant),) = experiment.variants.items()
    if variant.build_path is None:
        raise UsageError("A build path is needed.")
    path = user_path(output)
    _check_result(path, "output")
    with executor_for(scheduler) as executor:
        session = Session(fresh, executor)
        if instead_of_building:
            return measure_build(experiment, variant.build_path, path, instead_of_building, session)
        places = Places(Path(), variant.build_path, {name: path}, clean)
        return run_experiment(experiment, places, session)[name]


def _check_result(path: Path, way_out: str) -> None:
    check_replaceable(path, FILE_START, way_out)
    if not path.exists():  # Beside a result of ours, even a damaged one is ours.
        check_replaceable(profiles_path(path), PROFILES_START, way_out)


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
