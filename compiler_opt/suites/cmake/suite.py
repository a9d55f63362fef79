"""Any CMake project."""

import os
from pathlib import Path

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.harnesses.detect import has_cases
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob
from compiler_opt.suites.checkouts import source_in
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.named_command import Commands
from compiler_opt.suites.placeholders import Environment, PlacedPath, expand, expand_path
from compiler_opt.suites.profiled import TrainedSuite
from compiler_opt.support.settings import UserPath


class CMakeSuite(TrainedSuite):
    kind: str = "cmake"
    source: UserPath
    """The folder of the top `CMakeLists.txt`."""
    targets: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """The executables to measure. By default all that have benchmarks or tests."""
    cmake_options: list[str] = []  # noqa: RUF012
    """Options for CMake. The build type is `Release` unless they change it."""
    directory: PlacedPath | None = None
    """Where the executables run. By default each runs in its own folder."""
    arguments: list[str] = []  # noqa: RUF012
    """Arguments for every executable."""
    environment: Environment = {}  # noqa: RUF012
    """A table of environment variables for every executable."""
    training: Commands = []  # noqa: RUF012
    """Commands, each a `[[suite.training]]`, that [PGO](suites.md#pgo) runs in place of the
    cases."""

    @property
    def copiable_source(self) -> Path:
        return self.source

    def check(self) -> None:
        driver.check_project(self.source, self.cmake_options)
        self._directory({"source": self.source})
        for command in self.training:
            command.placed({"source": self.source}).check()

    def build(self, job: BuildJob) -> None:
        driver.configure(job, source_in(job.directory, self.source), self.cmake_options)
        known = driver.executables(job.directory)
        for target in self.targets:
            if target not in known:
                hint = did_you_mean(target, known) or f" It has: {', '.join(sorted(known)[:20])}."
                raise UsageError(f"{self.source} has no executable target '{target}'.{hint}")
        driver.check_outputs(job.directory, self.targets)
        driver.build(job, self.targets)
        driver.check_origins(job.directory, [known[name] for name in self.targets or known])

    def programs(self, directory: Path) -> list[Program]:
        known = driver.executables(directory)
        paths = [known[target] for target in dict.fromkeys(self.targets or sorted(known))]
        programs = [self._program(path, directory) for path in paths]
        if self.targets:
            return programs
        programs = [program for program in programs if program.path.exists() and has_cases(program)]
        if not programs:
            raise UsageError(
                f"{self.source} builds no benchmark or test by default. Name executables in "
                "`targets`, or turn them on in `cmake_options`."
            )
        return programs

    def ninja_targets(self, directory: Path) -> list[str]:
        return self.targets

    def _directory(self, places: dict[str, Path]) -> Path | None:
        folder = expand_path(self.directory, places)
        if folder and folder.is_absolute() and not folder.is_dir():
            raise UsageError(f"The suite's directory, {folder}, is not a folder.")
        return folder

    def _program(self, path: Path, build: Path) -> Program:
        places = {"source": source_in(build, self.source), "build": build}
        return Program(
            os.path.relpath(path, build),
            path,
            self._directory(places) or path.parent,
            tuple(expand(word, places) for word in self.arguments),
            {name: expand(value, places) for name, value in self.environment.items()},
        )
