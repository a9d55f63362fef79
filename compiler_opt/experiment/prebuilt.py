"""Measures what is already built: one executable, or a suite's build directory."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.building.builds import finished_build, has_manifest
from compiler_opt.building.compilers import prepare_compilers
from compiler_opt.engines.barred import barred_for
from compiler_opt.engines.base import Pass
from compiler_opt.engines.choose import announce, plan_passes
from compiler_opt.errors import UsageError
from compiler_opt.experiment.config import Experiment, Measurement
from compiler_opt.experiment.runner import barred_by, label
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.measuring.sampling import Session, sample
from compiler_opt.measuring.scratch import mirror
from compiler_opt.measuring.subjects import Subject
from compiler_opt.model.build import Build
from compiler_opt.model.program import Program
from compiler_opt.results.model import Result
from compiler_opt.suites.wasm import engine
from compiler_opt.support import build_dirs, console
from compiler_opt.support.files import check_writable

_NEED_PLAIN = ("perf", "time", "valgrind", "build")


def measure_executable(
    path: Path,
    arguments: Sequence[str],
    settings: Measurement,
    output: Path | None,
    working_dir: Path | None,
    session: Session | None = None,
) -> Result:
    if output:
        check_writable(output)
    if working_dir and not working_dir.is_dir():
        raise UsageError(f"The working directory {working_dir} is not a folder.")
    with contextlib.nullcontext(working_dir) if working_dir else mirror_of_cwd() as directory:
        program = Program(path.name, path, directory, tuple(arguments))
        passes = plan_passes(settings.counters, settings.engine, barred_engines(program))
        announce(passes)
        subject = Subject(
            {"arguments": list(arguments)},
            {program.instrumented: Build([program], {}, {})},
            output,
            mirror_of=None if working_dir else Path.cwd(),
        )
        return sample([subject], passes, settings, session)[0]


def mirror_of_cwd() -> contextlib.AbstractContextManager[Path]:
    return mirror(Path.cwd())


def measure_build(
    experiment: Experiment,
    directory: Path,
    output: Path,
    how_to_build: str,
    session: Session | None = None,
) -> Result:
    """Measures the experiment's one variant without building it."""
    check_writable(output)
    (name,) = experiment.variants
    folders = {False: directory, True: experiment.suite.directory_of("instrumented", directory)}
    with contextlib.ExitStack() as stack:
        for folder in filter(Path.is_dir, folders.values()):
            stack.enter_context(build_dirs.locked(folder, shared=True))
        passes, builds = _usable_builds(experiment, folders, how_to_build)
        subject = Subject(label(experiment, name), builds, output, folders)
        return sample([subject], passes, experiment, session)[0]


def _usable_builds(
    experiment: Experiment, folders: dict[bool, Path], how_to_build: str
) -> tuple[list[Pass], dict[bool, Build]]:
    (name,) = experiment.variants
    suite, directory = experiment.suite, folders[False]
    builds = {}
    if any(map(has_manifest, folders.values())):
        wanted = prepare_compilers(experiment.variants, Path(), directory, suite)[name].describe()
        for instrumented, folder in folders.items():
            if build := finished_build(suite, folder, wanted):
                builds[instrumented] = build
    programs = suite.programs(directory)
    missing = [program.path for program in programs if not program.path.exists()]
    if not has_manifest(directory) and not missing:
        # Made by hand. Nothing says that an instrumented build beside it holds the same code.
        console.warn(f"optbench did not make {directory}, so its compiler and flags are unknown.")
        builds = {False: Build(programs, {}, {})}

    stale = f"no such build in {directory} is up to date with this compiler. {how_to_build}"
    barred = barred_by(suite)
    if True not in builds:
        barred["exact"] = f"it needs an instrumented build, and {stale}"
    if False not in builds:
        barred |= dict.fromkeys(_NEED_PLAIN, f"it needs a plain build, and {stale}")
    for program in (program for build in builds.values() for program in build.programs):
        barred = barred_for(program) | barred
    if not builds:
        what = f"{missing[0]} is not there" if missing else f"{directory} is out of date"
        raise UsageError(f"{what}, and no instrumented build matches. {how_to_build}.")
    passes = plan_passes(experiment.counters, experiment.engine, barred)
    announce(passes)
    return passes, {counting.instrumented: builds[counting.instrumented] for counting in passes}


def barred_engines(program: Program) -> dict[str, str]:
    barred = engine.barred_engines(kernels=False)
    if program.instrumented:
        why = "is instrumented, and the counters would count too. Use the plain build"
        barred |= dict.fromkeys(_NEED_PLAIN, f"{program.name} {why}")
    else:
        barred["exact"] = f"{program.name} is not instrumented. Build it with `optbench run`"
    if reason := harness_of(program).why_not_countable(program):
        barred["perf"] = barred["exact"] = barred["valgrind"] = reason
    return barred | barred_for(program)
