"""Cases that are plain commands: the steps before, the run that counts, and the checks after."""

import collections
import dataclasses
import fcntl
import itertools
import operator
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from compiler_opt import _core
from compiler_opt.cache.trace import Trace
from compiler_opt.harnesses.base import UNCOUNTED, Limits, Request
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
    decode_line,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.results.call_graph import joined
from compiler_opt.results.model import Failure
from compiler_opt.support.files import decode_output

_TAIL_BYTES = 600
_KEPT_BYTES = 1 << 20  # A failed step's output is cut here, as it may have no end.


@dataclasses.dataclass(frozen=True)
class CommandStep:
    """One command. With no `directory` it may run anywhere, and relative paths start there."""

    argv: tuple[str, ...]
    directory: Path | None = None
    environment: tuple[tuple[str, str], ...] = ()
    stdin: Path | None = None
    stdout: Path | None = None
    stderr: Path | None = None


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    run: tuple[CommandStep, ...]  # Only these count, and their counts are added up.
    prepare: tuple[CommandStep, ...] = ()
    verify: tuple[CommandStep, ...] = ()
    # None accepts any, and then "exit N" is appended to the step's stdout for `verify` to judge.
    exit_status: int | None = 0
    expected_output: Path | None = None  # The last step that counts must print this.


@dataclasses.dataclass(frozen=True)
class ScriptedProgram(Program):
    harness: str | None = "command"
    cases: tuple[Case, ...] = ()


def cases_of(program: Program) -> Sequence[Case]:
    if isinstance(program, ScriptedProgram):
        return program.cases
    argv = (str(program.path), *program.arguments)
    step = CommandStep(argv, None, (), program.stdin, program.stdout, program.stderr)
    return [Case(program.path.name, (step,), exit_status=program.exit_status)]


def run_case(
    case: Case, request: Request, scope: _core.Scope = _core.Scope.PROCESS, mark: str = ""
) -> Outcome:
    """`mark` names the region of optbench.h that counts. With none, the reading lists them."""
    path = request.program.path
    request = dataclasses.replace(request, unhashed=request.program.build_stamps)
    if not isinstance(request.program, ScriptedProgram):
        return run_job(request.job(), scope, mark)
    # Workers on a cluster would otherwise overwrite each other's output.
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return _run_steps(case, request, scope, mark)


def run_job(job: _core.Job, scope: _core.Scope = _core.Scope.PROCESS, mark: str = "") -> Outcome:
    with tempfile.NamedTemporaryFile(prefix="optbench-") as log:
        _core.run_command(job, scope, mark, Path(log.name))
        return decode_line(log.readline())[1]


def _run_steps(case: Case, request: Request, scope: _core.Scope, mark: str) -> Outcome:
    folder, limits = request.program.directory, request.limits
    if complaint := first_complaint(case.prepare, folder, limits):
        return Failure(status="failed", message=f"preparing it failed: {complaint}")
    readings = []
    for step in case.run:
        outcome = run_step(step, request, case.exit_status, scope, mark)
        if isinstance(outcome, Failure):
            return outcome
        readings.append(outcome)
    output, complaint = case.run[-1].stdout, None
    if case.expected_output and output:
        if trace := Trace.current():
            trace.add_input(case.expected_output)
        complaint = first_difference(output, case.expected_output)
    if complaint := complaint or first_complaint(case.verify, folder, limits):
        return Failure(status="wrong_output", message=complaint)
    return readings[0] if len(readings) == 1 else _total(readings)


def _total(readings: Sequence[Reading]) -> Reading:
    total = msgspec.structs.replace(readings[0], printed=None)
    total.counts = {key: sum(each.counts[key] for each in readings) for key in total.counts}
    if "peak_memory" in total.counts:
        total.counts["peak_memory"] = max(each.counts["peak_memory"] for each in readings)
    in_reps = {key: sum(each.in_reps.get(key, 0) for each in readings) for key in total.counts}
    total.in_reps = {key: value for key, value in in_reps.items() if value}
    total.times = {key: sum(each.times[key] for each in readings) for key in total.times}
    if total.graph:
        total.graph = joined([each.graph for each in readings if each.graph])
    if total.profile is not None:
        modules: dict[str, collections.Counter[int]] = collections.defaultdict(collections.Counter)
        for reading in readings:
            for module, pairs in (reading.profile or {}).items():
                modules[module].update(dict(zip(pairs[::2], pairs[1::2], strict=True)))
        total.profile = {
            module: [number for pair in sorted(blocks.items()) for number in pair]
            for module, blocks in modules.items()
        }
    return total


