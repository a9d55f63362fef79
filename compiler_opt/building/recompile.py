"""Times a fresh compile of one executable in a finished Ninja build, and leaves that as it was."""

import contextlib
import dataclasses
import functools
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.advisors.models import Model
from compiler_opt.advisors.server import AdvisorServer, Policies
from compiler_opt.building.commands.record import RecordedCommand, recorded_command
from compiler_opt.building.commands.repeating import repeat
from compiler_opt.building.ninja import Ninja
from compiler_opt.errors import OptbenchError
from compiler_opt.support import build_dirs, threads
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE

_COSTS_VARIABLE = "OPTBENCH_COSTS"  # Names a file, to which each launcher adds its microseconds.
_CODE = re.compile(r"\.(o|obj|pch|gch|a|so(\.\d+)*(\.TOC)?)$")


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
        environment = {**self.ninja.environment, _COSTS_VARIABLE: str(log), "CCACHE_DISABLE": "1"}

        def make(command: RecordedCommand) -> None:
            with tempfile.TemporaryDirectory(dir=ours) as folder:
                repeat(command, Path(folder, command.output.name), environment)

        serving: dict[str, float] = {}
        with contextlib.ExitStack() as stack:
            if self.models:
                server = stack.enter_context(
                    AdvisorServer(Policies(self.models), ours / "channels")
                )
                environment[ADVISOR_VARIABLE], serving = server.address, server.cpu_seconds
            threads.for_each(make, self._commands, self.jobs or threads.usable_cores())
        return sum(map(int, log.read_text().split())) / 1e6 + sum(serving.values())

    @functools.cached_property
    def _commands(self) -> list[RecordedCommand]:
        """Those of the executable, and of the objects and libraries in it but for a harness's."""
        build = self.ninja.directory
        target = os.path.relpath(self.executable, build)
        inputs = self.ninja.inputs([target], _CODE.search)
        # GN links against a library's table of contents, which is made with the library.
        made = {name: recorded_command(build, build / name.removesuffix(".TOC")) for name in inputs}

        @functools.cache
        def is_own(name: str) -> bool:
            if (command := made.get(name)) and command.kind != "link":
                return not command.is_harness
            return name == target or any(map(is_own, inputs.get(name, ())))

        own = {each.output: each for name, each in made.items() if each and is_own(name)}
        if not own:
            raise OptbenchError(f"Cannot time the compile of {target}: clang did not run.")
        return list(own.values())
