"""Finds the files that a command leaves behind, which are as much its answer as what it prints."""

import dataclasses
import hashlib
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.cache.trace import Trace, stamp
from compiler_opt.harnesses.base import UNCOUNTED, Limits, Request
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.command_steps import Case, ScriptedProgram, first_complaint, run_case
from compiler_opt.harnesses.outcome import Outcome
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.fixed_clock import (
    at_fixed_clock,
    stopped_early,
    takes_fixed_clock,
    with_cpu_seconds,
)
from compiler_opt.measuring.schedule.chance import NEW_SECOND
from compiler_opt.measuring.store.loaded_code import named_files
from compiler_opt.results.model import Failure, WrittenFile
from compiler_opt.support.files import decode_output, file_hash

_RUNS = 3
_MOST_BYTES = 64 << 20  # Of a larger file, every byte counts.
# A variant's flags have these written, and not the program.
_PROFILE = re.compile(r"(\.profraw|\.gcda|/gmon\.out)$")


def note_written_files(sides: Sequence[Side], limits: Limits, compared: bool) -> None:
    """Runs each command that may write a file, and has no `verify`, several times more."""
    writers = []
    for side in sides:
        side.samples.facts.written = written = dict[str, list[WrittenFile]]()
        for command, names in _commands(side).items():
            if (writes := _writes(side, names)) is False:
                written.update({name: [] for name in names})
            elif writes or compared:
                writers.append(_Writer(side, command, names))
    writers = [each for each in writers if each.start(limits)]
    if any(each.usual[0] for each in writers):
        time.sleep(NEW_SECOND)  # So that a file with the time of day in it differs.
    writers = [each for each in writers if each.finish(limits)]
    for writer in writers:
        written = writer.side.samples.facts.written or {}
        writer.side.samples.facts.written = written | dict.fromkeys(writer.names, writer.files())


def _commands(side: Side) -> dict[Case, list[str]]:
    """Each with the names of its cases."""
    commands: dict[Case, list[str]] = {}
    if isinstance(side.harness, Command) and not _program(side).verify:
        for name in side.passed():
            command = side.harness.command_of(_program(side), side.cases[side.index_of[name]])
            if command and not command.verify:
                commands.setdefault(command, []).append(name)
    return commands


def _writes(side: Side, names: Sequence[str]) -> bool | None:
    """Whether the executable wrote a file while it was measured. None if no trace has shown."""
    for trace in filter(None, (side.trial_trace, side.trace)):
        seen = (
            all((program.path, side.index_of[name]) in trace.seen_alone for name in names)
            for program in side.programs.values()
        )
        if trace.started and trace.complete and any(seen):
            return bool(set(map(os.path.realpath, trace.written)) - _checked(_program(side)))
    return None


def _checked(program: Program) -> set[str]:
    """The files that take output for `expected_output` or `verify`."""
    cases = program.cases if isinstance(program, ScriptedProgram) else ()
    outputs = (each.run[-1].stdout for each in cases if each.expected_output or each.verify)
    return {os.path.realpath(each) for each in outputs if each}


def _program(side: Side) -> Program:
    return next(iter(side.programs.values()))


@dataclasses.dataclass
class _Writer:
    side: Side
    command: Case
    names: list[str]
    # The digests of each run's files, with the usual clock and with the fixed one.
    usual: list[dict[Path, str]] = dataclasses.field(default_factory=list)
    fixed: list[dict[Path, str]] = dataclasses.field(default_factory=list)
    seconds: float = 0

    def start(self, limits: Limits) -> bool:
        """False if it failed, as for the other steps."""
        passed, usual = with_cpu_seconds(lambda: self._run(limits))
        if passed and self.usual[0] and takes_fixed_clock(_program(self.side)):
            _, fixed = with_cpu_seconds(lambda: self._run_at_fixed_clock(limits))
            if stopped_early(fixed, usual):
                self.fixed = []
        return passed

    def finish(self, limits: Limits) -> bool:
        if not self.usual[0]:
            return True
        while self.fixed and self.fixed[0] != self.usual[0] and len(self.fixed) < _RUNS:
            self._run_at_fixed_clock(limits)
        # A usual run comes last, so that the files which stay have true times in them.
        return all(self._run(limits) for _ in range(_RUNS - 1 - bool(self.fixed)))

    def files(self) -> list[WrittenFile]:
        """Leaves out a file that has a new name each time."""
        folder = _folder(self.command, _program(self.side)).resolve()
        files = []
        for path in sorted(self.usual[0]):
            usual, fixed = ({each.get(path) for each in own} for own in (self.usual, self.fixed))
            name = bytes(path.relative_to(folder if path.is_relative_to(folder) else path.parent))
            if None in usual | fixed:
                continue
            if len(fixed) > 1 or (fixed and fixed < usual):  # It is not the clock that varies.
                usual = fixed = set()
            digests = (next(iter(own)) if len(own) == 1 else None for own in (usual, fixed))
            files.append(WrittenFile(decode_output(name), *digests))
        return files

    def _run(self, limits: Limits) -> bool:
        started = time.monotonic()
        files = _files_of_a_run(self.command, self._request(limits))
        self.seconds = time.monotonic() - started
        if isinstance(files, Failure):
            for name in self.names:
                self.side.samples.add_failure(name, files)
            return False
        self.usual.append(files)
        return True

    def _run_at_fixed_clock(self, limits: Limits) -> None:
        with at_fixed_clock(self._request(limits), self.seconds) as request:
            files = _files_of_a_run(self.command, request)
        self.fixed = [] if isinstance(files, Failure) else [*self.fixed, files]

    def _request(self, limits: Limits) -> Request:
        return Request(_program(self.side), (), (), UNCOUNTED, limits)


def _files_of_a_run(command: Case, request: Request) -> dict[Path, str] | Failure:
    program, limits = request.program, request.limits

    def nearby() -> dict[str, str]:
        paths = (*_folder(command, program).rglob("*"), *named_files(program))
        return {str(path): stamp(path) for path in paths}

    def run() -> Outcome:
        return run_case(dataclasses.replace(command, prepare=()), request)

    # What prepares the command is no part of its answer.
    complaint, trace = first_complaint(command.prepare, program.directory, limits), Trace()
    with trace.recording():
        outcome = run()
    changed = trace.changed
    if not trace.started or not trace.complete:  # Then it is run again, and we look around.
        complaint, before = first_complaint(command.prepare, program.directory, limits), nearby()
        outcome = run()
        changed |= {path for path, now in nearby().items() if now != before.get(path)}
    if complaint:
        return Failure(status="failed", message=f"preparing it failed: {complaint}")
    if isinstance(outcome, Failure):
        return outcome
    real = set(map(os.path.realpath, changed)) - _checked(program)
    files = (Path(each) for each in real if os.access(each, os.R_OK) and not _PROFILE.search(each))
    return {path: _answer(path, program) for path in files if path.is_file()}


def _folder(command: Case, program: Program) -> Path:
    return command.run[0].directory or program.directory


def _answer(path: Path, program: Program) -> str:
    """A digest that leaves out what differs from build to build."""
    if path.stat().st_size > _MOST_BYTES:
        return file_hash(path)[:16]
    content = path.read_bytes()
    folders = {each for own in (program.root, program.directory) for each in (own, own.resolve())}
    for own in sorted([*map(bytes, folders), *program.build_stamps], key=len, reverse=True):
        content = content.replace(own, b"")
    return hashlib.sha256(content).hexdigest()[:16]
