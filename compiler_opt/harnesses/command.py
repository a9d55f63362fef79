"""Any program, counted from its start to its end: one case, or those of a ScriptedProgram."""

from typing import Literal

from compiler_opt.harnesses.base import Harness, Limits, Request
from compiler_opt.harnesses.command_steps import Case, cases_of, run_case
from compiler_opt.harnesses.outcome import Outcome
from compiler_opt.harnesses.program import Program


class Command(Harness):
    name = "command"
    has_cases = False
    traceable = True

    def recognises(self, program: Program) -> bool:
        return True

    def region(self, program: Program) -> str:
        return "process"

    def can_split(self, program: Program, limits: Limits, at_once: bool) -> bool:
        return not at_once  # Its cases may write to the same files.

    def interleaves(self, program: Program, case: str) -> Literal["whole"] | None:
        return "whole"

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        return [case.name for case in cases_of(program)]

    def run(self, request: Request) -> None:
        for index in request.chosen:
            request.report(index, self.outcome(request, index))

    def command_of(self, program: Program, case: str) -> Case | None:
        """The command whose output is the case's answer. A test has none, as it checks itself."""
        return next(each for each in cases_of(program) if each.name == case)

    def outcome(self, request: Request, index: int) -> Outcome:
        return run_case(cases_of(request.program)[index], request)
