"""Times a fresh compile of one executable in a finished Ninja build, and leaves that as it was."""

import contextlib
import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compiler_opt.errors import OptbenchError
from compiler_opt.support import build_dirs, process
from compiler_opt.toolchain.advisors.models import Model
from compiler_opt.toolchain.advisors.server import AdvisorServer
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, HARNESS_MARKERS

_COSTS_VARIABLE = "OPTBENCH_COSTS"  # Each launcher appends its CPU microseconds and its output.
_OBJECT = re.compile(r"\.(o|obj|pch|gch)$")
_LIBRARY = re.compile(r"\.(a|so(\.\d+)*(\.TOC)?)$")
_TARGETS_A_QUERY = 5000  # Within the limit on a command line.


@dataclasses.dataclass(frozen=True)
class Recompile:
    """A call gives the CPU seconds of the compiler, the linker and a served advisor."""

    directory: Path
    ninja: str
    environment: Mapping[str, str]
    model: Model | None  # To be served.
    jobs: int | None
    executable: Path

    def __call__(self) -> float:
        ours = self.directory / build_dirs.MARKER
        log = ours / "costs"
        log.write_bytes(b"")
        environment = {_COSTS_VARIABLE: str(log), "CCACHE_DISABLE": "1"}
        costs: list[tuple[str, float]] = []
        with self._set_aside(ours / "aside"), contextlib.ExitStack() as stack:
            if self.model:
                server = AdvisorServer(self.model, ours / "channels")
                stack.callback(lambda: costs.extend(server.cpu_seconds.items()))
                environment[ADVISOR_VARIABLE] = stack.enter_context(server).address
            jobs = self.jobs or len(os.sched_getaffinity(0))
            self._ninja([f"-j{jobs}", self._target], environment)
        for line in os.fsdecode(log.read_bytes()).splitlines():
            microseconds, _, output = line.partition(" ")
            costs.append((output, int(microseconds) / 1e6))

        # Ninja may also have relinked a tool that uses one of the libraries.
        wanted = {path.resolve() for path in self._own_files}
        seconds = [cost for output, cost in costs if Path(output).resolve() in wanted]
        if not seconds:
            raise OptbenchError(f"Cannot time the compile of {self._target}: clang did not run.")
        return sum(seconds)

    @property
    def _target(self) -> str:
        return os.path.relpath(self.executable, self.directory)

    @functools.cached_property
    def _own_files(self) -> list[Path]:
        """The executable, and the objects and libraries in it that are not a harness's."""
        inputs: dict[str, list[str]] = {}
        pending = [self._target]
        while pending:
            asked, pending = pending[:_TARGETS_A_QUERY], pending[_TARGETS_A_QUERY:]
            found = _read_query(self._ninja(["-t", "query", *asked]))
            inputs |= found
            parts = (each for names in found.values() for each in names if _is_code(each))
            pending = [name for name in dict.fromkeys([*pending, *parts]) if name not in inputs]

        @functools.cache
        def is_own(name: str) -> bool:
            if not inputs.get(name):
                return False
            if _OBJECT.search(name):
                folder = (self.directory / inputs[name][0]).parent
                return not any((folder / marker).exists() for marker in HARNESS_MARKERS)
            return name == self._target or any(map(is_own, inputs[name]))

        # GN links against a library's table of contents, which is made with the library.
        names = {
            each for name in filter(is_own, inputs) for each in (name, name.removesuffix(".TOC"))
        }
        paths = {Path(os.path.normpath(self.directory / name)) for name in names}
        return sorted(path for path in paths if path.is_relative_to(self.directory))

    @contextlib.contextmanager
    def _set_aside(self, folder: Path) -> Iterator[None]:
        """The originals return with their time stamps, so that nothing else is out of date."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        rules = self.directory / "build.ninja"
        before = rules.stat().st_mtime_ns
        places = {folder / str(number): path for number, path in enumerate(self._own_files)}
        try:
            for place, path in places.items():
                path.rename(place)
            yield
        finally:
            # Ninja would take the originals for the work of the new rules.
            if rules.stat().st_mtime_ns != before:
                raise OptbenchError("The project changed during the run. Run it again.")
            for place in folder.iterdir():
                place.replace(places[place])

    def _ninja(self, arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
        env = {**self.environment, **(environment or {})}
        output = process.capture([self.ninja, *arguments], cwd=self.directory, env=env)
        if not output.ok:
            raise OptbenchError(f"Compiling {self._target} again failed:\n{output.text[-3000:]}")
        return output.text


def _is_code(name: str) -> bool:
    return bool(_OBJECT.search(name) or _LIBRARY.search(name))


def _read_query(text: str) -> dict[str, list[str]]:
    """What each file is made from, by `ninja -t query`, without what only has to come first."""
    inputs: dict[str, list[str]] = {}
    current: list[str] = []
    listing_inputs = False
    for line in text.splitlines():
        if not line.startswith(" "):
            current = inputs.setdefault(line.removesuffix(":"), [])
        elif not line.startswith("    "):
            listing_inputs = line.startswith("  input: ") and line != "  input: phony"
        elif listing_inputs and not line.startswith("    || "):
            current.append(line[4:].removeprefix("| "))
    return inputs
