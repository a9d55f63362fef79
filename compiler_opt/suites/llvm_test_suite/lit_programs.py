"""Turns an executable of llvm-test-suite into a Program that runs as lit would run it."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.base import Limits
from compiler_opt.harnesses.command_steps import CommandStep, ScriptedProgram, first_complaint
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.llvm_test_suite.lit_script import read_script
from compiler_opt.support.files import read_text

_TRADITIONAL = re.compile(r"^config\.traditional_output\s*=\s*(\w+)", re.MULTILINE)


def script_of(executable: Path) -> Path:
    return executable.with_name(f"{executable.name}.test")


def microbenchmark(name: str, build: Path) -> Program:
    path = build / name
    if not script_of(path).exists():
        return Program(name, path, path.parent)
    script = read_script(script_of(path), build)
    run = script.run[0]
    if script.prepare or len(script.run) > 1 or run.stdin or run.stdout or run.stderr:
        raise UsageError(
            f"{script_of(path)} needs more than one plain RUN line. Leave that test out."
        )
    checks = _with_short_paths(script.verify, path.parent)
    return Program(
        name,
        path,
        run.directory or path.parent,
        run.argv[1:],
        dict(run.environment),
        functools.partial(first_complaint, checks, path.parent, Limits()) if checks else None,
    )


def whole_program(name: str, build: Path, source: Path) -> Program:
    path = build / name
    test_file = script_of(path)
    if not path.exists():  # The caller reports that.
        return Program(name, path, path.parent)
    script = read_script(test_file, build)
    outputs = path.parent / "Output"
    outputs.mkdir(exist_ok=True)
    runs = script.run
    if traditional := _has_traditional_output(name, source):
        if any(step.stdout or step.stderr for step in runs):
            raise UsageError(
                f"{test_file} redirects the output of a RUN line, which lit refuses where "
                "lit.local.cfg sets traditional_output. Remove the one or the other."
            )
        suffixes = [f"-{number}" for number in range(len(runs))] if len(runs) > 1 else [""]
        files = [outputs / f"{test_file.name}{suffix}.out" for suffix in suffixes]
        runs = tuple(
            dataclasses.replace(step, stdout=file, stderr=file)
            for step, file in zip(runs, files, strict=True)
        )
    # With nothing to judge the "exit N" line, lit would pass a program that failed.
    exit_status = None if traditional and script.verify else 0
    checks = _with_short_paths(script.verify, path.parent)
    case = dataclasses.replace(script, run=runs, verify=checks, exit_status=exit_status)
    return ScriptedProgram(name, path, path.parent, cases=(case,))


def _has_traditional_output(name: str, source: Path) -> bool:
    """Whether stdout, stderr and "exit N" go to %o. The nearest lit.local.cfg decides."""
    for folder in PurePosixPath(name).parents:
        config = source / folder / "lit.local.cfg"
        text = read_text(config, "lit config", limit_mb=1) if config.is_file() else ""
        if setting := _TRADITIONAL.search(text):
            return setting[1] == "True"
    return True


def _with_short_paths(steps: Sequence[CommandStep], folder: Path) -> tuple[CommandStep, ...]:
    """The suite's HashProgramOutput.sh cannot take a path with a space."""

    def shortened(step: CommandStep) -> CommandStep:
        arguments = (word.removeprefix(f"{step.directory or folder}/") for word in step.argv[1:])
        return dataclasses.replace(step, argv=(step.argv[0], *arguments))

    return tuple(map(shortened, steps))
