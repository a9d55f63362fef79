"""Any programs of any project, run with the commands that the config names."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.command_steps import ScriptedProgram
from compiler_opt.harnesses.detect import has_cases
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob, Suite
from compiler_opt.suites.checkouts import Checkout, source_in
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.suites.named_command import Commands, NamedCommand
from compiler_opt.suites.origins import refuse_cargo
from compiler_opt.suites.own_build import driver as own_driver
from compiler_opt.suites.own_build import programs as own_programs
from compiler_opt.suites.profiled import TrainedSuite
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.settings import UserPath


class CommandsSuite(TrainedSuite):
    kind: str = "commands"
    source: UserPath | None = None
    """The project's folder. Without it the build starts in an empty one."""
    # The key is `build`, which is also the name of every suite's method.
    build_commands: list[Annotated[list[str], Field(min_length=1)]] = Field([], alias="build")
    """A command as a list of words, or a list of commands. Without it, CMake builds `source`."""
    commands: Annotated[Commands, Field(min_length=1)]
    """The cases, each a `[[suite.commands]]`."""
    training: Commands = []  # noqa: RUF012
    """Commands, each a `[[suite.training]]`, that [PGO](suites.md#pgo) runs in place of the
    cases."""
    cmake_options: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """Options for CMake, if there is no `build`."""

    @field_validator("build_commands", mode="before")
    @classmethod
    def _one_or_several(cls, build: Any) -> Any:
        if not isinstance(build, list):
            raise ValueError('needs to be a list, as in ["make", "-j{jobs}"], or a list of those.')
        commands = [build] if build and not isinstance(build[0], list) else build
        if any("\0" in str(word) for each in commands if isinstance(each, list) for word in each):
            raise ValueError("holds a NUL character. Remove it.")
        return commands

    @model_validator(mode="after")
    def _one_way_to_build(self) -> Self:
        if not self.build_commands and not self.source:
            raise ValueError("needs a `source`, the project's top folder.")
        if self.build_commands and self.cmake_options:
            raise ValueError("`build` replaces CMake. Move `cmake_options` into its commands.")
        if self.build_commands and any(each.target for each in [*self.commands, *self.training]):
            raise ValueError("with `build`, a command has no `target`. Give its `executable`.")
        return self

    @property
    def _project(self) -> CMakeSuite:
        assert self.source
        targets = list(dict.fromkeys(command.target or "" for command in self.commands))
        return CMakeSuite(
            source=self.source,
            targets=targets if all(targets) else [],
            cmake_options=self.cmake_options,
        )

    @property
    def copiable_source(self) -> Path | None:
        return self.source

    def copy_in(self, directory: Path) -> Path | None:
        return directory / own_driver.COPY if self.build_commands else None

    def moves(self, directory: Path, checkout: Checkout | None) -> dict[Path, Path]:
        if not self.source or not (copy := self.copy_in(directory)):
            return super().moves(directory, checkout)
        folders = [self.source, self.source.resolve()]
        folders += [checkout.top / checkout.project] if checkout else []
        words = [word for command in self.build_commands for word in command]
        if any(word.startswith(f"{folder}/") for word in words for folder in folders):
            return {}  # It compiles the user's own files.
        return dict.fromkeys(folders, copy.resolve())

    def lets_vary(self, key: str) -> bool:
        return key == "environment" or super().lets_vary(key)

    def with_keys(self, own: Mapping[str, Any]) -> Self:
        """Here each command has an environment."""
        rest, table = dict(own), self.model_dump()
        variables = rest.pop("environment", {})
        for command in [*table["commands"], *table["training"]]:
            command["environment"] |= variables
        return super(CommandsSuite, self.model_validate(table)).with_keys(rest)

    def check(self) -> None:
        if self.build_commands:
            own_driver.check(self.source, self.build_commands)
        elif self.source and self.source.is_dir() and not (self.source / "CMakeLists.txt").exists():
            refuse_cargo(self.source)
            raise UsageError(
                f"The suite's source {self.source} has no CMakeLists.txt. Name the project's top "
                'folder, or say how to build it, as in build = ["make", "-j{jobs}"].'
            )
        else:
            self._project.check()
        for command in [*self.commands, *self.training]:
            command.placed({"source": self.source or Path.cwd()}).check()

    def check_directory(self, directory: Path) -> None:
        if self.source and self.source.resolve().is_relative_to(directory.resolve()):
            raise UsageError(f"The build directory {directory} holds the source. Name another.")

    def build(self, job: BuildJob) -> None:
        if not self.build_commands:
            self._project.build(job)
            return
        own_driver.build(job, self.source, self.build_commands)
        if not self.source:
            own_driver.link_contents(Path.cwd(), job.directory)
        own_programs.warn_of_other_code(job.directory, self.programs(job.directory))

    def programs(self, directory: Path) -> list[Program]:
        root = self.copy_in(directory) or directory
        source = source_in(directory, self.source or Path.cwd())
        runs: dict[str, list[tuple[Program, NamedCommand, dict[str, Path]]]] = {}
        for number, command in enumerate(self.commands):
            output = directory / build_dirs.MARKER / "output" / f"{number}.out"
            places = {"source": source, "build": root, "stdout": output}
            for program in self._programs_of(command, directory):
                named = command.placed(places).model_copy(update={"executable": program.name})
                runs.setdefault(program.name, []).append((program, named, places))
        programs: list[Program] = []
        for own in runs.values():
            program, command, places = own[0]
            started = command.started(program, places)
            if len(own) == 1 and command.suits_a_harness and has_cases(started):
                programs.append(started)
                continue
            cases = tuple(command.case(program, places) for _, command, places in own)
            libraries = {k: v for k, v in started.environment.items() if k == "LD_LIBRARY_PATH"}
            programs.append(
                ScriptedProgram(
                    program.name, program.path, program.directory, (), libraries, cases=cases
                )
            )
        return programs

    def _programs_of(self, command: NamedCommand, directory: Path) -> list[Program]:
        """Finds the programs that a command runs.

        If it names none, that is every benchmark and test, or else the only program.
        """
        if self.build_commands:
            names = (
                [command.executable] if command.executable else own_programs.executables(directory)
            )
            programs = [own_programs.program(directory, name) for name in names]
        else:
            programs = _cmake_programs(command, directory)
        if len(programs) == 1:
            return programs
        if harnessed := list(filter(has_cases, programs)):
            return harnessed
        if not programs:
            raise UsageError(
                f"The build has no executable to measure. {own_programs.why_none(directory)}"
            )
        raise UsageError(
            f"The build made several programs: {console.some_of([p.name for p in programs], 20)}. "
            "Choose one: with --executable, or in a config with a command's `executable`."
        )

    def is_current(self, directory: Path) -> bool:
        return not self.build_commands and self._project.is_current(directory)


def for_training(suite: Suite) -> Suite:
    """Gives the suite whose cases are the `training` commands, if there are any."""
    if isinstance(suite, CommandsSuite) and suite.training:
        return suite.model_copy(update={"commands": suite.training})
    if isinstance(suite, CMakeSuite) and suite.training:
        commands = [
            each.model_copy(update={"environment": suite.environment | each.environment})
            for each in suite.training
        ]
        keys = suite.model_dump(include={"source", "cmake_options", "pgo", "training"})
        return CommandsSuite(**keys, commands=commands)
    return suite


def _cmake_programs(command: NamedCommand, directory: Path) -> list[Program]:
    known = driver.executables(directory)
    built = {
        target: Program(os.path.relpath(path, directory), path, path.parent)
        for target, path in sorted(known.items())
        if process.is_program(path)
    }
    wanted = command.target or command.executable
    if not wanted:
        return list(built.values())
    by_name = {program.name: program for program in built.values()} | built
    if wanted not in by_name:
        made = console.some_of([program.name for program in built.values()], 20) or "none"
        raise UsageError(f"The build made no executable {wanted}. It made: {made}.")
    return [by_name[wanted]]
