"""A compiler's own stages, each timed alone on inputs that are embedded in the benchmark."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.embed.header import render_header
from compiler_opt.embed.literals import string_literal
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import BuildJob, Suite
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.corpus import corpus_inputs, corpus_libraries
from compiler_opt.support import console
from compiler_opt.support.files import write_if_changed
from compiler_opt.support.settings import ProgramName, UserPath
from compiler_opt.toolchain.installed import backend_flags
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE

_PROJECT = Path(__file__).with_name("project")
_EXECUTABLE = "corpus"
_NOT_EXACT = "the corpus suite's work is done in prebuilt libraries, which it does not see"


class CorpusSuite(Suite):
    kind: str = "corpus"
    source: UserPath | None = None
    """Your folder of inputs. By default the built-in kernels' IR and three shaders."""
    compiler: ProgramName | None = None
    """The clang that makes the default IR. Name the oldest LLVM among the variants."""
    spirv_tools: UserPath | None = None
    """The prefix where SPIRV-Tools is installed."""
    cmake_options: list[str] = []  # noqa: RUF012 (pydantic copies it)
    """Options for CMake. `-DSTATIC_LLVM=ON` links LLVM statically."""

    @property
    def default_counters(self) -> Sequence[str]:
        return ["time"]

    @property
    def barred_engines(self) -> Mapping[str, str]:
        return {
            "exact": _NOT_EXACT,
            "build": "it would describe the corpus suite's own thin code, not the stages",
        }

    def check(self) -> None:
        driver.check_project(_PROJECT, self.cmake_options)
        if self.source:
            corpus_inputs.find(self.source)

    def build(self, job: BuildJob) -> None:
        if job.role == "instrumented":
            raise UsageError(f"The exact engine cannot count this: {_NOT_EXACT}.")
        llvm_options = _llvm_options(job)
        inputs = self._inputs()
        libraries = corpus_libraries.cmake_options(job, self.spirv_tools, inputs)
        write_if_changed(job.directory / "inputs.h", render_header(inputs))
        write_if_changed(
            job.directory / "llvm_options.h",
            b"#define CORPUS_LLVM_OPTIONS %s\n" % b", ".join(llvm_options),
        )
        driver.configure(job, _PROJECT, [*libraries, *self.cmake_options])
        driver.build(job)

    def programs(self, directory: Path) -> list[Program]:
        return [Program(_EXECUTABLE, directory / _EXECUTABLE, directory)]

    def is_current(self, directory: Path) -> bool:
        embedded = (directory / "inputs.h").read_bytes()
        return embedded == render_header(self._inputs()) and super().is_current(directory)

    def _inputs(self) -> Mapping[str, bytes]:
        if self.source:
            return corpus_inputs.find(self.source).read()
        return corpus_inputs.default(self.compiler, self.spirv_tools)


def _llvm_options(job: BuildJob) -> list[bytes]:
    """The variant's -mllvm options, which are for the LLVM that is timed, as C++ literals."""
    if ADVISOR_VARIABLE in job.environment:
        raise UsageError(
            "The corpus suite cannot time a served model: it would time optbench's Python and a "
            "pipe. Embed the model in an LLVM build, with a [variants.NAME.llvm] table."
        )
    backend = backend_flags(job.flags)
    options = backend[1::2]
    if idle := [flag for flag in job.flags if flag not in backend and "-mllvm" not in flag]:
        console.warn(
            f"{job.title}: {' '.join(idle)} cannot change the stages, which are in prebuilt "
            "libraries. Only -mllvm options reach them."
        )
    return [string_literal(os.fsencode(option)) for option in options]
