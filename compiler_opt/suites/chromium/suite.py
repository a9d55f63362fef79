"""The gtest executables of a Chromium checkout, or of a GN project with the same toolchain."""

import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from compiler_opt.errors import OptbenchError, UsageError, did_you_mean
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob, Role
from compiler_opt.suites.chromium import descriptions, gn_args, gn_tools
from compiler_opt.suites.profiled import ProfiledSuite
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.files import write_if_changed
from compiler_opt.support.settings import UserPath, config_folder

_TOOLCHAIN = "build/toolchain/linux/unbundle/BUILD.gn"
_READ_BY_TOOLCHAIN = ("CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS")
_UNKNOWN_FLAG = re.compile(r"unknown argument:? '([^']+)'")


def _find(name: Any, info: ValidationInfo) -> Any:
    if not isinstance(name, str):
        return name
    return descriptions.find_description(name, config_folder(info))


class ChromiumSuite(ProfiledSuite):
    kind: str = "chromium"
    source: UserPath
    """The checkout's `src` folder."""
    tests: list[Annotated[Path, BeforeValidator(_find)]] = []  # noqa: RUF012 (pydantic copies it)
    """Test descriptions: files, or the names of default ones such as `base_unittests`. By default
    all of those."""
    depot_tools: UserPath | None = None
    """Its folder. By default optbench uses the checkout's `gn` and `ninja`, or else those on
    `PATH`."""
    gn_args: list[str] = []  # noqa: RUF012
    """Arguments for gn, each as `name=value`. They win over optbench's, except for those that
    choose how the compiler is run."""
    drop_flags: list[str] = []  # noqa: RUF012
    """Flags of Chromium's to leave out, because your clang rejects them."""

    @functools.cached_property
    def described(self) -> list[descriptions.Description]:
        paths = self.tests or descriptions.default_descriptions().values()
        return descriptions.read_descriptions(paths)

    @property
    def executables(self) -> list[str]:
        return [description.executable for description in self.described]

    def directory_of(self, role: Role, build_path: Path) -> Path:
        """Puts the builds side by side, because the tests look for their data in ../../."""
        if " " in os.path.relpath(self.source.resolve(), build_path.resolve()):
            raise UsageError(
                f"gn cannot build in {build_path}: the way from there to the source has a space. "
                "Name a folder inside the source, such as out/Release."
            )
        return build_path if role == "plain" else build_path.with_name(f"{build_path.name}-{role}")

    def default_directory(self, role: Role, variant: str, builds: Path) -> Path:
        return self.source / "out" / f"optbench-{variant}-{role}"

    def check_directory(self, directory: Path) -> None:
        if any((directory / name).exists() for name in (".siso_deps", ".siso_fs_state")):
            raise UsageError(
                f"Siso built in {directory}, and optbench builds with Ninja. Name another folder, "
                f"or first run: gn clean {directory}"
            )

    def check(self) -> None:
        if not (self.source / ".gn").is_file():
            what = "has no .gn" if self.source.is_dir() else "is not a folder"
            inner = self.source / "src"
            way_out = inner if (inner / ".gn").is_file() else "the src folder of a checkout"
            raise UsageError(f"Chromium's source {self.source} {what}. Name {way_out}.")
        if not (self.source / _TOOLCHAIN).is_file():
            raise UsageError(
                f"{self.source} has no {_TOOLCHAIN}, through which the compiler is chosen. Name "
                "the src folder of a Chromium checkout."
            )
        if not self.described:
            raise UsageError("The default test descriptions are not installed. Name your own.")
        gn_args.parse(self.gn_args)
        gn_tools.find_tools(self.source, self.depot_tools)
        for name in filter(os.environ.get, _READ_BY_TOOLCHAIN):
            console.warn(f"{name} is set. It reaches every variant, and no result records it.")

    def build(self, job: BuildJob) -> None:
        tools = gn_tools.find_tools(self.source, self.depot_tools)
        variables = gn_tools.toolchain_variables(job, self.drop_flags)
        # Ninja gets them too: it may run gn again, which takes an empty compiler without a word.
        env = {**tools.environment, **variables, "CCACHE_DISABLE": "1"}
        folder = os.path.relpath(job.directory.resolve(), self.source.resolve())
        self._write_args(job.directory)
        job.run("Generating", [tools.gn, "gen", folder], env, cwd=self.source)
        if self.gn_args:
            self._check_args_exist(tools.gn, folder, env)
        gn_tools.check_commands(tools, job.directory, self.executables, variables)

        # autoninja has its own idea of how many jobs the machine can take.
        jobs = job.jobs or (None if self.depot_tools else len(os.sched_getaffinity(0)))
        argv = [tools.builder, "-C", folder, *([f"-j{jobs}"] if jobs else []), *self.executables]
        try:
            job.run("Building", argv, env, cwd=self.source)
        except OptbenchError as error:
            if not (unknown := dict.fromkeys(_UNKNOWN_FLAG.findall(str(error)))):
                raise
            raise OptbenchError(
                f"{error}\nChromium expects a newer clang than {job.clang.cc}. Use one, or leave "
                f"out what it rejects: {' '.join(f'--drop_flag={flag}' for flag in unknown)} "
                "(`drop_flags` in a config)."
            ) from None

    def ninja(self) -> tuple[str, Mapping[str, str]]:
        tools = gn_tools.find_tools(self.source, self.depot_tools)
        return tools.ninja, tools.environment

    def programs(self, directory: Path) -> list[Program]:
        programs = [each.program(directory / each.executable, directory) for each in self.described]
        if directory.resolve().parent.parent == self.source.resolve():
            return programs
        environment = {"CR_SOURCE_ROOT": str(self.source)}
        return [dataclasses.replace(program, environment=environment) for program in programs]

    def is_current(self, directory: Path) -> bool:
        args = directory / "args.gn"
        return (
            args.is_file() and args.read_bytes() == self._args() and super().is_current(directory)
        )

    def ninja_targets(self, directory: Path) -> list[str]:
        return self.executables

    def _args(self) -> bytes:
        return os.fsencode(gn_args.file_text(self.gn_args, self.drop_flags))

    def _write_args(self, directory: Path) -> None:
        args, ours = directory / "args.gn", self._args()
        if args.exists() and not args.read_bytes().startswith(ours.partition(b"\n")[0]):
            kept = shutil.copyfile(args, directory / build_dirs.MARKER / "args.before.gn")
            console.warn(f"Replacing {args}. What it held is now in {kept}.")
        write_if_changed(args, ours)

    def _check_args_exist(self, gn: str, folder: str, env: dict[str, str]) -> None:
        """gn only warns of a misspelt arg, and only of the first."""
        listing = process.capture(
            [gn, "args", folder, "--list", "--short"], cwd=self.source, env=env
        )
        if not listing.ok:
            raise OptbenchError(f"gn args --list failed:\n{listing.text[-2000:]}")
        known = re.findall(r"^(\w+) = ", listing.text, re.MULTILINE)
        for name in gn_args.parse(self.gn_args):
            if name not in known:
                raise UsageError(
                    f"The gn arg {name} has no effect in {self.source}.{did_you_mean(name, known)} "
                    "Correct it or remove it."
                )
