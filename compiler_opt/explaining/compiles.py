"""The compile that made a function, and the parts of it that are repeated outside the build."""

import dataclasses
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from compiler_opt.advisors.models import Model
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.counts import Counts
from compiler_opt.results.profiles_format import Function
from compiler_opt.support import process
from compiler_opt.support.files import StrPath
from compiler_opt.toolchain.installed import Toolchain

# These write into the build, or choose what is written.
_OUTPUTS_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics")
_OUTPUTS = re.compile(
    r"-c|-MM?D|-MP|-M[FTQJ].+|-Wp,-MM?D,.*|-save-temps.*|-ftime-trace.*|-gsplit-dwarf.*"
    r"|-fstack-usage|-fsave-optimization-record.*|-foptimization-record-.*|-Rpass.*"
)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_SOURCES = (".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".i", ".ii", ".ll", ".bc")


@dataclasses.dataclass(frozen=True)
class Compile:
    symbol: str  # The function to be compiled again.
    clang: Toolchain
    directory: Path
    command: list[str]  # It lacks its source, its outputs, and what switches its models on.
    source: str
    models: Sequence[Model]  # The models that are served to the compile.

    @classmethod
    def of(
        cls,
        symbol: str,
        clang: Toolchain,
        directory: Path,
        words: list[str],
        models: Sequence[Model],
    ) -> "Compile":
        switches = {each for model in models for each in model.kind.served_options(clang.major)}
        command, sources = list[str](), list[str]()
        for last, word in _without_outputs(words):
            is_value = last.startswith(("-X", "-include")) or last == "-mllvm"
            if not is_value and not word.startswith("-") and word.lower().endswith(_SOURCES):
                sources.append(word)
            elif last == "-mllvm" and word in switches:
                command.pop()
            else:
                command.append(word)
        if len(sources) != 1:
            raise OptbenchError(f"The command that made {symbol} has not one C or C++ source.")
        # The code generator splits f.cold off f.
        return cls(symbol.removesuffix(".cold"), clang, directory, command, sources[0], models)

    def to_ir(self, output: Path, *flags: str) -> str:
        """Writes the bitcode as the code generator got it. Gives what clang printed."""
        words = [*self.command, *flags, "-w", "-c", "-emit-llvm", self.source, "-o", str(output)]
        return self.run([*serving(self.models, optimiser=True), *words])

    def extract(self, module: Path, output: Path, *flags: str) -> None:
        tool = self.clang.tool("llvm-extract")
        # In IR, a byte 1 before a name keeps it from being mangled.
        self.run([tool, f"--rfunc=^\1?{re.escape(self.symbol)}$", *flags, module, "-o", output])

    def to_assembly(self, ir: Path, output: Path, *flags: str) -> str:
        """Runs code generation alone. Gives what clang printed."""
        only_backend = ["-Xclang", "-disable-llvm-passes", "-Qunused-arguments", "-w"]
        words = [*self.command, *only_backend, *flags, "-S", "-x", "ir", f"{ir}", "-o", f"{output}"]
        return self.run([*serving(self.models, optimiser=False), *words])

    def options(self) -> list[str]:
        """What the driver makes of the command: the words of `clang -cc1`."""
        printed = self.run([*self.command, "-###", "-c", self.source])
        # Each word is in quotes, within which there may be a line break.
        jobs = re.findall(rf"^(?: {_QUOTED})+$", printed, re.MULTILINE)
        job = next(each for each in jobs if '"-cc1"' in each)
        return [re.sub(r"\\(.)", r"\1", word[1:-1]) for word in re.findall(_QUOTED, job)]

    def run(self, words: Sequence[StrPath]) -> str:
        output = process.capture(words, cwd=self.directory)
        if not output.ok:
            said = output.text.strip()[-1000:]
            raise OptbenchError(f"Compiling {self.source} again failed ({output.failure}):\n{said}")
        return output.text


# An OptbenchError says why a compile cannot be repeated.
FindCompile = Callable[[Counts, Function], Compile]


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


def _without_outputs(words: list[str]) -> Iterator[tuple[str, str]]:
    """Drops the output options, and yields each other word with the one before it."""
    for last, word in zip(["", *words], words, strict=False):
        passed_on = last.startswith("-X") or last == "-mllvm"
        is_output = word in _OUTPUTS_WITH_VALUE or _OUTPUTS.fullmatch(word)
        if passed_on or not (is_output or last in _OUTPUTS_WITH_VALUE):
            yield last, word
