"""A compile or link as the launcher ran it, and edits of it by the roles of its arguments."""

import dataclasses
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, Self

from compiler_opt.errors import OptbenchError
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import StrPath
from compiler_opt.toolchain.arguments import Argument, Role, words_of
from compiler_opt.toolchain.launcher import COMMANDS

_FOLDER = Path(MARKER, COMMANDS)  # Each record lies here under the whole path of its output.


@dataclasses.dataclass(frozen=True)
class RecordedCommand:
    """cpp/command/command_record.cpp writes it once the command has succeeded."""

    kind: Literal["compile", "link", "other"]  # The others assemble, or precompile a header.
    output: Path  # The real path of what the build made.
    directory: Path
    settings: Path  # The launcher's file.
    compiler: str
    arguments: Sequence[Argument]  # With the variant's flags, and with response files read in.
    source: str
    is_harness: bool
    recorded_at: int  # In nanoseconds.

    # These describe a link.
    inputs: Sequence[str]  # The files that it names, and those that -l finds through -L.
    has_linker_script: bool
    writes_map: bool
    generates_code: bool  # It does under LTO.
    kept_code: Sequence[str]  # With these words first, it takes the code that it generated then.

    @property
    def words(self) -> list[str]:
        """Those that follow the compiler."""
        return words_of(self.arguments)

    def where(self, is_kept: Callable[[Argument], bool]) -> Self:
        return dataclasses.replace(self, arguments=list(filter(is_kept, self.arguments)))

    def without(self, *roles: Role) -> Self:
        return self.where(lambda argument: argument.role not in roles)

    def plus(self, *words: str, role: Role = Role.OPTION) -> Self:
        added = Argument(role, list(words), [])
        return dataclasses.replace(self, arguments=[*self.arguments, added])

    def writing(self, output: StrPath) -> Self:
        """Makes `output`, and leaves the build's own output, dependency lists and maps alone."""
        command = self.without(Role.OUTPUT, Role.DEPENDENCIES)
        if self.kind == "link":
            options = "--dependency-file=/dev/null" + ",-Map=/dev/null" * self.writes_map
            command = command.plus(f"-Wl,{options}", role=Role.LINKER)
        return command.plus("-o", str(output), role=Role.OUTPUT)

    def from_ir(self, ir: Path) -> Self:
        """Only generates code, for IR that is already optimised."""
        command = self.without(Role.SOURCE, Role.LANGUAGE, Role.THINLTO_INDEX)
        command = command.plus("-Xclang", "-disable-llvm-passes")
        return command.plus("-x", "ir", role=Role.LANGUAGE).plus(str(ir), role=Role.SOURCE)

    def with_kept_code(self) -> Self:
        """Only links. Under LTO, it takes the code that the build generated."""
        first = Argument(Role.LINK_INPUT, list(self.kept_code), [])
        return dataclasses.replace(self, arguments=[first, *self.arguments], kept_code=[])

    def with_object(self, input: str, substitute: Path) -> Self:
        """Links `substitute` in place of the object that this input is, or holds as an archive."""
        new = str(substitute)
        if input in self.kept_code:
            kept = [new if word == input else word for word in self.kept_code]
            return dataclasses.replace(self, kept_code=kept)
        if input.endswith(".a"):
            # With its symbols defined, the linker leaves the archive's member alone.
            first = Argument(Role.LINK_INPUT, [new], [new])
            link = dataclasses.replace(self, arguments=[first, *self.arguments])
            return link.plus("-Wl,--allow-multiple-definition", role=Role.LINKER)

        def replaced(argument: Argument) -> Argument:
            if input not in argument.values:
                return argument
            values = [new if value == input else value for value in argument.values]
            passed = [word for value in values for word in ("-Xlinker", value)]
            return Argument(
                argument.role, passed if argument.role is Role.LINKER else values, values
            )

        return dataclasses.replace(self, arguments=list(map(replaced, self.arguments)))


def recorded_command(build: Path, output: Path) -> RecordedCommand | None:
    """The command that last made this file, if the launcher ran it."""
    file = build / _FOLDER / f"{output.resolve().relative_to('/')}.json"
    return _read(file) if file.exists() else None


def recorded_compiles(build: Path) -> list[RecordedCommand]:
    """Those of the build whose objects are still there, in the order of their paths."""
    commands = map(_read, sorted(filter(Path.is_file, (build / _FOLDER).rglob("*.json"))))
    return [each for each in commands if each.kind == "compile" and each.output.is_file()]


def link_behind(build: Path, output: Path) -> Path | None:
    """If this is the object of a back end under LTO, the output of the link that made it."""
    folder = (build / _FOLDER).resolve()
    return "/" / output.parent.relative_to(folder) if output.is_relative_to(folder) else None


def _read(file: Path) -> RecordedCommand:
    try:
        fields = json.loads(os.fsdecode(file.read_bytes()), strict=False)
    except ValueError:
        raise OptbenchError(f"{file} is damaged. Run the experiment again with --fresh.") from None
    fields |= {key: Path(fields[key]) for key in ("output", "directory", "settings")}
    fields["arguments"] = [Argument(Role(role), *rest) for role, *rest in fields["arguments"]]
    return RecordedCommand(**fields, recorded_at=file.stat().st_mtime_ns)
