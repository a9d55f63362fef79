"""What an executable costs before it runs: its size, and the time to compile it."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.program import Program


class BuildCosts(Engine):
    name = "build"
    instrumented = False
    own_counters = ("code_size", "compile_time")
    needs_region = False
    true_under_qemu = True

    def why_not(self, counter: str) -> str | None:
        return None if counter in self.own_counters else "it has no such counter"

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        return [self._pass(counter) for counter in counters]

    def _pass(self, counter: Counter) -> Pass:
        size = counter.source == "code_size"
        traits = {"unit": "bytes" if size else "s"}
        return Pass(
            self.name,
            [Counter(counter.name, counter.source, traits=traits)],
            default_repetitions=1 if size else 3,
            deterministic=size,
            of_executable=_code_size if size else _compile_time,
        )


def own_modules(program: Program) -> list[Path]:
    """The executable, and those of its shared libraries that lie in its build."""
    root = program.root.resolve()
    executable, *libraries = (module.resolve() for module in program.modules)
    return [executable, *dict.fromkeys(each for each in libraries if each.is_relative_to(root))]


def _code_size(program: Program) -> dict[str, float]:
    if not program.facts[0].elf:
        raise UsageError(f"Cannot count 'code_size': {program.name} is not an ELF file.")
    return {"code_size": sum(_core.inspect_module(each).code_size for each in own_modules(program))}


def _compile_time(program: Program) -> dict[str, float]:
    if program.recompile is None:
        raise UsageError(
            f"Cannot count 'compile_time': this run did not build {program.name} with Ninja. "
            "Use `optbench run`, with a suite that it builds."
        )
    return {"compile_time": program.recompile()}
