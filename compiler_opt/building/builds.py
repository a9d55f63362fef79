"""Makes one build of a suite, and keeps a manifest of how it was made."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.building.compilers import Compiler
from compiler_opt.building.recompile import Recompile
from compiler_opt.errors import OptbenchError
from compiler_opt.model.build import Build
from compiler_opt.suites.base import BuildJob, Role, Suite
from compiler_opt.support import build_dirs
from compiler_opt.support.files import file_hash, write_atomically
from compiler_opt.toolchain.advisors.server import AdvisorServer
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, write_launcher

_DECISIONS_LOG = "decisions.log"


def make_build(
    suite: Suite,
    compiler: Compiler,
    role: Role,
    directory: Path,
    *,
    title: str,
    profiles: Mapping[str, Path],
    jobs: int | None,
) -> Build:
    build_dirs.claim(directory)
    ours = directory / build_dirs.MARKER
    _manifest_path(directory).unlink(missing_ok=True)
    advisor = compiler.advisor
    model = advisor.model if advisor.mode == "served" else None
    launcher = write_launcher(
        ours,
        compiler.clang,
        [*suite.host_flags(compiler.clang, compiler.flags), *advisor.flags],
        instrument=role == "instrumented",
        model_hash=model.sha256 if model else None,
    )
    _keep_decisions(ours)  # Of a build that was killed.
    with contextlib.ExitStack() as stack:
        environment = {}
        if model:
            server = AdvisorServer(model, ours / "channels")
            server.decisions = _LoggedDecisions(ours / _DECISIONS_LOG)
            stack.callback(_keep_decisions, ours)
            environment[ADVISOR_VARIABLE] = stack.enter_context(server).address
        flags = [*compiler.flags, *advisor.flags]
        suite.build(
            BuildJob(
                title, role, directory, compiler.clang, launcher, environment, profiles, jobs, flags
            )
        )

    programs = suite.programs(directory)
    if role == "plain" and (directory / "build.ninja").exists():
        recompile = functools.partial(Recompile, directory, *suite.ninja(), model, jobs)
        programs = [dataclasses.replace(each, recompile=recompile(each.path)) for each in programs]
    build = Build(
        programs,
        compiler.describe(),
        {name: file_hash(path) for name, path in profiles.items()},
        _count_decisions(ours) if model else None,
    )
    if role == "instrumented":
        _check_instrumented(build)
    manifest = {
        "made_with": build.made_with,
        "profiles": build.profiles,
        "decisions": build.decisions,
        "executables": {program.name: file_hash(program.path) for program in build.programs},
    }
    write_atomically(_manifest_path(directory), json.dumps(manifest, indent=1))
    return build


def has_manifest(directory: Path) -> bool:
    return _manifest_path(directory).exists()


def finished_build(suite: Suite, directory: Path) -> Build | None:
    """The build that make_build left there, unless it or its sources have changed since."""
    if not has_manifest(directory) or not suite.is_current(directory):
        return None
    manifest = json.loads(_manifest_path(directory).read_bytes())
    programs = suite.programs(directory)
    if any(manifest["executables"].get(each.name) != file_hash(each.path) for each in programs):
        return None
    return Build(programs, manifest["made_with"], manifest["profiles"], manifest["decisions"])


def _manifest_path(directory: Path) -> Path:
    return directory / build_dirs.MARKER / "manifest.json"


def _check_instrumented(build: Build) -> None:
    for program in build.programs:
        if not program.takes_runtime or not program.instrumented:
            raise OptbenchError(
                f"The exact engine cannot count {program.name}: it is linked with -static, or "
                "stripped, or none of it is C or C++. Change that in the project's options."
            )


def _decisions(folder: Path) -> dict[str, list[int]]:
    """Each output file's time stamp and decisions, while it is still the file they went into."""
    path = folder / "decisions.json"
    kept = json.loads(path.read_bytes()) if path.exists() else {}
    return {output: entry for output, entry in kept.items() if entry[0] == _stamp(output)}


def _stamp(output: str) -> int:
    return Path(output).stat().st_mtime_ns if Path(output).exists() else 0


class _LoggedDecisions(dict[str, int]):
    """On disk at once, because the objects outlast a kill and are not compiled again."""

    def __init__(self, log: Path) -> None:
        self._log = log

    def __setitem__(self, output: str, count: int) -> None:
        super().__setitem__(output, count)
        with self._log.open("a") as log:
            log.write(json.dumps([output, count]) + "\n")


def _keep_decisions(folder: Path) -> None:
    """By output file, so that the total also covers what an earlier run compiled."""
    log = folder / _DECISIONS_LOG
    if not log.exists():
        return
    made = dict(map(json.loads, log.read_text().split("\n")[:-1]))
    new = {out: [_stamp(out), count] for out, count in made.items() if _stamp(out)}
    write_atomically(folder / "decisions.json", json.dumps(_decisions(folder) | new))
    log.unlink()


def _count_decisions(folder: Path) -> int:
    return sum(count for _, count in _decisions(folder).values())
