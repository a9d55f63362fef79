"""The regions that a program marks with optbench.h.

Each has its own run, so they may nest. Those that are inside no other are timed in one run.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from compiler_opt import _core
from compiler_opt.harnesses.base import UNCOUNTED, CannotListError, Limits, Request
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.command_steps import Case, cases_of, run_case
from compiler_opt.harnesses.outcome import Outcome
from compiler_opt.harnesses.program import Program
from compiler_opt.results.model import Failure
from compiler_opt.support.process import Output


class Marks(Command):
    name = "optbench.h"
    has_cases = True

    def recognises(self, program: Program) -> bool:
        return program.contains(b"optbench.h marks regions")

    def region(self, program: Program) -> str:
        return "entry"

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        if not program.takes_runtime:
            raise CannotListError(Output("", "it is linked with -static; link it without"))
        names = []
        for prefix, command in _commands(program).items():
            request = Request(program, (), (), UNCOUNTED, limits)
            outcome = run_case(command, request, _core.Scope.MARKS)
            if isinstance(outcome, Failure):
                error = CannotListError(Output(outcome.output or "", outcome.message or ""))
                error.status = outcome.status or error.status
                raise error
            if not outcome.regions:
                raise CannotListError(Output("", f"'{command.name}' never calls optbench_begin()"))
            names += [prefix + region for region in sorted(outcome.regions)]
        return names

    def command_of(self, program: Program, case: str) -> Case:
        return _split(program, case)[0]

    def run(self, request: Request) -> None:
        shared = dict(_timed_in_one_run(request)) if request.counting.timed else {}
        for index in request.chosen:
            request.report(index, shared.get(index) or self.outcome(request, index))

    def outcome(self, request: Request, index: int) -> Outcome:
        command, region = _split(request.program, request.cases[index])
        return run_case(command, request, _core.Scope.MARKS, region)


def _timed_in_one_run(request: Request) -> Iterator[tuple[int, Outcome]]:
    by_command: dict[Case, dict[str, int]] = {}
    for index in request.chosen:
        command, region = _split(request.program, request.cases[index])
        by_command.setdefault(command, {})[region] = index
    for command, indices in by_command.items():
        if len(indices) == 1 or len(command.run) > 1:
            continue
        run = run_case(command, request, _core.Scope.MARKS, "\0" + "\0".join(indices))
        for region, index in indices.items():
            if isinstance(run, Failure):
                yield index, run
            elif own := run.timed_regions.get(region):
                own = replace(own, printed=run.printed, exit_status=run.exit_status)
                yield index, replace(own, printed_without_times=run.printed_without_times)


def _split(program: Program, case: str) -> tuple[Case, str]:
    """The case's command and region."""
    commands = _commands(program)
    prefix = max(filter(case.startswith, commands), key=len)
    return commands[prefix], case.removeprefix(prefix)


def _commands(program: Program) -> dict[str, Case]:
    """The program's commands, by the prefix that the names of their regions get."""
    cases = cases_of(program)
    return {f"{case.name}/" * (len(cases) > 1): case for case in cases}
