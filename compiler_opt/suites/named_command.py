"""One command of a config: its program, what that gets, and how its output is checked."""

import dataclasses
import os
import shutil
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.command_steps import Case, CommandStep
from compiler_opt.harnesses.program import Program
from compiler_opt.results.private import case_names
from compiler_opt.suites.placeholders import (
    PLACEHOLDER,
    Environment,
    PlacedPath,
    expand,
    expand_path,
)
from compiler_opt.support.files import user_path
from compiler_opt.support.settings import Settings


def _from_config_folder(argv: list[str], info: ValidationInfo) -> list[str]:
    """Makes a program's name absolute if it has a slash. Other names are looked up on PATH."""
    if not argv or "/" not in argv[0] or PLACEHOLDER.match(argv[0]):
        return argv
    return [str(user_path(argv[0], (info.context or {}).get("base", Path()))), *argv[1:]]


def _within_build(executable: str) -> str:
    name = os.path.normpath(executable.removeprefix("{build}/").removeprefix("{source}/"))
    if name.startswith(("/", "~/")) or name.partition("/")[0] in (".", ".."):
        raise ValueError('needs to be a path within the build, as in "src/lua".')
    return name


Tool = Annotated[list[str], AfterValidator(_from_config_folder)]


class NamedCommand(Settings):
    target: str | None = None
    """The CMake target to run, in place of `executable`."""
    executable: Annotated[str, AfterValidator(_within_build)] | None = None
    """The program's path within the build. By default every benchmark and test, or else the only
    program."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """The case's name. By default the program and its arguments."""
    arguments: list[str] = Field(default_factory=list)
    """The program's arguments. `{stdout}` stands for the file that takes its output."""
    environment: Environment = Field(default_factory=dict)
    """A table of environment variables."""
    directory: PlacedPath | None = None
    """Where it runs. By default in the executable's folder."""
    stdin: PlacedPath | None = None
    """A file for its standard input."""
    exit_status: Annotated[int, Field(ge=0, le=255, strict=True)] = 0
    """The exit status that means success. By default 0."""
    expected_output: PlacedPath | None = None
    """A file that its standard output must match, byte for byte."""
    prepare: Tool = Field(default_factory=list)
    """A command, as a list of words, that runs uncounted before each run."""
    verify: Tool = Field(default_factory=list)
    """A command that runs uncounted after each run. It reads the program's output, and must
    succeed."""

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if self.target and self.executable:
            raise ValueError("has both `target` and `executable`. Keep one.")
        return self

    @property
    def line(self) -> str:
        program = self.target or Path(self.executable or "").name
        return " ".join([program, *self.arguments]).strip()

    @property
    def title(self) -> str:
        return self.name or case_names([self.line])[self.line]  # Results are passed on.

    @property
    def suits_a_harness(self) -> bool:
        """Whether it asks for nothing that only a whole run of the program could give."""
        whole = (self.stdin, self.exit_status, self.expected_output, self.prepare, self.verify)
        return not self.target and not any(whole)

    def placed(self, places: dict[str, Path]) -> Self:
        """Fills these folders into the command's paths, which must then exist."""
        keys = {"stdin": "file", "expected_output": "file", "directory": "folder"}
        paths = {key: expand_path(getattr(self, key), places) for key in keys}
        for key, path in paths.items():
            exists = Path.is_file if keys[key] == "file" else Path.is_dir
            if path and path.is_absolute() and not exists(path):
                raise UsageError(
                    f"The {key} of the command '{self.title}', {path}, is not a {keys[key]}."
                )
        return self.model_copy(update=paths)

    def check(self) -> None:
        for tool in (argv[0] for argv in (self.prepare, self.verify) if argv):
            folders = self.environment.get("PATH")
            if not PLACEHOLDER.search(f"{tool} {folders}") and not shutil.which(tool, path=folders):
                raise UsageError(
                    f"The command '{self.title}' needs {tool}, which is not found or not "
                    "executable. Give the program and each argument a string of its own."
                )

    def started(self, program: Program, places: dict[str, Path]) -> Program:
        """Gives the program with this command's folder, arguments and environment."""
        environment = {name: expand(value, places) for name, value in self.environment.items()}
        if libraries := program.environment.get("LD_LIBRARY_PATH"):
            others = {**os.environ, **environment}.get("LD_LIBRARY_PATH", "").split(":")
            # The command may choose among the build's libraries, but not an installed copy.
            chosen = [each for each in others if Path(each).is_relative_to(places["build"])]
            folders = dict.fromkeys([*chosen, libraries, *others])
            environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        return dataclasses.replace(
            program,
            directory=self.directory or program.directory,
            arguments=tuple(expand(word, places) for word in self.arguments),
            environment=environment,
        )

    def case(self, program: Program, places: dict[str, Path]) -> Case:
        program = self.started(program, places)
        directory, environment = program.directory, tuple(program.environment.items())

        def tool(argv: list[str], stdin: Path | None = None) -> tuple[CommandStep, ...]:
            expanded = tuple(expand(word, places) for word in argv)
            return (CommandStep(expanded, directory, environment, stdin),) if argv else ()

        words = [*self.arguments, *self.prepare, *self.environment.values()]
        is_read = self.expected_output or self.verify or any("{stdout}" in word for word in words)
        output = places["stdout"] if is_read else None
        argv = (str(program.path), *program.arguments)
        return Case(
            self.title,
            run=(CommandStep(argv, directory, environment, self.stdin, output),),
            prepare=tool(self.prepare),
            verify=tool(self.verify, stdin=output),
            exit_status=self.exit_status,
            expected_output=self.expected_output,
        )


def _distinct(commands: list[NamedCommand]) -> list[NamedCommand]:
    names = case_names(each.line for each in commands if not each.name)
    commands = [
        each
        if each.name or each.title == names[each.line]
        else each.model_copy(update={"name": names[each.line]})
        for each in commands
    ]
    seen = set()
    for command in commands:
        if (key := (command.target, command.executable, command.title)) in seen:
            raise ValueError(f"two are called '{command.title}'. Give each its own `name`.")
        seen.add(key)
    return commands


Commands = Annotated[list[NamedCommand], AfterValidator(_distinct)]
