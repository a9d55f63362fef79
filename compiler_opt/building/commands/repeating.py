"""Runs a recorded command again: through the launcher, or with the bare compiler."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.building.commands.record import RecordedCommand
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError
from compiler_opt.support import process
from compiler_opt.support.files import StrPath
from compiler_opt.toolchain.arguments import Role

RUN_AGAIN = "Run the experiment again."


def repeat(command: RecordedCommand, output: Path, environment: Mapping[str, str]) -> None:
    """Makes `output` as the build did, with any counters and served advisors."""
    launcher = process.native_file("optbench-launcher")
    settings = json.loads(command.settings.read_bytes()) if command.settings.exists() else {}
    if settings.get("launcher") != remembered_hash(launcher):
        raise OptbenchError(f"Another optbench made {command.output.name}. {RUN_AGAIN}")
    words = command.writing(output).words
    if command.kind == "link":  # -o stays in sight, for a compiler that is a script.
        words = [in_response_file(words[:-2], output), *words[-2:]]
    run(command, [launcher, "--repeat", command.settings, command.compiler, *words], environment)


def run(
    command: RecordedCommand, argv: Sequence[StrPath], environment: Mapping[str, str] | None = None
) -> str:
    """Runs a step of making the command's output again, in its directory. Gives what it printed."""
    done = process.capture(argv, cwd=command.directory, env=environment)
    if not done.ok:
        said = done.text.strip()[-1000:]
        raise OptbenchError(f"making {command.output.name} again failed ({done.failure}):\n{said}")
    return done.text


def jobs_of(command: RecordedCommand, beside: Path | None = None) -> list[list[str]]:
    """The commands that the driver would run. A long one needs a place for a response file."""
    words = command.plus("-###", role=Role.EARLY_STOP).words
    if beside:
        words = [in_response_file(words, beside)]
    return _core.jobs_in(run(command, [command.compiler, *words]))


def in_response_file(words: Sequence[str], beside: Path) -> str:
    """One word that stands for them all, as a link may be too long for a command line."""
    file = Path(f"{beside}.arguments")
    file.write_bytes(_core.response_file(list(map(os.fsencode, words))))
    return f"@{file}"
