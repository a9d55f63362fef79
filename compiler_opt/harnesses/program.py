"""An executable, how to run it, and what can be seen in its files."""

import dataclasses
import functools
import mmap
import os
import platform
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from compiler_opt import _core
from compiler_opt.cache.trace import Trace
from compiler_opt.errors import UsageError
from compiler_opt.model.layout import Layout
from compiler_opt.support.process import loaded_libraries
from compiler_opt.toolchain import emulation

_MONTH = rb"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# Times and dates, as __TIME__, __DATE__, `date -I` and `date` spell them.
_STAMP = re.compile(
    rb"\d\d:\d\d:\d\d|%b [ \d]\d 20\d\d|20\d\d-\d\d-\d\d|[A-Z][a-z]{2} %b [ \d]\d(?= \d\d:)"
    % (_MONTH, _MONTH)
)
_MOST_STAMPS = 100  # More than that are the program's data.


@dataclasses.dataclass(frozen=True)
class Program:
    name: str  # Relative to the build's root.
    path: Path
    directory: Path
    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # Checks the output of the latest run, and returns what is wrong with it.
    verify: Callable[[], str | None] | None = None
    # The cases to measure, if not all: names, and patterns as in --gtest_filter.
    selection: tuple[str, ...] | None = None
    # False for tests that start processes of their own while the program initialises.
    fork_safe: bool = True
    # For a plain command: files to read from and to write to, and the status that means success.
    stdin: Path | None = None
    stdout: Path | None = None
    stderr: Path | None = None  # May be the same file as stdout.
    exit_status: int | None = 0  # None accepts any, and leaves it to `verify`.
    # Compiles it afresh and gives the CPU seconds that took. Only in the process that built it.
    recompile: Callable[[], float] | None = None
    harness: str | None = None  # Its harness's name. None detects it from the executable.
    # Links it again for a seed and a shift, with the build's other code that a traced run of it
    # used. Only in the process that built it.
    relink: Callable[[int, int, Trace | None], Layout] | None = None

    @functools.cached_property
    def modules(self) -> list[Path]:
        """The executable and the shared libraries that it needs."""
        if not self.path.is_file():
            raise UsageError(f"There is no executable {self.path}.")
        if not os.access(self.path, os.X_OK):
            raise UsageError(f"{self.path} is not executable. Try: chmod +x {self.path}")
        if not _core.inspect_module(self.path).dynamic:
            return [self.path]
        return [
            self.path,
            *loaded_libraries(self.path, self.directory, self.environment, self.emulator),
        ]

    @functools.cached_property
    def emulator(self) -> tuple[str, ...]:
        """The command that emulates it if it is for another CPU, and else nothing."""
        foreign = _core.inspect_module(self.path).machine == "aarch64" != platform.machine()
        return emulation.emulator() if foreign else ()

    @property
    def root(self) -> Path:
        """The folder of its build."""
        return self.path.parents[min(len(Path(self.name).parts), len(self.path.parents)) - 1]

    @functools.cached_property
    def facts(self) -> list[_core.ModuleFacts]:
        return [_core.inspect_module(module) for module in self.modules]

    @property
    def instrumented(self) -> bool:
        return any(facts.instrumented for facts in self.facts)

    @functools.cached_property
    def has_own_allocator(self) -> bool:
        own = (
            module
            for module, facts in zip(self.modules, self.facts, strict=True)
            if facts.instrumented or (facts.elf and module == self.path)
        )
        return any(name == "malloc" for each in own for name, *_ in _core.ElfFile(each).functions())

    @functools.cached_property
    def build_stamps(self) -> tuple[bytes, ...]:
        """The times and dates that are compiled into it, which differ from build to build."""
        found: set[bytes] = set()
        for module, facts in zip(self.modules, self.facts, strict=True):
            if facts.elf and (module == self.path or module.is_relative_to(self.root)):
                file = _core.ElfFile(module)
                for name, *_, content in file.sections():
                    if name.startswith((b".rodata", b".data", b".text")):
                        found.update(_STAMP.findall(content))
        return tuple(sorted(found)) if len(found) <= _MOST_STAMPS else ()

    @property
    def takes_runtime(self) -> bool:
        """Whether a library can be preloaded into it."""
        return self.facts[0].dynamic

    def contains(self, text: bytes) -> bool:
        """Whether its files hold the text, which survives stripping and needs no run to see."""
        if text not in self._found:
            modules = zip(self.modules, self.facts, strict=True)
            self._found[text] = any(facts.elf and contains(path, text) for path, facts in modules)
        return self._found[text]

    @functools.cached_property
    def _found(self) -> dict[bytes, bool]:
        return {}


def contains(path: Path, text: bytes) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(text) >= 0
