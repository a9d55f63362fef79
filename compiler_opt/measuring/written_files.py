"""Finds the files that a command leaves behind, which are as much its answer as what it prints."""

import dataclasses
import hashlib
import itertools
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.cache.trace import Trace, stamp
from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import UNCOUNTED, Limits, Request
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.command_steps import Case, ScriptedProgram, first_complaint, run_case
from compiler_opt.harnesses.outcome import Outcome
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.output_checks import common_answer, may_print_times
from compiler_opt.measuring.schedule.chance import NEW_SECOND
from compiler_opt.measuring.store.loaded_code import named_files
from compiler_opt.results.model import WITHOUT_TIMES, Failure, WrittenFile
from compiler_opt.support.files import decode_output, file_hash

_RUNS = 3
_MOST_BYTES = 64 << 20  # Of a larger file, every byte counts.
# A variant's flags have these written, and not the program.
_PROFILE = re.compile(r"(\.profraw|\.gcda|/gmon\.out)$")


def note_written_files(
    sides: Sequence[Side], passes: Sequence[Pass], limits: Limits, compared: bool
) -> None:
    """Runs each command that may write a file, and has no `verify`, several times more."""
    writers = []
    for side in sides:
        side.samples.facts.written = written = dict[str, list[WrittenFile]]()
        for command, names in _commands(side).items():
            if (writes := _writes(side, names)) is False:
                written.update({name: [] for name in names})
            elif writes or compared:
                writers.append(_Writer(side, command, names, may_print_times(side, names, passes)))
    for number in range(_RUNS):
        if number == 1 and any(each.runs[0] for each in writers):
            time.sleep(NEW_SECOND)  # So that a file with the time of day in it differs.
        writers = [each for each in writers if each.run(limits)]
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
    has_times: bool
    runs: list[dict[Path, str]] = dataclasses.field(default_factory=list)  # Each file's digest.

    def run(self, limits: Limits) -> bool:
        """False if it failed."""
        if self.runs and not self.runs[0]:
            return True
        program = _program(self.side)
        if isinstance(paths := _files_of_a_run(self.command, program, limits), Failure):
            for name in self.names:
                self.side.samples.add_failure(name, paths)
            return False
        self.runs.append({path: _answer(path, program, self.has_times) for path in paths})
        return True

    def files(self) -> list[WrittenFile]:
        folder = _folder(self.command, _program(self.side)).resolve()
        lasting = [path for path in sorted(self.runs[0]) if all(path in own for own in self.runs)]
        files = []
        for path in lasting:
            name = bytes(path.relative_to(folder if path.is_relative_to(folder) else path.parent))
            digest = common_answer([each[path] for each in self.runs])
            files.append(WrittenFile(decode_output(name), digest))
        # Only their contents can match the files that have a new name each time.
        others = (sorted(own[path] for path in own.keys() - lasting) for own in self.runs)
        for number, digests in enumerate(itertools.zip_longest(*others, fillvalue=""), 1):
            files.append(WrittenFile(f"file {number} of changing name", common_answer(digests)))
        return files


def _files_of_a_run(command: Case, program: Program, limits: Limits) -> set[Path] | Failure:
    def nearby() -> dict[str, str]:
        paths = (*_folder(command, program).rglob("*"), *named_files(program))
        return {str(path): stamp(path) for path in paths}

    def run() -> Outcome:
        request = Request(program, (), (), UNCOUNTED, limits)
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
    return set(filter(Path.is_file, files))


def _folder(command: Case, program: Program) -> Path:
    return command.run[0].directory or program.directory


def _answer(path: Path, program: Program, has_times: bool) -> str:
    """A digest that leaves out what differs from build to build, and times in a text."""
    if path.stat().st_size > _MOST_BYTES:
        return file_hash(path)[:16]
    content = path.read_bytes()
    folders = {each for own in (program.root, program.directory) for each in (own, own.resolve())}
    for own in sorted([*map(bytes, folders), *program.build_stamps], key=len, reverse=True):
        content = content.replace(own, b"")
    if has_times and (digest := _core.digest_without_times(content)):
        return WITHOUT_TIMES + digest
    return hashlib.sha256(content).hexdigest()[:16]
