"""What a harness is: the way an executable lists and runs its cases."""

import abc
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt import _core
from compiler_opt.engines.barred import barred_for
from compiler_opt.engines.base import Pass
from compiler_opt.engines.valgrind import find_valgrind
from compiler_opt.errors import UsageError
from compiler_opt.model.program import Program
from compiler_opt.support import process
from compiler_opt.support.emulation import emulated_runtime


@dataclasses.dataclass(frozen=True)
class Limits:
    iterations: int = 100
    min_time: float = 0.05
    timeout: float = 600
    num_threads: int = 1
    isolation: str = "auto"


@dataclasses.dataclass(frozen=True)
class Request:
    """One pass over some of a program's cases."""

    program: Program
    cases: Sequence[str]
    chosen: Sequence[int]  # Indices into `cases`.
    counting: Pass
    limits: Limits
    samples: Path  # Gets a line of JSON a case, with its index as "case".
    on_case: Callable[[], None]
    profile: bool = False  # Whether each line is to say where the counts arose, as "profile".

    def job(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> _core.Job:
        """`arguments` follow the program's own, and `environment` replaces its own."""
        program, counting = self.program, self.counting
        if why := barred_for(program).get(counting.engine):
            raise UsageError(f"The {counting.engine} engine cannot be used: {why}.")
        streams = (program.stdin, program.stdout, program.stderr)
        return _core.Job(
            guard=process.native_file("optbench-guard"),
            runtime=emulated_runtime()
            if program.emulator
            else process.native_file("optbench-runtime.so"),
            emulator=list(map(os.fsencode, program.emulator)),
            valgrind=find_valgrind() if counting.engine == "valgrind" else "",
            argv=[
                os.fsencode(word) for word in (str(program.path), *program.arguments, *arguments)
            ],
            environment=process.environment(environment or program.environment),
            directory=program.directory,
            streams=[os.fsencode(path or "") for path in streams],
            exit_status=program.exit_status,
            # Counts must not depend on the layout, whereas times should be drawn from many.
            fixed_addresses=not counting.timed,
            count_blocks=counting.instrumented,
            profile=self.profile,
            event_names=list(counting.events),
            events=list(counting.events.values()),
            cpus=counting.cpus,
            timeout=self.limits.timeout,
        )


class Harness(abc.ABC):
    name: str

    @abc.abstractmethod
    def recognises(self, program: Program) -> bool: ...

    @abc.abstractmethod
    def region(self, program: Program) -> str:
        """The part of a case that counts: loop, test or process."""

    def why_not_countable(self, program: Program) -> str | None:
        """Why no engine can find the region in this program. Time may still be measured."""
        return None

    def describe(self, program: Program) -> dict[str, Any]:
        """More for the program's entry in the result's context."""
        return {}

    @abc.abstractmethod
    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        """Raises CannotListError."""

    @abc.abstractmethod
    def run(self, request: Request) -> None: ...


class CannotListError(Exception):
    def __init__(self, output: process.Output) -> None:
        super().__init__(f"listing its cases failed: {output.failure}")
        crashed = output.failure.startswith("SIG")
        self.status = (
            "timeout" if output.failure == "timeout" else "crashed" if crashed else "failed"
        )
        self.output = output.text[-600:].rstrip()


def run_for_listing(
    program: Program, flags: Sequence[str], limits: Limits, *, may_fail: bool = False
) -> str:
    """The program's stdout alone. Its stderr could land in the middle of a name."""

    def attempt(drop_stderr: bool) -> process.Output:
        return process.capture(
            [*program.emulator, program.path, *program.arguments, *flags],
            cwd=program.directory,
            env=program.environment,
            timeout=limits.timeout,
            drop_stderr=drop_stderr,
        )

    output = attempt(drop_stderr=True)
    if output.ok or may_fail:
        return output.text
    if output.failure != "timeout":
        output = process.Output(attempt(drop_stderr=False).text, output.failure)
    raise CannotListError(output)
