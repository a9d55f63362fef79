"""The part of a turn that runs on a Dask worker."""

import contextlib
import dataclasses
import functools
import platform
from pathlib import Path

from compiler_opt.engines.cpu import performance_cores
from compiler_opt.engines.events import find_event
from compiler_opt.errors import OptbenchError
from compiler_opt.measuring.cores import exclusive_cpus
from compiler_opt.measuring.scratch import mirror
from compiler_opt.measuring.turns import Seen, Turn, Visit, steering_variables, take_turn
from compiler_opt.model.program import Program
from compiler_opt.results.model import Row
from compiler_opt.support import process
from compiler_opt.support.files import file_hash

_SYSTEM_FOLDERS = ("lib", "lib64", "usr")

Served = tuple[list[tuple[int, Row]], Seen]


@dataclasses.dataclass(frozen=True)
class Order:
    turn: Turn
    events: dict[str, tuple[int, int]]  # The type and config that the result will name.
    hashes: dict[Path, str]  # Of each executable, and of the libraries that were built with it.
    runtime: str
    mirror_of: Path | None


def order_for(turn: Turn, mirror_of: Path | None) -> Order:
    """Leaves out what cannot be pickled, or is true of this machine only."""

    def portable(visit: Visit) -> Visit:
        environment = {**steering_variables(), **visit.program.environment}
        program = dataclasses.replace(visit.program, environment=environment, recompile=None)
        return Visit(program, type(visit.harness)(), visit.cases, visit.chosen)

    visits = list(map(portable, turn.visits))
    counting = dataclasses.replace(turn.counting, events={}, cpus=())
    return Order(
        dataclasses.replace(turn, visits=visits, counting=counting),
        {name: (event.type, event.config) for name, event in turn.counting.events.items()},
        {path: _hash(path) for each in turn.visits for path in _shared_files(each.program)},
        _runtime_hash(),
        mirror_of,
    )


def serve(order: Order) -> Served:
    from distributed import get_worker

    host, worker = platform.node(), get_worker()
    key = worker.get_current_task()
    _check_files(order, host)
    outcomes: list[tuple[int, Row]] = []

    def deliver(position: int, outcome: Row) -> None:
        if getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled":
            raise OptbenchError("The run that asked for this has ended.")
        outcomes.append((position, {**outcome, "host": host}))

    turn = _for_this_cpu(order, host)
    with contextlib.ExitStack() as stack:
        if order.mirror_of:
            directory = stack.enter_context(mirror(order.mirror_of))
            visits = [
                dataclasses.replace(v, program=dataclasses.replace(v.program, directory=directory))
                for v in turn.visits
            ]
            turn = dataclasses.replace(turn, visits=visits)
        return outcomes, take_turn(turn, deliver, exclusive_cpus)


def _for_this_cpu(order: Order, host: str) -> Turn:
    events = {}
    for name, code in order.events.items():
        event = find_event(name)
        if event is None or (event.type, event.config) != code:
            raise OptbenchError(f"The worker {host} lacks the event {name}. Use CPUs of one kind.")
        events[name] = event
    cpus = performance_cores() if events else []
    counting = dataclasses.replace(order.turn.counting, events=events, cpus=cpus)
    return dataclasses.replace(order.turn, counting=counting)


def _check_files(order: Order, host: str) -> None:
    if order.runtime != _runtime_hash():
        raise OptbenchError(f"The worker {host} has another build of optbench. Install this one.")
    for path, sha256 in order.hashes.items():
        if not path.is_file() or _hash(path) != sha256:
            raise OptbenchError(
                f"The worker {host} {'has another' if path.is_file() else 'cannot see'} {path}. "
                "Workers need the builds at the same paths, as on a shared file system."
            )


def _shared_files(program: Program) -> list[Path]:
    """The system's libraries are each machine's own affair."""
    executable, *libraries = program.modules
    return [executable, *(each for each in libraries if each.parts[1] not in _SYSTEM_FOLDERS)]


def _runtime_hash() -> str:
    return _hash(process.native_file("optbench-runtime.so"))


def _hash(path: Path) -> str:
    status = path.stat()
    return _hash_of_version(path, status.st_ctime_ns, status.st_size)


@functools.lru_cache(maxsize=1 << 14)
def _hash_of_version(path: Path, changed: int, size: int) -> str:
    return file_hash(path)
