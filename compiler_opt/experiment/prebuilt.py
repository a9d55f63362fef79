"""Measures what is already built: one executable, or a suite's build directory."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt import console
from compiler_opt.engines.choose import announce, plan_passes
from compiler_opt.errors import UsageError
from compiler_opt.experiment.builds import Build, finished_build, has_manifest
from compiler_opt.experiment.compilers import prepare_compilers
from compiler_opt.experiment.config import Experiment, Measurement
from compiler_opt.experiment.runner import label
from compiler_opt.experiment.sampling import sample
from compiler_opt.experiment.subjects import Subject
from compiler_opt.files import check_writable
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.results.model import Result


def measure_executable(
    path: Path,
    arguments: Sequence[str],
    settings: Measurement,
    output: Path | None,
    working_dir: Path | None,
) -> Result:
    if output:
        check_writable(output)
    if working_dir and not working_dir.is_dir():
        raise UsageError(f"The working directory {working_dir} is not a folder.")
    with contextlib.nullcontext(working_dir) if working_dir else mirror_of_cwd() as directory:
        program = Program(path.name, path, directory, tuple(arguments))
        passes = plan_passes(settings.counters, settings.engine, barred_engines(program))
        announce(passes)
        builds = {program.instrumented: Build([program], {}, {})}
        return sample([Subject({"arguments": list(arguments)}, builds, output)], passes, settings)[
            0
        ]


@contextlib.contextmanager
def mirror_of_cwd() -> Iterator[Path]:
    """A program finds its inputs there as it would by hand, but leaves no new files behind."""
    with tempfile.TemporaryDirectory(prefix="optbench-") as scratch:
        for entry in Path.cwd().iterdir():
            Path(scratch, entry.name).symlink_to(entry)
        yield Path(scratch)


def measure_build(
    experiment: Experiment, directory: Path, output: Path, how_to_build: str
) -> Result:
    """Measures the experiment's one variant without building it."""
    check_writable(output)
    (name,) = experiment.variants
    suite = experiment.suite
    builds = {}
    folders = {False: directory, True: suite.directory_of("instrumented", directory)}
    if any(map(has_manifest, folders.values())):
        wanted = prepare_compilers(experiment.variants, Path(), directory)[name].describe()
        for instrumented, folder in folders.items():
            build = finished_build(suite, folder)
            if build and build.made_with == wanted:
                builds[instrumented] = build
    programs = suite.programs(directory)
    missing = [program.path for program in programs if not program.path.exists()]
    if not has_manifest(directory) and not missing:
        # Made by hand. Nothing says that an instrumented build beside it holds the same code.
        console.warn(f"optbench did not make {directory}, so its compiler and flags are unknown.")
        builds = {False: Build(programs, {}, {})}

    stale = f"no such build in {directory} is up to date with this compiler. {how_to_build}"
    barred = {}
    if True not in builds:
        barred["exact"] = f"it needs an instrumented build, and {stale}"
    if False not in builds:
        barred["perf"] = barred["time"] = f"it needs a plain build, and {stale}"
    if not builds:
        what = f"{missing[0]} is not there" if missing else f"{directory} is out of date"
        raise UsageError(f"{what}, and no instrumented build matches. {how_to_build}.")
    passes = plan_passes(experiment.counters, experiment.engine, barred)
    announce(passes)
    needed = {counting.instrumented: builds[counting.instrumented] for counting in passes}
    return sample([Subject(label(experiment, name), needed, output)], passes, experiment)[0]


def barred_engines(program: Program) -> dict[str, str]:
    barred = {}
    if program.instrumented:
        barred["perf"] = barred["time"] = (
            f"{program.name} is instrumented, and the counters would count too. Use the plain build"
        )
    else:
        barred["exact"] = f"{program.name} is not instrumented. Build it with `optbench run`"
    if reason := harness_of(program).why_not_countable(program):
        barred["perf"] = barred["exact"] = reason
    return barred
