"""Hands the code generation of a build's replayed compiles to a cluster.

Each launcher connects, and gets "yes" when a core is free for it. To have code generated, it sends
the output's path, and leaves in OUTPUT.replay/job these words, each ending in a NUL: its directory,
"served" or nothing, a count, that many files that the command reads, and the command. We answer
"no", or write the output and any transcript and answer "yes". It then says whether this machine's
advisor has given the same replies. Whatever no worker has done, the launcher does itself.
"""

import contextlib
import dataclasses
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.building.compilers import Compiler
from compiler_opt.building.offloaded import Generated, Generation
from compiler_opt.errors import OptbenchError
from compiler_opt.support import cache, console, mirror, process
from compiler_opt.support.cluster import Cluster, Lack
from compiler_opt.support.files import write_atomically
from compiler_opt.support.listener import Listener, read_line, send_line
from compiler_opt.toolchain.advisors.models import saved_model_files
from compiler_opt.toolchain.advisors.server import Policies, transcript_file

VARIABLE = "OPTBENCH_OFFLOAD"


class Offloader:
    def __init__(
        self, cluster: Cluster, compiler: Compiler, policies: Policies, cores: int
    ) -> None:
        self._cluster, self._compiler, self._policies = cluster, compiler, policies
        self._room = 2 * cluster.threads()  # So that a worker has its next task when one ends.
        self.jobs = cores + self._room
        self._cores, self._tasks = threading.Semaphore(cores), threading.Semaphore(self._room)
        self._memo = cache.Memo(cache.cache_dir() / "hashes.msgpack")
        clang = compiler.clang.cc
        own = map(os.path.normpath, [clang, *process.loaded_libraries(clang)])
        self._own = [Path(each) for each in own if not mirror.SYSTEM.match(each)]
        self._done: list[str] = []
        self._faults: list[str] = []

    @contextlib.contextmanager
    def listening(self) -> Iterator[str]:
        """Gives the address for the launchers."""
        self._listener = Listener(self._talk)
        try:
            yield self._listener.address
        finally:
            self._listener.stop("optbench stopped before this command ended.")
        if count := len(self._done):
            console.note(f"Workers generated the code of {count:,} file{'s' * (count > 1)}.")
        if self._faults:
            console.warn(
                f"This machine had to generate code in a worker's place. {self._faults[0]}"
            )

    def _talk(self, launcher: socket.socket) -> None:
        with self._cores:
            send_line(launcher, "yes")
            while output := read_line(launcher):
                done = self._offload(output)
                send_line(launcher, "yes" if done else "no")
                verdict = done and read_line(launcher)
                if verdict == "yes":
                    self._done.append(output)
                elif verdict:
                    self._faults.append("The policy's replies there differ from those here.")

    def _offload(self, output: str) -> bool:
        if not self._tasks.acquire(blocking=False):
            return False
        self._cores.release()
        try:
            if made := self._generate(self._task(output)):
                write_atomically(Path(output), made.output)
                transcript_file(output).write_bytes(made.transcript)
            return bool(made)
        except (OptbenchError, OSError) as error:
            self._faults.append(str(error))
            return False
        finally:
            self._tasks.release()
            self._cores.acquire()

    def _task(self, output: str) -> Generation:
        job = transcript_file(output).with_name("job").read_bytes()
        place, served, count, *rest = os.fsdecode(job).split("\0")[:-1]
        (*named, ir), words = rest[: int(count)], rest[int(count) :]
        models = list(self._policies.models.values()) if served else []
        self._policies.wait_until_loaded()
        files = [*(Path(place, name) for name in named), *self._own]
        for model in models:
            files += filter(None, [model.script, model.tflite])
            files += saved_model_files(model.saved_model) if model.saved_model else []
        files += (
            Path(each) for each in self._policies.files if served and "-packages/" not in each
        )
        words[0] = str(self._compiler.clang.cc)
        spellings = {name for name in [*named, *map(str, self._own)] if name.startswith("/")}
        return Generation(
            self._cluster.run,
            words,
            Path(place),
            Path(ir).read_bytes(),
            self._compiler.clang.sha256,
            models,
            self._compiler.served_hash or "",
            mirror.Needs(mirror.described(files, self._memo), [Path(place)], spellings),
        )

    def _generate(self, task: Generation) -> Generated | None:
        """None once the cluster has no worker."""
        self._cluster.has_mirrors = True
        future, answer = None, None
        try:
            while not self._listener.stopping and self._cluster.threads():
                future = future or self._cluster.submit(task.serve, answer)
                if not (answer := self._cluster.result(future)):
                    continue
                if not isinstance(answer, Lack):
                    return Generated(*answer)
                future.release()
                contents, future = mirror.parcel(task.needs, answer.hashes), None
                if not answer.hashes & contents.keys():
                    raise OptbenchError("A file that it needs has changed during the build.")
                task = dataclasses.replace(task, contents=contents)
            return None
        finally:
            if future:
                future.release()