def run_step(
    step: CommandStep,
    request: Request,
    exit_status: int | None,
    scope: _core.Scope = _core.Scope.PROCESS,
    mark: str = "",
) -> Outcome:
    """Runs the step in place of the request's program."""
    directory = step.directory or request.program.directory
    environment = {**request.program.environment, **dict(step.environment)}
    name = step.argv[0]
    search_path = os.pathsep.join(os.get_exec_path({**os.environ, **environment}))
    path = shutil.which(directory / name if "/" in name else name, path=search_path)
    if (trace := Trace.current()) and "/" not in name:  # An earlier folder may come to have it.
        for folder in search_path.split(os.pathsep):
            trace.add_input(Path(folder, name).absolute())
    stdin, stdout, stderr = (
        file and directory / file for file in (step.stdin, step.stdout, step.stderr)
    )
    if path is None:
        return Failure(status="failed", message=f"{name} is not found or not executable")
    if not directory.is_dir():
        return Failure(status="failed", message=f"there is no folder {directory} to run in")
    if stdin and not stdin.exists():
        return Failure(status="failed", message=f"there is no input file {stdin}")
    for file in filter(None, (stdout, stderr)):
        file.parent.mkdir(parents=True, exist_ok=True)

    program = Program(
        request.program.name,
        Path(path).absolute(),
        directory,
        step.argv[1:],
        environment,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        exit_status=exit_status,
    )
    outcome = run_job(dataclasses.replace(request, program=program).job(), scope, mark)
    if isinstance(outcome, Failure):
        if not outcome.output and (written := stderr or stdout):
            outcome = msgspec.structs.replace(outcome, output=_tail(written))
        for file in filter(None, (stdout, stderr)):
            if file.stat().st_size > _KEPT_BYTES:
                os.truncate(file, _KEPT_BYTES)
    elif exit_status is None and stdout:
        with stdout.open("a") as output:
            output.write(f"exit {outcome.exit_status}\n")
    return outcome


def first_complaint(steps: Sequence[CommandStep], folder: Path, limits: Limits) -> str | None:
    """Runs steps that do not count, by default in `folder`, until one fails."""
    for step in steps:
        tool = Program(Path(step.argv[0]).name, Path(step.argv[0]), folder)
        request = Request(tool, (), (), UNCOUNTED, limits)
        outcome = run_step(step, request, 0)
        if isinstance(outcome, Failure):
            said = (outcome.output or "").strip()[-300:] or outcome.message
            return f"{' '.join([tool.name, *step.argv[1:]])}: {said}"
    return None


def first_difference(output: Path, expected: Path) -> str | None:
    with output.open("rb") as ours, expected.open("rb") as theirs:
        for number, (got, wanted) in enumerate(itertools.zip_longest(ours, theirs), 1):
            if got != wanted:
                return f"line {number} of {output} {_contrast(got, wanted)} in {expected}"
    return None


def _contrast(got: bytes | None, wanted: bytes | None) -> str:
    if got is None or wanted is None:
        return "is missing, but not" if got is None else "is past the last one"
    if got.rstrip(b"\r\n") == wanted.rstrip(b"\r\n"):
        return "has another line ending (LF, CRLF or none) than"
    if got == wanted.removeprefix(b"\xef\xbb\xbf"):
        return "lacks the byte order mark"
    same = sum(itertools.takewhile(bool, map(operator.eq, got, wanted)))
    start = max(0, same - 40)
    ours, theirs = (decode_output(line[start : start + 80]) for line in (got, wanted))
    return f"has {ours!r}, against {theirs!r}"


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return decode_output(file.read(_TAIL_BYTES))
