"""The code generation of one file, as a task for a cluster's worker."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.errors import UsageError
from compiler_opt.support import process
from compiler_opt.support.cache import remembered_hash
from compiler_opt.support.cluster import Lack, kept_open, refusal
from compiler_opt.support.files import scratch_folder
from compiler_opt.support.mirror import Mirror, Needs
from compiler_opt.toolchain.advisors.kinds import KINDS
from compiler_opt.toolchain.advisors.models import Model
from compiler_opt.toolchain.advisors.server import AdvisorServer, Policies, transcript_file
from compiler_opt.toolchain.clang import identity_of
from compiler_opt.toolchain.launcher import ADVISOR_VARIABLE

_starting = threading.Lock()
_advisors: dict[tuple[str, str], str] = {}  # Their addresses, by run and Generation.advice.


class Generated(NamedTuple):
    output: bytes
    transcript: bytes


@dataclasses.dataclass(frozen=True)
class Generation:
    run: str
    words: Sequence[str]  # A command for `clang -cc1`, with its input last.
    directory: Path
    ir: bytes
    clang_sha256: str
    models: Sequence[Model]
    advice: str  # Changes with what the models would reply.
    needs: Needs  # What the command names, the models, and a compiler that is not the system's.
    contents: Mapping[str, bytes] = dataclasses.field(default_factory=dict)

    def serve(self) -> Generated | Lack:
        from distributed import get_worker

        mirror = Mirror(self.run)
        if lacking := mirror.fill(self.needs, self.contents):
            return Lack(get_worker().address, lacking)
        for path, file in self.needs.files.items():
            if remembered_hash(mirror.place(path)) != file.sha256:
                raise refusal(f"has {path} as it was earlier in this run")
        words = list(mirror.moved(self.words, self.needs))
        if _identity(self.run, Path(words[0])) != self.clang_sha256:
            raise refusal(f"lacks {self.words[0]}, or has another. Install this one there")
        env = {ADVISOR_VARIABLE: self._advisor(mirror)} if self.models else {}
        with scratch_folder() as scratch:
            output = words[words.index("-o") + 1] = str(scratch / "output")
            transcript = transcript_file(output)
            source = transcript.with_name(Path(words.pop()).name)
            source.parent.mkdir()
            source.write_bytes(self.ir)
            argv = [
                str(process.native_file("optbench-launcher")),
                "--offloaded",
                *words,
                str(source),
            ]
            done = process.capture(argv, cwd=mirror.place(self.directory), env=env)
            if not done.ok:
                said = mirror.unmoved(done.text).partition("\n")[0] or done.failure
                raise refusal(f"says: {said.rstrip('.')}")
            return Generated(Path(output).read_bytes(), transcript.read_bytes() if env else b"")

    def _advisor(self, mirror: Mirror) -> str:
        """Its address. A model takes long to load, so it stays until the run ends."""

        def moved(model: Model) -> Model:
            paths = {name: each for name, each in vars(model).items() if isinstance(each, Path)}
            places = {name: mirror.place(path) for name, path in paths.items()}
            return dataclasses.replace(model, kind=KINDS[model.kind.key], **places)  # type: ignore[arg-type]

        with _starting:
            if (self.run, self.advice) not in _advisors:
                server = AdvisorServer(Policies(map(moved, self.models)), mirror.root / "channels")
                stack = kept_open.setdefault(self.run, contextlib.ExitStack())
                _advisors[self.run, self.advice] = stack.enter_context(server).address
                stack.callback(_advisors.pop, (self.run, self.advice))
            return _advisors[self.run, self.advice]


@functools.lru_cache(maxsize=16)
def _identity(run: str, clang: Path) -> str | None:
    """Looked up once in a run."""
    try:
        return identity_of(clang, clang.parent)
    except (OSError, UsageError):
        return None
