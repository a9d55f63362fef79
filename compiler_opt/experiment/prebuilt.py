"""Measures a suite's build directory, without building it."""

import contextlib
from pathlib import Path

from compiler_opt.building.builds import finished_build, has_summary
from compiler_opt.building.compilers import prepare_compilers
from compiler_opt.engines.base import Engine, Pass
from compiler_opt.engines.choose import announce, plan_passes
from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import Experiment
from compiler_opt.experiment.runner import label
from compiler_opt.measuring.engine_limits import unusable_engines, unusable_for_suite, why_not_on
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import Session, sample
from compiler_opt.results.model import Result
from compiler_opt.suites.base import Role
from compiler_opt.suites.build import Build
from compiler_opt.support import build_dirs, console


def measure_build(
    experiment: Experiment,
    directory: Path,
    output: Path,
    how_to_build: str,
    session: Session | None = None,
) -> Result:
    """Measures the experiment's one variant without building it."""
    (name,) = experiment.variants
    folders: dict[Role, Path] = {
        "plain": directory,
        "instrumented": experiment.suite.directory_of("instrumented", directory),
    }
    with contextlib.ExitStack() as stack:
        for folder in filter(Path.is_dir, folders.values()):
            stack.enter_context(build_dirs.locked(folder, shared=True))
        passes, builds = _usable_builds(experiment, folders, how_to_build)
        built = BuiltVariant(label(experiment, name), builds, output, folders)
        return sample([built], passes, experiment, session)[0]


def _usable_builds(
    experiment: Experiment, folders: dict[Role, Path], how_to_build: str
) -> tuple[list[Pass], dict[Role, Build]]:
    (name,) = experiment.variants
    suite, directory = experiment.suite, folders["plain"]
    builds: dict[Role, Build] = {}
    if any(map(has_summary, folders.values())):
        wanted = prepare_compilers(experiment.variants, Path(), directory, suite)[name]
        for role, folder in folders.items():
            if build := finished_build(suite, folder, wanted):
                builds[role] = build
    programs = suite.programs(directory)
    missing = [program.path for program in programs if not program.path.exists()]
    if not has_summary(directory) and not missing:
        # Made by hand. Nothing says that an instrumented build beside it holds the same code.
        console.warn(f"optbench did not make {directory}, so its compiler and flags are unknown.")
        builds = {"plain": Build(programs, {}, {})}

    stale = f"no such build in {directory} is up to date with this compiler. {how_to_build}"
    if not builds:
        what = f"{missing[0]} is not there" if missing else f"{directory} is out of date"
        raise UsageError(f"{what}, and no instrumented build matches. {how_to_build}.")

    def why_not(engine: Engine) -> str | None:
        if not (build := builds.get("instrumented" if engine.instrumented else "plain")):
            kind = "an instrumented" if engine.instrumented else "a plain"
            return f"it needs {kind} build, and {stale}"
        reasons = (why_not_on(engine, each) for each in build.programs)
        return next(filter(None, reasons), None)

    passes = plan_passes(
        experiment.counters,
        experiment.engine,
        unusable_engines(why_not) | unusable_for_suite(suite),
    )
    announce(passes)
    return passes, {counting.role: builds[counting.role] for counting in passes}
