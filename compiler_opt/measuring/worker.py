"""The part of a pair that runs on a Dask worker."""

import contextlib
import dataclasses
import functools
import platform
from collections.abc import Callable
from pathlib import Path

from compiler_opt.engines.cpu import performance_cores
from compiler_opt.engines.events import find_event
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import Request
from compiler_opt.measuring.cores import Pinning, exclusive_cpus
from compiler_opt.measuring.pairs import Pair, steering_variables, take_pair
from compiler_opt.model.program import Program
from compiler_opt.results.model import Row
from compiler_opt.support import process
from compiler_opt.support.cache import remembered_hash
from compiler_opt.support.files import scratch_folder

_SYSTEM_FOLDERS = ("lib", "lib64", "usr")

# The arguments of each call to Pair.deliver, and of the one to Pair.finish.
Calls = tuple[list[tuple[int, Row]], list[tuple[float, Pinning]]]


def remote(pair: Pair, mirror_of: Path | None) -> Callable[[], Calls]:
    """Leaves out what cannot be pickled, or is true of this machine only."""

    def portable(request: Request) -> Request:
        environment = {**steering_variables(), **request.program.environment}
        program = dataclasses.replace(
            request.program, environment=environment, recompile=None, relink=None
        )
        counting = dataclasses.replace(request.counting, events={}, cpus=())
        return dataclasses.replace(request, program=program, counting=counting)

    events = pair.requests[0].counting.events
    return functools.partial(
        _serve,
        list(map(portable, pair.requests)),
        pair.pinning,
        {name: (event.type, event.config) for name, event in events.items()},
        {path: remembered_hash(path) for each in pair.requests for path in _shared(each.program)},
        _runtime_hash(),
        mirror_of,
    )


def _serve(
    requests: list[Request],
    pinning: Pinning,
    codes: dict[str, tuple[int, int]],
    hashes: dict[Path, str],
    runtime: str,
    mirror_of: Path | None,
) -> Calls:
    from distributed import get_worker

    host, worker = platform.node(), get_worker()
    key = worker.get_current_task()
    _check_files(hashes, runtime, host)
    events = {name: event for name in codes if (event := find_event(name))}
    for name, code in codes.items():
        if name not in events or (events[name].type, events[name].config) != code:
            raise OptbenchError(f"The worker {host} lacks the event {name}. Use CPUs of one kind.")
    counting = dataclasses.replace(
        requests[0].counting, events=events, cpus=performance_cores() if events else []
    )
    calls: Calls = [], []

    def deliver(position: int, outcome: Row) -> None:
        if getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled":
            raise OptbenchError("The run that asked for this has ended.")
        calls[0].append((position, {**outcome, "host": host}))

    with scratch_folder(mirror_of) if mirror_of else contextlib.nullcontext() as scratch:
        for position, request in enumerate(requests):
            program = dataclasses.replace(
                request.program, directory=scratch or request.program.directory
            )
            requests[position] = dataclasses.replace(request, program=program, counting=counting)
        take_pair(
            Pair(requests, pinning, deliver, lambda *end: calls[1].append(end)),
            exclusive_cpus,
        )
    return calls


def _check_files(hashes: dict[Path, str], runtime: str, host: str) -> None:
    if runtime != _runtime_hash():
        raise OptbenchError(f"The worker {host} has another build of optbench. Install this one.")
    for path, sha256 in hashes.items():
        if not path.is_file() or remembered_hash(path) != sha256:
            raise OptbenchError(
                f"The worker {host} {'has another' if path.is_file() else 'cannot see'} {path}. "
                "Workers need the builds at the same paths, as on a shared file system."
            )


def _shared(program: Program) -> list[Path]:
    """The system's libraries are each machine's own affair."""
    executable, *libraries = program.modules
    return [executable, *(each for each in libraries if each.parts[1] not in _SYSTEM_FOLDERS)]


def _runtime_hash() -> str:
    return remembered_hash(process.native_file("optbench-runtime.so"))
