"""The compile that made a function, and the parts of it that are repeated outside the build."""

import dataclasses
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from compiler_opt.advisors.models import Model
from compiler_opt.building.commands.record import RecordedCommand
from compiler_opt.building.commands.repeating import in_response_file, jobs_of, run
from compiler_opt.explaining.counts import Counts
from compiler_opt.results.profiles_format import Function
from compiler_opt.support.files import StrPath
from compiler_opt.toolchain.arguments import Role
from compiler_opt.toolchain.installed import Toolchain


@dataclasses.dataclass(frozen=True)
class LinkTimeOptimiser:
    """What comes before a back end under LTO."""

    link: RecordedCommand
    compile: "FunctionCompile | None"  # From the source to the link's input.
    module: str | None  # Part of the linker's name for that input.

    def to_ir(self, output: Path, *flags: str) -> str:
        """Optimises as the link did. Gives what it printed, and leaves remarks in OUTPUT.yaml*."""
        options = [*flags, "--plugin-opt=emit-llvm", "--thinlto-jobs=1"]
        options += ["--opt-remarks-filename", str(output.with_suffix(".yaml"))]
        options += [f"--thinlto-single-module={self.module}"] if self.module else []
        link = self.link.plus(*(word for each in options for word in ("-Xlinker", each)))
        words = link.without(Role.SIDE_OUTPUT).writing(output).words
        return run(link, [link.compiler, in_response_file(words, output)])


@dataclasses.dataclass(frozen=True)
class FunctionCompile:
    symbol: str  # Of the function.
    clang: Toolchain
    command: RecordedCommand  # Without its side outputs, and what switches its models on.
    models: Sequence[Model]  # That are served to it.
    lto: LinkTimeOptimiser | None = None  # Then `command` only generates code.

    @classmethod
    def of(
        cls, symbol: str, clang: Toolchain, command: RecordedCommand, models: Sequence[Model]
    ) -> "FunctionCompile":
        switches = {each for model in models for each in model.kind.served_options(clang.major)}
        command = command.where(
            lambda each: each.role is not Role.LLVM or switches.isdisjoint(each.values)
        )
        # The code generator splits f.cold off f.
        return cls(symbol.removesuffix(".cold"), clang, command.without(Role.SIDE_OUTPUT), models)

    def to_ir(self, output: Path, *flags: str) -> str:
        """Writes the bitcode as the code generator got it. Gives what clang printed."""
        words = self.command.plus(*flags, "-w", "-emit-llvm").writing(output).words
        return self.run([*serving(self.models, optimiser=True), self.command.compiler, *words])

    def extract(self, module: Path, output: Path, *flags: str) -> None:
        tool = self.clang.tool("llvm-extract")
        # In IR, a byte 1 before a name keeps it from being mangled.
        self.run([tool, f"--rfunc=^\1?{re.escape(self.symbol)}$", *flags, module, "-o", output])

    def to_assembly(self, ir: Path, output: Path, *flags: str) -> str:
        """Runs code generation alone. Gives what clang printed."""
        words = self.command.from_ir(ir).plus(*flags, "-w", "-S").writing(output).words
        return self.run([*serving(self.models, optimiser=False), self.command.compiler, *words])

    def options(self) -> list[str]:
        """What the driver makes of the command: the words of `clang -cc1`."""
        return next(job for job in jobs_of(self.command) if "-cc1" in job)

    def run(self, argv: Sequence[StrPath]) -> str:
        return run(self.command, argv)


# An OptbenchError says why a compile cannot be repeated.
FindCompile = Callable[[Counts, Function], FunctionCompile]


def serving(models: Sequence[Model], *, optimiser: bool) -> list[str]:
    """The words before a tool that serve it the optimiser's models, or the code generator's."""
    own = [model for model in models if model.kind.before_code_generation == optimiser]
    if not own:
        return []
    installed = Path(sys.executable).with_name("optbench")
    return [
        str(installed) if installed.exists() else "optbench",
        "with",
        *(f"--{model.kind.key}={model.name}" for model in own),
        *(f"--parameter={name}={json.dumps(value)}" for name, value in own[0].parameters.items()),
        "--",
    ]
