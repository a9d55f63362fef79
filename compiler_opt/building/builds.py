"""Makes one build of a suite, and keeps a summary of how it was made."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from compiler_opt.advisors.models import Model
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.compilers import Compiler
from compiler_opt.building.layouts import with_layouts
from compiler_opt.building.ninja import Ninja
from compiler_opt.building.profiles import GENERATE, Profile, with_moved_profile
from compiler_opt.building.recompile import Recompile
from compiler_opt.building.served_outputs import ServedOutputs
from compiler_opt.cache.step_notes import Step, UsesPtraceError
from compiler_opt.cache.steps import Steps
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob, Role, Suite
from compiler_opt.suites.build import Build
from compiler_opt.suites.checkouts import Checkout, macro_flag, put_into, was_written_to
from compiler_opt.support import build_dirs, console
from compiler_opt.support.files import write_atomically
from compiler_opt.toolchain.launcher import (
    ADVISOR_VARIABLE,
    INCLUDE,
    compile_cache_environment,
    surroundings,
    write_launcher,
)

_REPEATS = 2  # A build may itself write a file that an earlier output was made from.
_HARNESS_SOURCES = ("/gtest.cc", "/gtest-all.cc", "/benchmark_runner.cc")


def make_build(
    suite: Suite,
    compiler: Compiler,
    role: Role,
    directory: Path,
    *,
    title: str,
    profiles: Mapping[str, Path],
    jobs: int | None,
    profile: Profile | None = None,
    checkout: Checkout | None = None,
    relinks: bool = False,
    fresh: bool = False,
) -> Build:
    """The suite hands out `profiles`, by program, and the launcher gives `profile` to all.

    `relinks` says that its programs will be wanted in other layouts.
    """
    build_dirs.claim(directory)
    ours = directory / build_dirs.MARKER
    _summary_path(directory).unlink(missing_ok=True)
    models = compiler.served
    launcher = write_launcher(
        ours,
        compiler.toolchain,
        _launcher_flags(suite, compiler, role, directory, profile, checkout),
        instrument=role == "instrumented",
        served=bool(models),
    )
    ninja = Ninja(directory, *suite.ninja())
    flags = [*compiler.flags, *compiler.advisor_flags]
    variables = {} if fresh else compile_cache_environment()
    steps, served = Steps(directory, title), ServedOutputs(directory, models)
    steps.on_undo, steps.on_step = served.forget, _warn_if_mixed_with_harness
    with contextlib.ExitStack() as stack:
        if not steps.are_known and (directory / "build.ninja").exists():
            build_dirs.clean_inside(directory, ninja.run(["-n", "-t", "clean"]).text)
            (directory / ".ninja_log").unlink(missing_ok=True)  # So the others are made again too.
        steps.begin()
        if fresh:
            steps.undo_makers(None, "--fresh was given")
        elif was_written_to(directory):  # Its commands would not know that their work is gone.
            steps.undo_makers(None, "the build wrote into its copy of the sources")
        put_into(directory, checkout, sets_times=bool(suite.copy_in(directory)))
        steps.undo_changed()
        if models:
            server = AdvisorServer(Policies(models, wait=False), ours / "channels", served.note)
            variables[ADVISOR_VARIABLE] = stack.enter_context(server).address
            if outdated := served.outdated(server.agrees):
                steps.undo_makers(outdated, "its model has changed")
        job = BuildJob(
            title,
            role,
            directory,
            compiler.toolchain,
            launcher,
            variables,
            profiles,
            jobs,
            flags,
            steps,
        )
        _bring_up_to_date(suite, job)

    programs = suite.programs(directory)
    if role == "plain" and (directory / "build.ninja").exists():
        programs = [
            dataclasses.replace(each, recompile=Recompile(ninja, models, jobs, each.path))
            for each in programs
        ]
    if relinks:
        programs = with_layouts(programs, directory, compiler.toolchain)
    counts = served.decisions()
    decisions = {model.kind.field: counts[model.kind.key] for model in models}
    profiles = {each.name: profile.path for each in programs} if profile else profiles
    hashes = {name: remembered_hash(path) for name, path in profiles.items()}
    build = Build(programs, compiler.describe(), hashes, decisions)
    if role == "instrumented":
        _check_instrumented(build)
    summary = {
        "surroundings": surroundings(),
        "made_with": build.made_with,
        "profiles": build.profiles,
        "decisions": build.decisions,
        "executables": _hashes(programs),
    }
    write_atomically(_summary_path(directory), json.dumps(summary, indent=1))
    return build


def _launcher_flags(
    suite: Suite,
    compiler: Compiler,
    role: Role,
    directory: Path,
    profile: Profile | None,
    checkout: Checkout | None,
) -> list[str]:
    toolchain, source = compiler.toolchain, suite.copiable_source
    moves = suite.moves(directory, checkout)
    own = suite.host_flags(toolchain, compiler.flags)
    flags = [with_moved_profile(flag, directory, toolchain, moves) for flag in own]
    flags += compiler.advisor_flags
    # Feature tests do without these.
    if profile:
        flags.append(profile.flag(directory, toolchain, moves))
    if role == "training" and not suite.adds_profile_flags:
        flags += GENERATE
    if checkout and source:
        flags.append(macro_flag(checkout, source))
    return flags


def _bring_up_to_date(suite: Suite, job: BuildJob) -> None:
    def build() -> None:
        try:
            suite.build(job)
        except UsesPtraceError:  # As LeakSanitizer does.
            job.steps.undo_makers(None, "a command of the build uses ptrace itself")
            job.steps.notes.traces = False
            suite.build(job)

    build()
    for _ in range(_REPEATS):
        if not job.steps.undo_overtaken():
            return
        build()
    if not job.steps.files_are_unchanged():
        console.warn(f"Files that {job.title} is made from keep changing. --verbose names them.")


def _warn_if_mixed_with_harness(step: Step, inputs: Collection[str]) -> None:
    objects = [each for each in step.outputs if each.endswith(b".o")]
    # Only the variant's flags lead a compiler to our header's folder.
    is_measured = len(objects) == 1 and str(INCLUDE) in inputs
    if is_measured and any(path.endswith(_HARNESS_SOURCES) for path in inputs):
        console.warn(
            f"{os.fsdecode(objects[0])} includes the sources of GoogleTest or Google Benchmark, "
            "whose code is therefore measured with the project's. Compile them in a file of their "
            "own."
        )


def has_summary(directory: Path) -> bool:
    return _summary_path(directory).exists()


def finished_build(suite: Suite, directory: Path, compiler: Compiler) -> Build | None:
    """The build that make_build left there for that compiler, if nothing has changed."""
    if not has_summary(directory) or not suite.is_current(directory):
        return None
    try:
        summary = json.loads(_summary_path(directory).read_bytes())
    except ValueError:
        return None
    programs = suite.programs(directory)
    if (
        summary.get("made_with") != compiler.describe()
        or summary.get("surroundings") != surroundings()
        or not _hashes(programs).items() <= summary["executables"].items()
        or not is_unchanged(directory, compiler.served)
    ):
        return None
    return Build(programs, summary["made_with"], summary["profiles"], summary["decisions"])


def is_unchanged(directory: Path, models: Sequence[Model], *, only_read: bool = False) -> bool:
    """Whether the files that made a build are the same, and the replies of its served models."""
    if not Steps(directory).files_are_unchanged(only_read=only_read):
        return False
    asked = [model for model in models if model.is_python]
    with AdvisorServer(Policies(models if asked else []), directory / build_dirs.MARKER) as server:
        return not ServedOutputs(directory, models).outdated(server.agrees)


def _hashes(programs: list[Program]) -> dict[str, str]:
    return {program.name: remembered_hash(program.path) for program in programs}


def _summary_path(directory: Path) -> Path:
    return directory / build_dirs.MARKER / "summary.json"


def _check_instrumented(build: Build) -> None:
    for program in build.programs:
        if not program.takes_runtime or not program.instrumented:
            raise OptbenchError(
                f"The exact engine cannot count {program.name}: it is linked with -static, or "
                "stripped, or none of it is C or C++. Change that in the project's options."
            )
