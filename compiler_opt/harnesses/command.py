"""Any program: one case, counted from its start to its end."""

from compiler_opt import _core
from compiler_opt.harnesses.base import Harness, Limits, Request
from compiler_opt.harnesses.program import Program


class Command(Harness):
    name = "command"

    def recognises(self, program: Program) -> bool:
        return True

    def region(self, program: Program) -> str:
        return "process"

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        return [program.path.name]

    def run(self, request: Request) -> None:
        _core.run_command(request.job(), request.samples, request.on_case)
