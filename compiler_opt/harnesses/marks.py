"""The regions that a program marks with optbench.h. Each has its own run, so they may nest."""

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
        commands = _commands(program)
        return commands[max(filter(case.startswith, commands), key=len)]

    def outcome(self, request: Request, index: int) -> Outcome:
        case, commands = request.cases[index], _commands(request.program)
        prefix = max(filter(case.startswith, commands), key=len)
        return run_case(commands[prefix], request, _core.Scope.MARKS, case.removeprefix(prefix))


def _commands(program: Program) -> dict[str, Case]:
    """The program's commands, by the prefix that the names of their regions get."""
    cases = cases_of(program)
    return {f"{case.name}/" * (len(cases) > 1): case for case in cases}
