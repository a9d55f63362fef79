from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.program import Program


class Kernel(Command):
    name = "kernel"

    def recognises(self, program: Program) -> bool:
        return False
