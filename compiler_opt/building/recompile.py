"""Times a fresh compile of one executable in a finished Ninja build, and leaves that as it was."""

import contextlib
import dataclasses
import functools
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.advisors.models import Model
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.ninja import Ninja
from compiler_opt.errors import OptbenchError
from compiler_opt.support import build_dirs
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE, HARNESS_MARKERS

_COSTS_VARIABLE = "OPTBENCH_COSTS"  # Each launcher appends its CPU microseconds and its output.
_OBJECT = re.compile(r"\.(o|obj|pch|gch)$")
_LIBRARY = re.compile(r"\.(a|so(\.\d+)*(\.TOC)?)$")


@dataclasses.dataclass(frozen=True)
class Recompile:
    """A call gives the CPU seconds of the compiler, the linker and served advisors."""

    ninja: Ninja
    models: Sequence[Model]  # To be served.
    jobs: int | None
    executable: Path

    def __call__(self) -> float:
        ours = self.ninja.directory / build_dirs.MARKER
        log = ours / "costs"
        log.write_bytes(b"")
        environment = {_COSTS_VARIABLE: str(log), "CCACHE_DISABLE": "1"}
        costs: list[tuple[str, float]] = []
        with self._set_aside(ours / "aside"), contextlib.ExitStack() as stack:
            if self.models:
                server = AdvisorServer(Policies(self.models), ours / "channels")
                stack.callback(lambda: costs.extend(server.cpu_seconds.items()))
                environment[ADVISOR_VARIABLE] = stack.enter_context(server).address
            jobs = self.jobs or len(os.sched_getaffinity(0))
            done = self.ninja.run([f"-j{jobs}", self._target], **environment)
            if not done.ok:
                raise OptbenchError(f"Compiling {self._target} again failed:\n{done.text[-3000:]}")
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
        return os.path.relpath(self.executable, self.ninja.directory)

    @functools.cached_property
    def _own_files(self) -> list[Path]:
        """The executable, and the objects and libraries in it that are not a harness's."""
        inputs = self.ninja.inputs([self._target], _is_code)

        @functools.cache
        def is_own(name: str) -> bool:
            if not inputs.get(name):
                return False
            if _OBJECT.search(name):
                folder = (self.ninja.directory / inputs[name][0]).parent
                return not any((folder / marker).exists() for marker in HARNESS_MARKERS)
            return name == self._target or any(map(is_own, inputs[name]))

        # GN links against a library's table of contents, which is made with the library.
        names = {
            each for name in filter(is_own, inputs) for each in (name, name.removesuffix(".TOC"))
        }
        paths = {Path(os.path.normpath(self.ninja.directory / name)) for name in names}
        return sorted(path for path in paths if path.is_relative_to(self.ninja.directory))

    @contextlib.contextmanager
    def _set_aside(self, folder: Path) -> Iterator[None]:
        """The originals return with their time stamps, so that nothing else is out of date."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        rules = self.ninja.directory / "build.ninja"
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


def _is_code(name: str) -> bool:
    return bool(_OBJECT.search(name) or _LIBRARY.search(name))
