"""What a suite is: a source tree and the way to build it. Its fields are its config keys."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from compiler_opt.cache.steps import Steps
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.checkouts import Checkout, tops_of
from compiler_opt.support import build_dirs, process
from compiler_opt.support.files import StrPath
from compiler_opt.support.settings import Settings
from compiler_opt.toolchain.installed import Toolchain, without_backend_flags

Role = Literal["training", "plain", "instrumented"]


@dataclasses.dataclass(frozen=True)
class BuildJob:
    title: str
    role: Role
    directory: Path
    clang: Toolchain  # It may be GCC. Suites of other packages know it by this name.
    launcher: Sequence[str]  # Must go before the compiler in every compile and link.
    environment: Mapping[str, str]
    profiles: Mapping[str, Path]  # By program name.
    jobs: int | None
    # The variant's and its advisors' flags, for commands that bypass the launcher.
    flags: Sequence[str]
    steps: Steps

    def run(
        self,
        verb: str,
        argv: Sequence[StrPath],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        """If something changes that a command of a build tool used, its outputs are deleted."""
        with self.steps.tracing() as tracing:
            process.run_logged(
                argv,
                title=f"{verb} {self.title}",
                log=self.directory / build_dirs.MARKER / "build.log",
                cwd=cwd or self.directory,
                env={**self.environment, **(env or {})},
                tracing=tracing,
            )


class Suite(Settings, abc.ABC):
    kind: str

    @property
    def trains(self) -> bool:
        """Whether its builds need profiles from a training build."""
        return False

    @property
    def adds_profile_flags(self) -> bool:
        """Whether it has its own flags for training, and a profile for each program."""
        return True

    @property
    def default_counters(self) -> Sequence[str] | None:
        """Gives the counters for a config that names none, or None if the usual ones suit."""
        return None

    @property
    def barred_engines(self) -> Mapping[str, str]:
        """Maps the name of each engine that would mislead on this suite to the reason."""
        return {}

    @property
    def copiable_source(self) -> Path | None:
        """Its source, if it builds from a variant's checkout where a build holds one."""
        return None

    def copy_in(self, directory: Path) -> Path | None:
        """Where it copies that source, if it builds in a new copy after every change."""
        return None

    def moves(self, directory: Path, checkout: Checkout | None) -> dict[Path, Path]:
        """Maps the user's folders to what the compiler is told in their place."""
        if not checkout or not self.copiable_source:
            return {}
        return dict.fromkeys(tops_of(checkout, self.copiable_source), Path(build_dirs.CHECKOUT))

    def lets_vary(self, key: str) -> bool:
        """Whether a variant may have this key of its own."""
        return key in self.key_names()

    def with_keys(self, own: Mapping[str, Any]) -> Self:
        """Gives the suite with a variant's keys. Lists and tables add to the suite's."""
        table = self.model_dump()
        for key, value in own.items():
            if isinstance(value, list):
                table[key] += value
            else:
                table[key] = table[key] | value if isinstance(value, dict) else value
        return self.model_validate(table)

    def host_flags(self, clang: Toolchain, flags: Sequence[str]) -> Sequence[str]:
        """Picks the flags that are for this machine, if the suite also builds for another."""
        return flags

    def training_flags(self, flags: Sequence[str]) -> Sequence[str]:
        """Picks the flags that can change the code which a profile describes."""
        return without_backend_flags(flags)

    def ninja(self) -> tuple[str, Mapping[str, str]]:
        """The Ninja that reads its builds, and what that needs in its environment."""
        return "ninja", {}

    def ninja_targets(self, directory: Path) -> Sequence[str]:
        """Lists the Ninja targets that it builds, or none if it builds them all."""
        return ()

    def directory_of(self, role: Role, build_path: Path) -> Path:
        """A path that the user names holds the plain build, and the others inside it."""
        return build_path if role == "plain" else build_path / build_dirs.MARKER / role

    def default_directory(self, role: Role, variant: str, builds: Path) -> Path:
        """Places the build of a variant that names no path. `builds` is the run's own folder."""
        return builds / f"{variant}-{role}"

    def check_directory(self, directory: Path) -> None:
        """Refuses a folder that it cannot build in, before anything there is changed."""

    @abc.abstractmethod
    def check(self) -> None:
        """Refuses what can be seen to be wrong without building."""

    @abc.abstractmethod
    def build(self, job: BuildJob) -> None:
        """Brings the job's directory up to date."""

    @abc.abstractmethod
    def programs(self, directory: Path) -> list[Program]:
        """Lists the programs to measure in a finished build."""

    def is_current(self, directory: Path) -> bool:
        """Whether building again would do nothing. Ninja's dry run does not regenerate."""
        program, environment = self.ninja()
        argv = [program, "-n", *self.ninja_targets(directory)]
        return "no work to do" in process.capture(argv, cwd=directory, env=environment).text
