"""Makes one build of a suite, and keeps a manifest of how it was made."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.compilers import Compiler
from compiler_opt.building.inputs import Inputs
from compiler_opt.building.layouts import with_layouts
from compiler_opt.building.ninja import Ninja
from compiler_opt.building.recompile import Recompile
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob, Role, Suite
from compiler_opt.suites.build import Build
from compiler_opt.support import build_dirs, console
from compiler_opt.support.files import data_hash, write_atomically
from compiler_opt.toolchain.launcher import (
    ADVISOR_VARIABLE,
    replay_environment,
    surroundings,
    write_launcher,
)

_ROUNDS = 3  # A build may itself write a file that an earlier output was made from.


def make_build(
    suite: Suite,
    compiler: Compiler,
    role: Role,
    directory: Path,
    *,
    title: str,
    profiles: Mapping[str, Path],
    jobs: int | None,
    relinks: bool = False,
) -> Build:
    """`relinks` says that its programs will be wanted in other layouts."""
    build_dirs.claim(directory)
    ours = directory / build_dirs.MARKER
    _manifest_path(directory).unlink(missing_ok=True)
    models = compiler.served
    launcher = write_launcher(
        ours,
        compiler.toolchain,
        [*suite.host_flags(compiler.toolchain, compiler.flags), *compiler.advisor_flags],
        instrument=role == "instrumented",
        model_hash=compiler.served_hash,
        relinks=relinks,
    )
    ninja = Ninja(directory, *suite.ninja())
    inputs = Inputs(ninja, as_a_whole=suite.builds_as_a_whole)
    inputs.update()
    flags = [*compiler.flags, *compiler.advisor_flags]
    replay = replay_environment()
    job = BuildJob(
        title, role, directory, compiler.toolchain, launcher, replay, profiles, jobs, flags
    )
    for _ in range(_ROUNDS):
        inputs.remove_stale()
        with contextlib.ExitStack() as stack:
            variables = dict(replay)
            if models:
                policies = Policies(models, wait=False)
                server = AdvisorServer(policies, ours / "channels", inputs.note_served)
                variables[ADVISOR_VARIABLE] = stack.enter_context(server).address
            suite.build(dataclasses.replace(job, environment=variables))
        if not inputs.update():
            break
    else:
        console.warn(f"Files that {title} is made from keep changing, so it may be out of date.")
    for output in inputs.mixed_with_harness:
        console.warn(
            f"{output} includes the sources of GoogleTest or Google Benchmark, whose code is "
            "therefore measured with the project's. Compile them in a file of their own."
        )

    programs = suite.programs(directory)
    if role == "plain" and (directory / "build.ninja").exists():
        programs = [
            dataclasses.replace(each, recompile=Recompile(ninja, models, jobs, each.path))
            for each in programs
        ]
    if relinks:
        programs = with_layouts(programs, directory, compiler.toolchain)
    made_with = compiler.describe()
    for model in models:
        if model.script and inputs.model_hashes:
            whole = data_hash([model.sha256, inputs.model_hashes])
            made_with[model.kind.field]["model_sha256"] = whole
    decisions = {model.kind.field: inputs.decisions(model.kind.key) for model in models}
    hashes = {name: remembered_hash(path) for name, path in profiles.items()}
    build = Build(programs, made_with, hashes, decisions)
    if role == "instrumented":
        _check_instrumented(build)
    manifest = {
        "asked_for": compiler.describe(),
        "surroundings": surroundings(),
        "made_with": build.made_with,
        "profiles": build.profiles,
        "decisions": build.decisions,
        "executables": _hashes(programs),
    }
    write_atomically(_manifest_path(directory), json.dumps(manifest, indent=1))
    return build


def has_manifest(directory: Path) -> bool:
    return _manifest_path(directory).exists()


def finished_build(suite: Suite, directory: Path, asked_for: dict[str, Any]) -> Build | None:
    """The build that make_build left there for that Compiler.describe(), if nothing has changed."""
    if not has_manifest(directory) or not suite.is_current(directory):
        return None
    try:
        manifest = json.loads(_manifest_path(directory).read_bytes())
    except ValueError:
        return None
    programs = suite.programs(directory)
    if (
        manifest.get("asked_for") != asked_for
        or manifest.get("surroundings") != surroundings()
        or not _hashes(programs).items() <= manifest["executables"].items()
        or not Inputs(Ninja(directory, *suite.ninja())).are_unchanged()
    ):
        return None
    return Build(programs, manifest["made_with"], manifest["profiles"], manifest["decisions"])


def _hashes(programs: list[Program]) -> dict[str, str]:
    return {program.name: remembered_hash(program.path) for program in programs}


def _manifest_path(directory: Path) -> Path:
    return directory / build_dirs.MARKER / "manifest.json"


def _check_instrumented(build: Build) -> None:
    for program in build.programs:
        if not program.takes_runtime or not program.instrumented:
            raise OptbenchError(
                f"The exact engine cannot count {program.name}: it is linked with -static, or "
                "stripped, or none of it is C or C++. Change that in the project's options."
            )
