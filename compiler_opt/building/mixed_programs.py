"""Links a variant's program with some of its objects or functions taken from the baseline's."""

import dataclasses
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from compiler_opt import _core
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.commands.record import (
    RecordedCommand,
    recorded_command,
    recorded_compiles,
)
from compiler_opt.building.commands.repeating import repeat, run
from compiler_opt.building.commands.search import input_with
from compiler_opt.building.contents import loaded_bytes
from compiler_opt.building.layouts import with_layouts
from compiler_opt.building.replays import served_models
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.program import Program
from compiler_opt.support import process
from compiler_opt.toolchain.arguments import Role
from compiler_opt.toolchain.installed import Toolchain
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE

_DISASSEMBLE = ("objdump", "--disassemble", "--no-addresses", "--no-show-raw-insn")
_LISTED = re.compile(r"(?m)^<(.+)>:\n((?:\t.*\n)*)")
_FILLING = re.compile(r"(?m)^.*\b(nop[wl]?\b|xchg +%ax,%ax).*\n")
_FUNCTION_END = re.compile(r"(?<=-- End function\n)")
_FUNCTION_NAME = re.compile(r"-- Begin function (.+)")
_FILE_SYMBOL = re.compile(r"(?m)^\w+ l +df \*ABS\*\s+\w+ (.+)")
_PLACE_IN_IR = re.compile(r"^(; ModuleID|source_filename).*", re.MULTILINE)


@dataclasses.dataclass(frozen=True, eq=False)
class DifferingObject:
    """An object that differs between the two builds."""

    compiles: tuple[RecordedCommand, RecordedCommand]
    module: Path  # The variant's executable or library that holds it.
    input: str  # The link's name for it, or for its archive.
    functions: list[str]  # Those whose code differs.

    @property
    def source(self) -> str:
        own = self.compiles[1]
        if own.source.endswith(".bc"):  # As for a back end under LTO.
            symbols = process.capture(["objdump", "--syms", own.output]).text
            return next(iter(_FILE_SYMBOL.findall(symbols)), own.source)
        return own.source


