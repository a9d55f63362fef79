"""Any programs of a CMake project, run with the commands that the config names."""

import os
import shutil
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.command_steps import Case, ScriptedProgram, Step
from compiler_opt.model.program import Program
from compiler_opt.suites.base import BuildJob, Suite
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.suites.placeholders import PLACEHOLDER, Environment, expand
from compiler_opt.support import build_dirs
from compiler_opt.support.files import user_path
from compiler_opt.support.settings import Settings, UserPath


def _from_config_folder(argv: list[str], info: ValidationInfo) -> list[str]:
    """A program with a slash in its name is a path like any other. The rest are on PATH."""
    if not argv or "/" not in argv[0] or PLACEHOLDER.match(argv[0]):
        return argv
    return [str(user_path(argv[0], (info.context or {}).get("base", Path()))), *argv[1:]]


Tool = Annotated[list[str], AfterValidator(_from_config_folder)]


class NamedCommand(Settings):
    target: str
    name: Annotated[str, Field(min_length=1)] | None = None
    arguments: list[str] = Field(default_factory=list)
    environment: Environment = Field(default_factory=dict)
    directory: UserPath | None = None
    stdin: UserPath | None = None
    exit_status: Annotated[int, Field(ge=0, le=255, strict=True)] = 0
    expected_output: UserPath | None = None
    prepare: Tool = Field(default_factory=list)
    verify: Tool = Field(default_factory=list)

    @property
    def title(self) -> str:
        return self.name or " ".join([self.target, *self.arguments])

    def check(self) -> None:
        for key, path in (("stdin", self.stdin), ("expected_output", self.expected_output)):
            if path and not path.is_file():
                raise UsageError(f"The {key} of the command '{self.title}', {path}, is not a file.")
        for tool in (argv[0] for argv in (self.prepare, self.verify) if argv):
            folders = self.environment.get("PATH")
            if not PLACEHOLDER.search(f"{tool} {folders}") and not shutil.which(tool, path=folders):
                raise UsageError(
                    f"The command '{self.title}' needs {tool}, which is not found or not "
                    "executable. Give the program and each argument a string of its own."
                )
        if self.directory and not self.directory.is_dir():
            raise UsageError(
                f"The directory of the command '{self.title}', {self.directory}, is not a folder."
            )

    def case(self, executable: Path, places: dict[str, Path]) -> Case:
        def expanded(words: list[str]) -> tuple[str, ...]:
            return tuple(expand(word, places) for word in words)

        directory = self.directory or executable.parent
        environment = tuple(
            (name, expand(value, places)) for name, value in self.environment.items()
        )

        def tool(argv: list[str], stdin: Path | None = None) -> tuple[Step, ...]:
            return (Step(expanded(argv), directory, environment, stdin),) if argv else ()

        words = [*self.arguments, *self.prepare, *self.environment.values()]
        is_read = self.expected_output or self.verify or any("{stdout}" in word for word in words)
        output = places["stdout"] if is_read else None
        argv = (str(executable), *expanded(self.arguments))
        return Case(
            self.title,
            run=(Step(argv, directory, environment, self.stdin, output),),
            prepare=tool(self.prepare),
            verify=tool(self.verify, stdin=output),
            exit_status=self.exit_status,
            expected_output=self.expected_output,
        )


class CommandsSuite(Suite):
    kind: str = "commands"
    source: UserPath
    commands: Annotated[list[NamedCommand], Field(min_length=1)]
    cmake_options: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @field_validator("commands")
    @classmethod
    def _distinct(cls, commands: list[NamedCommand]) -> list[NamedCommand]:
        seen = set()
        for command in commands:
            if (command.target, command.title) in seen:
                raise ValueError(f"two are called '{command.title}'. Give each its own `name`.")
            seen.add((command.target, command.title))
        return commands

    @property
    def _project(self) -> CMakeSuite:
        targets = list(dict.fromkeys(command.target for command in self.commands))
        return CMakeSuite(source=self.source, targets=targets, cmake_options=self.cmake_options)

    def check(self) -> None:
        self._project.check()
        for command in self.commands:
            command.check()

    def build(self, job: BuildJob) -> None:
        self._project.build(job)

    def programs(self, directory: Path) -> list[Program]:
        known = driver.executables(directory)
        cases: dict[Path, list[Case]] = {}
        for number, command in enumerate(self.commands):
            output = directory / build_dirs.MARKER / "output" / f"{number}.out"
            places = {"source": self.source, "build": directory, "stdout": output}
            path = known[command.target]
            cases.setdefault(path, []).append(command.case(path, places))
        return [
            ScriptedProgram(os.path.relpath(path, directory), path, path.parent, cases=tuple(own))
            for path, own in cases.items()
        ]

    def is_current(self, directory: Path) -> bool:
        return self._project.is_current(directory)
