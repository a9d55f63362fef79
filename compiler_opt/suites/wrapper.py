"""The compiler that a build gets where optbench cannot put the launcher into its commands.

That is all of a project's own build, and in a CMake project the checks, the external projects and
the custom commands. cpp/launcher/as_compiler.h says what it does.
"""

import itertools
import json
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path

from compiler_opt.errors import OptbenchError
from compiler_opt.suites.base import BuildJob
from compiler_opt.support.build_dirs import MARKER, WRAPPER
from compiler_opt.support.files import write_if_changed
from compiler_opt.toolchain.launcher import probe_flags

_FOLDER = Path(WRAPPER)
RECORDS, OUTPUTS = _FOLDER / "origins", _FOLDER / "outputs"
_WARNING_AS_ERROR = re.compile(rb"error.*\[.*-W")


class CompilerWrapper:
    def __init__(self, job: BuildJob, copy: Path | None = None, source: Path | None = None) -> None:
        """`copy` is the folder that takes the place of the user's `source`."""
        self._job, self._copy, self._source = job, copy, source
        self._directory = job.directory.resolve()
        self._folder = self._directory / _FOLDER
        self._compilers, self._failures = self._folder / "bin", self._folder / "failures"
        self.forgiven: set[str] = set()  # The files whose warnings are overlooked.

    @property
    def variables(self) -> dict[str, str]:
        """The compilers are found on PATH, so that they go by the names that the user types."""
        cc, cxx = self._job.clang.names
        if os.pathsep in str(self._compilers):
            return {"CC": str(self._compilers / cc), "CXX": str(self._compilers / cxx)}
        path = os.pathsep.join([str(self._compilers), *os.get_exec_path()])
        return {"CC": cc, "CXX": cxx, "PATH": path}

    @property
    def cmake_variables(self) -> dict[str, str]:
        """They reach every CMake project below ours, even one that is given the real compiler."""
        names = itertools.product(("C", "CXX"), ("COMPILER", "LINKER"))
        return {f"CMAKE_{a}_{b}_LAUNCHER": str(self._folder / "launch") for a, b in names}

    def write(self) -> None:
        job, toolchain = self._job, self._job.clang
        settings = {
            "launcher": job.launcher,
            **probe_flags(toolchain, job.flags),
            "forgiven": sorted(self.forgiven),
            "has_driver_only": not toolchain.is_gcc and toolchain.major >= 15,
            "build": self._directory,
            "objects": self._folder / "objects",
            "records": self._directory / RECORDS,
            "compilers": self._compilers,
            "failures": self._failures,
            "outputs": self._directory / OUTPUTS,
            "copy": self._copy or "",
            "source": self._source or ".",
        }
        file = self._folder / "settings.json"
        write_if_changed(file, json.dumps(settings, default=str, indent=1).encode())
        (self._directory / RECORDS).mkdir(exist_ok=True)
        self._failures.write_bytes(b"")
        ours = shlex.join([job.launcher[0], "--as-compiler", str(file)])
        real = [shlex.quote(str(path)) for path in (toolchain.cc, toolchain.cxx)]
        for name, compiler in zip(toolchain.names, real, strict=True):
            _write_script(self._compilers / name, f'exec {ours} {compiler} "$@"')
        is_variants = " || ".join(f'[ "$1" -ef {compiler} ]' for compiler in real)
        _write_script(self._folder / "launch", f'{is_variants} && exec {ours} "$@"\nexec "$@"')

    def run(self, command: Callable[[], None]) -> None:
        """Runs a build command again as long as only warnings stop it.

        The compiler under test is often newer than a project that uses -Werror. But a feature test
        uses that too, so warnings are overlooked only in the files at which the build has stopped.
        """
        log = self._directory / MARKER / "build.log"
        while True:
            self.write()
            start = log.stat().st_size if log.exists() else 0
            try:
                return command()
            except OptbenchError:
                said = log.read_bytes()[start:]
                culprits = {
                    path
                    for path in self._last_failures() - self.forgiven
                    if os.fsencode(Path(path).name) in said
                }
                if not culprits or not _WARNING_AS_ERROR.search(said):
                    raise
                self.forgiven |= culprits

    def _last_failures(self) -> set[str]:
        """Gives the files of the last failed command. The build went on after the earlier ones."""
        text = os.fsdecode(self._failures.read_bytes()).rstrip("\0")
        return set(text.rpartition("\0\0")[2].split("\0")) - {""}


def outputs(directory: Path) -> set[str]:
    """Lists the files that the wrapper has made in this build."""
    log = directory / OUTPUTS
    return set(os.fsdecode(log.read_bytes()).split("\0")[:-1]) if log.exists() else set()


def _write_script(path: Path, text: str) -> None:
    write_if_changed(path, os.fsencode(f"#!/bin/sh\n{text}\n"))
    path.chmod(0o755)
