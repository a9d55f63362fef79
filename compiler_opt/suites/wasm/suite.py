"""Kernels built as WebAssembly and natively, from one source. docs/suites.md has the keys."""

import re
import shlex
import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.harnesses.program import Program
from compiler_opt.results.model import Row
from compiler_opt.suites.base import BuildJob, Suite
from compiler_opt.suites.cmake import driver
from compiler_opt.suites.wasm import catalogue, wasm_tools
from compiler_opt.suites.wasm.engine import TRAITS
from compiler_opt.suites.wasm.harness import NATIVE, Kernel
from compiler_opt.suites.wasm.ninja import KERNELS, Plan
from compiler_opt.support import console, process
from compiler_opt.support.files import user_path
from compiler_opt.support.settings import ProgramName, Seconds, UserPath, lower
from compiler_opt.toolchain.arguments import suffixes_of
from compiler_opt.toolchain.installed import Toolchain, grouped

Runtime = Annotated[Literal["node", "chromium"], BeforeValidator(lower)]

_PACKAGES = {"node": "nodejs", "chromium": "chromium"}


class WasmSuite(Suite):
    kind: str = "wasm"
    kernels: Annotated[list[UserPath], Field(min_length=1)] | None = None
    """C or C++ files, one for each kernel. By default the built-in ones."""
    sources: list[UserPath] = Field(default_factory=list)
    """More source files for every kernel."""
    include_dirs: list[UserPath] = Field(default_factory=list)
    """Folders of headers for every kernel."""
    flags: list[str] = Field(default_factory=list)
    """Flags for every kernel, after `-O3 -fno-exceptions`."""
    runtimes: list[Runtime] = Field(default=["node", "chromium"])
    """Where the WebAssembly runs."""
    node: ProgramName = "node"
    """The command for Node."""
    chromium: ProgramName = "chromium"
    """The command for Chromium."""
    v8_flags: list[str] = Field(default=["--no-liftoff", "--wasm-lazy-compilation"])
    """With the default, V8 optimises each function at its first call and never replaces it."""
    sysroot: UserPath = Path("/usr")
    """The prefix where the WASI libraries are installed."""
    warmup_iterations: Annotated[int, Field(ge=0, lt=2**40, strict=True)] = 10
    """The fewest calls before timing starts."""
    warmup_time: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)] = 0.01
    """The fewest seconds before timing starts."""
    answer_timeout: Seconds = 10
    """Seconds for the native run that gives the right answer."""

    @property
    def default_counters(self) -> Sequence[str]:
        return list(TRAITS)

    def host_flags(self, clang: Toolchain, flags: Sequence[str]) -> Sequence[str]:
        return wasm_tools.split_flags(clang, tuple(flags), self.sysroot)[0]

    def check(self) -> None:
        for path in (*(self.kernels or []), *self.sources):
            _check_source(path)
        names = [path.stem for path in self.kernels or []]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UsageError(f"Two kernels would be called '{twice}'. Rename one of the files.")
        for folder in self.include_dirs:
            if not folder.is_dir():
                raise UsageError(f"{folder}, in the suite's include_dirs, is not a folder.")
        wasm_tools.check_sysroot(self.sysroot)
        process.require_program("ninja", "ninja-build")
        for runtime in self.runtimes:
            self._command(runtime)

    def build(self, job: BuildJob) -> None:
        kernels = self._kernels()
        needs_cxx = any(path.suffix != ".c" for path in (*(self.kernels or []), *self.sources))
        libraries = wasm_tools.find_libraries(job.clang, self.sysroot, needs_cxx)
        from compiler_opt.advisors.kinds import KINDS

        # An advisor's options are for the launcher alone.
        advisors = [
            each for kind in KINDS.values() for each in kind.served_options(job.clang.major)
        ]
        groups = [each for each in grouped(job.flags) if each[-1] not in advisors]
        native, wasm = wasm_tools.split_flags(job.clang, tuple(chain(*groups)), self.sysroot)
        if native != wasm:
            said = [shlex.join(flags) or "no flags" for flags in (wasm, native)]
            console.note(f"{job.title}: wasm gets {said[0]}; native gets {said[1]}")
        common = [*(f"-I{folder}" for folder in self.include_dirs), *self.flags]
        Plan(job, self.sysroot, libraries, common, wasm).write(kernels, self.sources)
        try:
            driver.build(job)
        except OptbenchError as error:
            if not re.search(r"(reference to|not found:) .?optbench_(prepare|run)", str(error)):
                raise
            raise OptbenchError(
                f"{error}\nA kernel includes optbench_kernel.h, and defines optbench_prepare and "
                "optbench_run. Other files belong in the suite's `sources`."
            ) from None

        settings = {"warmup_iterations": self.warmup_iterations, "warmup_time": self.warmup_time}
        about = {
            "variant": job.title.removesuffix(f" ({job.role})"),
            "compiler": {"version": job.clang.version, "sha256": job.clang.sha256},
            "flags": wasm,
            "settings": settings,
        }
        catalogue.write_site(job.directory, kernels, about, self.answer_timeout)
        for runtime in self._runtimes():
            how = {"settings": settings, **({} if runtime == NATIVE else self._engine(runtime))}
            catalogue.write_runner(job.directory, runtime, kernels, how)

    def programs(self, directory: Path) -> list[Program]:
        return [
            _Runner(name, catalogue.runner_path(directory, name), directory, harness=Kernel.name)
            for name in self._runtimes()
        ]

    def _runtimes(self) -> list[str]:
        return [NATIVE, *dict.fromkeys(self.runtimes)]

    def _kernels(self) -> dict[str, Path]:
        built_in = [path for path in sorted(KERNELS.glob("*.cpp")) if path.stem != "main"]
        return {path.stem: path for path in self.kernels or built_in}

    def _command(self, runtime: str) -> str:
        command = getattr(self, runtime)
        if found := shutil.which(command):
            return str(user_path(found))
        raise UsageError(
            f"Cannot find '{command}'. Install it: sudo apt-get install {_PACKAGES[runtime]}. Or "
            f'set the suite\'s `{runtime}` to its path, or leave "{runtime}" out of `runtimes`.'
        )

    def _engine(self, runtime: str) -> Row:
        command = self._command(runtime)
        version = process.capture([command, "--version"], timeout=60, drop_stderr=True)
        if not version.ok:
            raise UsageError(f"{command} --version failed: {version.failure}. Is it {runtime}?")
        return {"command": command, "version": version.text.strip(), "v8_flags": self.v8_flags}


class _Runner(Program):
    """A program whose file is no executable, but says what to run."""

    @property
    def modules(self) -> list[Path]:
        return [self.path]


def _check_source(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"There is no source file {path}.")
    if path.suffix not in (suffixes := suffixes_of("c", "c++")):
        raise UsageError(f"{path} is not C or C++: its name must end in {', '.join(suffixes)}.")
    if not re.fullmatch(r"\w[\w .+=-]*", path.stem) or "\n" in str(path):
        raise UsageError(f"Rename {path}: use only letters, digits, spaces and . + = - _")
