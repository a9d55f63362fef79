"""Any programs of any project, run with the commands that the config names."""

import dataclasses
import os
import shutil
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from compiler_opt.errors import UsageError
from compiler_opt.harnesses.command_steps import Case, CommandStep, ScriptedProgram
from compiler_opt.harnesses.detect import has_cases
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob, Suite
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.suites.origins import refuse_cargo
from compiler_opt.suites.own_build import driver as own_driver
from compiler_opt.suites.own_build import programs as own_programs
from compiler_opt.suites.placeholders import (
    PLACEHOLDER,
    Environment,
    PlacedPath,
    expand,
    expand_path,
)
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.files import user_path
from compiler_opt.support.private import without_paths
from compiler_opt.support.settings import Settings, UserPath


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
    executable: Annotated[str, AfterValidator(_within_build)] | None = None
    name: Annotated[str, Field(min_length=1)] | None = None
    arguments: list[str] = Field(default_factory=list)
    environment: Environment = Field(default_factory=dict)
    directory: PlacedPath | None = None
    stdin: PlacedPath | None = None
    exit_status: Annotated[int, Field(ge=0, le=255, strict=True)] = 0
    expected_output: PlacedPath | None = None
    prepare: Tool = Field(default_factory=list)
    verify: Tool = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if self.target and self.executable:
            raise ValueError("has both `target` and `executable`. Keep one.")
        return self

    @property
    def title(self) -> str:
        program = self.target or Path(self.executable or "").name
        line = " ".join([program, *self.arguments]).strip()
        return self.name or without_paths(line, relative=False)  # Results are passed on.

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


class CommandsSuite(Suite):
    kind: str = "commands"
    source: UserPath | None = None
    # The key is `build`, which is also the name of every suite's method.
    build_commands: list[Annotated[list[str], Field(min_length=1)]] = Field([], alias="build")
    commands: Annotated[list[NamedCommand], Field(min_length=1)]
    cmake_options: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @field_validator("build_commands", mode="before")
    @classmethod
    def _one_or_several(cls, build: Any) -> Any:
        if not isinstance(build, list):
            raise ValueError('needs to be a list, as in ["make", "-j{jobs}"], or a list of those.')
        commands = [build] if build and not isinstance(build[0], list) else build
        if any("\0" in str(word) for each in commands if isinstance(each, list) for word in each):
            raise ValueError("holds a NUL character. Remove it.")
        return commands

    @field_validator("commands")
    @classmethod
    def _distinct(cls, commands: list[NamedCommand]) -> list[NamedCommand]:
        seen = set()
        for command in commands:
            if (key := (command.target, command.executable, command.title)) in seen:
                raise ValueError(f"two are called '{command.title}'. Give each its own `name`.")
            seen.add(key)
        return commands

    @model_validator(mode="after")
    def _one_way_to_build(self) -> Self:
        if not self.build_commands and not self.source:
            raise ValueError("needs a `source`, the project's top folder.")
        if self.build_commands and self.cmake_options:
            raise ValueError("`build` replaces CMake. Move `cmake_options` into its commands.")
        if self.build_commands and any(command.target for command in self.commands):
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
        for command in self.commands:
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
        root = directory / own_driver.COPY if self.build_commands else directory
        runs: dict[str, list[tuple[Program, NamedCommand, dict[str, Path]]]] = {}
        for number, command in enumerate(self.commands):
            output = directory / build_dirs.MARKER / "output" / f"{number}.out"
            places = {"source": self.source or Path.cwd(), "build": root, "stdout": output}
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
