"""A reproducer's script: `opt` and `llc` lines that stand for two compiles, and what it counts."""

import dataclasses
import importlib.resources
import itertools
import re
import shlex
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.advisors.models import Model
from compiler_opt.analysis.cases import SIDES
from compiler_opt.explaining.compiles import FunctionCompile, serving

# Lines of assembly, as awk matches them.
PATTERNS = {"spills": " Spill$", "reloads": " Reload$", "instructions": r"^\t[a-z]"}
MARK = "# Written by optbench reduce."

# The front end writes these options of `clang -cc1` into each function, where they beat llc's.
_ATTRIBUTES = {
    "-target-cpu": ("-mcpu", "target-cpu", "tune-cpu"),
    "-target-feature": ("-mattr", "target-features"),
    "-mframe-pointer": ("-frame-pointer", "frame-pointer"),
}
# clang asks for each of these passes, and opt has to be told not to run it.
_VECTORISERS = ("-vectorize-loops", "-vectorize-slp")


class LlvmTools(NamedTuple):
    """Holds the folder of one side's opt and llc, and their arguments."""

    folder: Path
    opt: list[str]
    llc: list[str]
    models: Sequence[Model]


@dataclasses.dataclass(frozen=True)
class ReproducerScript:
    symbol: str
    sides: Sequence[LlvmTools]
    optimises: bool  # Whether its IR is the front end's, and not the optimiser's.
    counter: str
    in_loops: bool  # Whether it counts only inside loops.
    more_in_exp: bool = True  # Unrolled code has more instructions, and executes fewer.

    def lines(self, side: int, ir: str, output: str, folder: str) -> list[str]:
        """Gives one side's commands.

        `ir`, `output` and `folder` are already quoted for the shell.
        """
        own = self.sides[side]

        def line(tool: str, options: list[str], files: str) -> str:
            served = shlex.join(serving(own.models, optimiser=tool == "opt"))
            return f"{served} {folder}{tool} {shlex.join(options)} {files}".lstrip()

        if not self.optimises:
            return [line("llc", own.llc, f"{ir} -o {output}.s")]
        return [
            line("opt", own.opt, f"{ir} -o {output}.bc"),
            line("llc", own.llc, f"{output}.bc -o {output}.s"),
        ]

    @property
    def counted(self) -> str:
        return self.counter + " in loops" * self.in_loops

    def text(self) -> str:
        template = importlib.resources.files(__package__) / "run.sh.in"
        lines = [
            line
            for number, side in enumerate(SIDES)
            for line in self.lines(number, '"$ir"', f'"$out"{side}', f'"${side}_bin"/')
        ]
        if self.optimises:
            lines.append('rm "$out"base.bc "$out"exp.bc')
        return _Template(template.read_text("utf-8")).substitute(
            mark=MARK,
            base_bin=shlex.quote(str(self.sides[0].folder)),
            exp_bin=shlex.quote(str(self.sides[1].folder)),
            lines="\n".join(lines),
            # Unlike its label, this comment has the symbol without quotes and escapes.
            start=shlex.quote(f"-- Begin function {self.symbol}"),
            pattern=PATTERNS[self.counter],
            where="in_loop && " * self.in_loops,
            counted=self.counted,
            relation="-gt" if self.more_in_exp else "-lt",
        )


class _Template(string.Template):
    delimiter = "@"


def tools_of(compiles: Sequence[FunctionCompile]) -> tuple[list[LlvmTools], list[str]]:
    """Gives each side's tools, and the attributes to strip since the sides differ in them."""
    options = [each.options() for each in compiles]
    differing = [key for key in _ATTRIBUTES if _values(options[0], key) != _values(options[1], key)]
    sides = [_tools(each, own, differing) for each, own in zip(compiles, options, strict=True)]
    return sides, [name for key in differing for name in _ATTRIBUTES[key][1:]]


def without_attributes(ir: str, names: Sequence[str]) -> str:
    for name in names:
        ir = re.sub(rf' "{name}"="[^"]*"', "", ir)
    return ir


def _tools(compile: FunctionCompile, options: list[str], differing: list[str]) -> LlvmTools:
    level = next((word[2:] for word in reversed(options) if re.fullmatch("-O.", word)), "0")
    # The optimiser too asks what an address costs.
    shared = [f"-relocation-model={model}" for model in _values(options, "-mrelocation-model")]
    shared += _values(options, "-mllvm")
    for key in differing:
        if values := _values(options, key):
            shared.append(f"{_ATTRIBUTES[key][0]}={','.join(values)}")
    off = [f"{flag}=false" for flag in _VECTORISERS if flag not in options]
    if "-fno-unroll-loops" in options or (level in "01g" and "-funroll-loops" not in options):
        off.append("-disable-loop-unrolling")
    opt = [f"-O{level if level in '0123sz' else 1}", *off, *shared]
    llc = [f"-O{level if level in '013' else 2}"]
    llc += ["-fp-contract=fast"] if "-ffp-contract=fast" in options else []
    return LlvmTools(compile.clang.tool("llc").parent, opt, llc + shared, compile.models)


def _values(options: list[str], key: str) -> list[str]:
    apart = [value for word, value in itertools.pairwise(options) if word == key]
    return apart + [word.partition("=")[2] for word in options if word.startswith(f"{key}=")]
