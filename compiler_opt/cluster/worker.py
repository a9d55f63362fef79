"""The part of a pair that runs on a Dask worker."""

import contextlib
import dataclasses
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from compiler_opt.cache.store import remembered_hash
from compiler_opt.cluster.connection import Lack, refusal
from compiler_opt.cluster.mirror import Mirror, Needs
from compiler_opt.cluster.shipping import Sender, own_modules
from compiler_opt.engines.cpu import performance_cores
from compiler_opt.engines.events import find_event
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.harnesses.base import Request
from compiler_opt.harnesses.outcome import (
    Outcome,
)
from compiler_opt.measuring.schedule.cores import Pinning, exclusive_cpus
from compiler_opt.measuring.schedule.pairs import Pair, steering_variables, take_pair
from compiler_opt.support import process
from compiler_opt.support.files import scratch_folder


class TakenPair(NamedTuple):
    """What the sender's pair is to receive, and the arguments of its `finish`."""

    outcomes: list[tuple[int, int, Outcome]]
    seconds: float
    pinning: Pinning


class _WorkerPair(Pair):
    def __init__(self, task: "WorkerTask", requests: Sequence[Request]) -> None:
        from distributed import get_worker

        super().__init__(requests, task.pinning, patient=task.patient)
        self._worker = get_worker()
        self._key = self._worker.get_current_task()

    def receive(self, position: int, index: int, outcome: Outcome) -> None:
        if getattr(self._worker.state.tasks.get(self._key), "state", "cancelled") == "cancelled":
            raise OptbenchError("The run that asked for this has ended.")
        super().receive(position, index, msgspec.structs.replace(outcome, host=platform.node()))


@dataclasses.dataclass(frozen=True)
class WorkerTask:
    """A pair, without what cannot be pickled or is true of the sender's machine only."""

    requests: Sequence[Request]
    pinning: Pinning
    patient: bool
    codes: Mapping[str, tuple[int, int]]  # Each event's type and config.
    modules: Sequence[Sequence[Path]]  # Each request's executable and own libraries.
    runtime: str
    run: str
    in_scratch: bool  # Whether the programs run in a scratch copy of their folder.
    named: Needs
    whole: Needs | None = None
    contents: Mapping[str, bytes] = dataclasses.field(default_factory=dict)

    def serve(self) -> TakenPair | Lack:
        from distributed import get_worker

        if self.runtime != _runtime_hash():
            raise refusal("has another build of optbench. Install this one")
        mirror, requests = Mirror(self.run), self.requests
        if not _is_here(self.named):
            code = {module for modules in self.modules for module in modules}
            lacking = mirror.fill(self.whole, self.contents, code) if self.whole else set()
            if lacking or not self.whole:
                return Lack(get_worker().address, lacking)
            requests = [
                self._moved(request, modules, mirror)
                for request, modules in zip(requests, self.modules, strict=True)
            ]
        taken = self._take(requests)
        outcomes = [
            (
                position,
                index,
                msgspec.convert(mirror.unmoved(msgspec.to_builtins(each)), type(each)),
            )
            for position, index, each in taken.outcomes
        ]
        return taken._replace(outcomes=outcomes)

    def _moved(self, request: Request, modules: Sequence[Path], mirror: Mirror) -> Request:
        program = mirror.moved(request.program, self.named)
        if libraries := [str(mirror.place(each.parent)) for each in modules[1:]]:
            others = {**os.environ, **program.environment}.get("LD_LIBRARY_PATH")
            path = ":".join(filter(None, dict.fromkeys([*libraries, others])))
            environment = {**program.environment, "LD_LIBRARY_PATH": path}
            program = dataclasses.replace(program, environment=environment)
        try:
            loaded = set(map(remembered_hash, program.modules))
        except UsageError as error:
            raise refusal(f"lacks a part of this system. {str(error).rstrip('.')}") from None
        for module in modules:
            if self.named.files[module].sha256 not in loaded:
                raise refusal(f"has another {module}, which it would run. Install this one there")
        return dataclasses.replace(request, program=program)

    def _take(self, requests: Sequence[Request]) -> TakenPair:
        events = {name: event for name in self.codes if (event := find_event(name))}
        for name, code in self.codes.items():
            if name not in events or (events[name].type, events[name].config) != code:
                raise refusal(f"lacks the event {name}. Use CPUs of one kind")
        counting = dataclasses.replace(
            requests[0].counting, events=events, cpus=performance_cores() if events else []
        )
        folder = requests[0].program.directory
        with scratch_folder(folder) if self.in_scratch else contextlib.nullcontext() as scratch:
            requests = [
                dataclasses.replace(_in(scratch, each), counting=counting) for each in requests
            ]
            pair = _WorkerPair(self, requests)
            seconds, pinning = take_pair(pair, exclusive_cpus)
        return TakenPair(pair.outcomes, seconds, pinning)


def task_for(pair: Pair, sender: Sender, run: str, mirror_of: Path | None) -> WorkerTask:
    def portable(request: Request) -> Request:
        environment = {**steering_variables(), **request.program.environment}
        program = dataclasses.replace(
            request.program, environment=environment, recompile=None, relink=None
        )
        counting = dataclasses.replace(request.counting, events={}, cpus=())
        return _in(mirror_of, dataclasses.replace(request, program=program, counting=counting))

    requests, events = list(map(portable, pair.requests)), pair.requests[0].counting.events
    modules = [own_modules(each.program) for each in pair.requests]
    return WorkerTask(
        requests,
        pair.pinning,
        pair.patient,
        {name: (event.type, event.config) for name, event in events.items()},
        modules,
        _runtime_hash(),
        run,
        mirror_of is not None,
        sender.named(requests, {module for each in modules for module in each}),
    )


def _in(folder: Path | None, request: Request) -> Request:
    program = dataclasses.replace(request.program, directory=folder or request.program.directory)
    return dataclasses.replace(request, program=program)


def _is_here(needs: Needs) -> bool:
    """Whether this machine has the very same files, as it does on a shared file system."""
    try:
        same = all(remembered_hash(path) == file.sha256 for path, file in needs.files.items())
        return same and all(map(Path.is_dir, needs.folders))
    except OSError:
        return False


def _runtime_hash() -> str:
    return remembered_hash(process.native_file("optbench-runtime.so"))