class ProgramMixer:
    def __init__(
        self, builds: tuple[Path, Path], program: Program, toolchain: Toolchain, scratch: Path
    ) -> None:
        """`program` is the variant's, in the second build."""
        self._builds, self._program = builds, program
        self._toolchain, self._scratch = toolchain, scratch
        self._models = [served_models(build) for build in builds]
        links = (recorded_command(builds[1], module) for module in program.modules)
        self._links = {link.output: link for link in links if link}
        self._assembly: dict[DifferingObject, list[dict[str, str]]] = {}
        self.parts = list(self._differing())

    def mixed(
        self, parts: Collection[DifferingObject], functions: Collection[str] | None = None
    ) -> Program:
        """A program with the variant's code only in these objects, or in these functions."""
        links = dict(self._links)
        for part in self.parts:
            if part not in parts:
                substitute = part.compiles[0].output
            elif functions is not None:
                substitute = self._spliced(part, functions)
            else:
                continue
            links[part.module] = links[part.module].with_object(part.input, substitute)
        return with_layouts([self._program], self._builds[1], self._toolchain, links)[0]

    def separable(self, part: DifferingObject) -> list[str]:
        """The functions of an object that can be mixed.

        None can unless both sides have the same IR, as one might expect other arguments or data.
        """
        if self._toolchain.is_gcc or len(part.functions) < 2:
            return []
        irs = {_PLACE_IN_IR.sub("", self._text(part, side, "-emit-llvm")) for side in (0, 1)}
        if len(irs) > 1:
            return []
        base, exp = (_by_function(self._text(part, side, "-fverbose-asm")) for side in (0, 1))
        if list(base) != list(exp) or base[""] != exp[""]:
            return []
        self._assembly[part] = [base, exp]
        names = [name for name in part.functions if name in exp]
        try:  # Labels that are numbered through the file may clash.
            self._spliced(part, names[::2])
        except OptbenchError:
            return []
        return names

    def _differing(self) -> Iterator[DifferingObject]:
        before, after = (str(build.resolve())[1:] for build in self._builds)
        compiles = recorded_compiles(self._builds[1])

        def in_base(output: Path) -> Path:
            return Path(str(output).replace(after, before))

        for module, link in self._links.items():
            _check_back_ends(recorded_command(self._builds[0], in_base(module)), link)
            linked = {name for name, _, _ in _core.ElfFile(module).functions()}
            for command in compiles:
                output = command.output
                other = recorded_command(self._builds[0], in_base(output))
                if not other or not _are_elf(other.output, output):
                    continue
                own = [name for name, _, _ in _core.ElfFile(output).functions() if name in linked]
                if loaded_bytes(other.output) == loaded_bytes(output) or not own:
                    continue
                if input := input_with(link, output):
                    old, new = _code(other.output), _code(output)
                    changed = [name for name in own if old.get(name) != new.get(name)]
                    yield DifferingObject((other, command), module, input, changed)

    def _text(self, part: DifferingObject, side: int, flag: str) -> str:
        output = self._scratch / "text"
        command = part.compiles[side].without(Role.SIDE_OUTPUT).plus("-S", "-g0", flag)
        if command.source.endswith(".bc"):  # -g0 takes nothing out of bitcode.
            stripped = self._scratch / "stripped.bc"
            opt = self._toolchain.tool("opt")
            run(command, [opt, "-strip-debug", command.source, "-o", stripped])
            command = command.from_ir(stripped)
        with AdvisorServer(Policies(self._models[side]), self._scratch) as server:
            repeat(command, output, {ADVISOR_VARIABLE: server.address})
        return output.read_text("latin-1")

    def _spliced(self, part: DifferingObject, functions: Collection[str]) -> Path:
        base, exp = self._assembly[part]
        source, output = self._scratch / "spliced.s", self._scratch / "spliced.o"
        text = "".join((exp if name in functions else base)[name] for name in exp)
        source.write_text(text, "latin-1")
        done = process.capture([self._toolchain.cc, "-c", source, "-o", output])
        if not done.ok:
            raise OptbenchError(
                f"The functions of {part.source} cannot be mixed: {done.text[:300]}"
            )
        return output


def _check_back_ends(base: RecordedCommand | None, exp: RecordedCommand) -> None:
    """Refuses links under LTO whose objects cannot stand in for each other."""
    if not base or not (base.generates_code or exp.generates_code):
        return
    sides = [[each for each in link.kept_code if each.endswith(".o")] for link in (base, exp)]
    if not all(sides):
        raise OptbenchError(
            f"The linker alone made a variant's code for {exp.output.name}, or only one variant "
            "has LTO, so their objects cannot be mixed."
        )
    homes = [
        {name: at for at, file in enumerate(own) for name in _globals(file, "--defined-only")}
        for own in sides
    ]
    needed = {name for own in sides for file in own for name in _globals(file, "--undefined-only")}
    if len(sides[0]) != len(sides[1]) or any(homes[0].get(n) != homes[1].get(n) for n in needed):
        raise OptbenchError(
            f"LTO has divided {exp.output.name} into other modules in each variant, so their "
            "objects cannot be mixed. `optbench explain` without --time still ranks its functions."
        )


def _globals(file: str, which: str) -> list[str]:
    words = ["nm", "--extern-only", "--format=just-symbols", which, file]
    return process.capture(words, drop_stderr=True).text.splitlines()


def _are_elf(*files: Path) -> bool:
    return all(file.is_file() and _core.inspect_module(file).elf for file in files)


def _code(file: Path) -> dict[str, str]:
    """Each function's instructions, in a form that does not depend on where it lies."""
    listing = process.capture([*_DISASSEMBLE, file]).text
    return dict(_LISTED.findall(_FILLING.sub("", listing)))


def _by_function(assembly: str) -> dict[str, str]:
    """Each function's assembly. The data that follows the last is under the empty name."""
    pieces = _FUNCTION_END.split(assembly)
    return {found[1] if (found := _FUNCTION_NAME.search(each)) else "": each for each in pieces}
