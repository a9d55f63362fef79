"""A turn runs the same cases in each variant, back to back, in fresh processes."""

import contextlib
import dataclasses
import errno
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import Harness, Limits, Request
from compiler_opt.measuring.cores import Need, ThreadWatch, local_cpus
from compiler_opt.model.program import Program
from compiler_opt.results.model import Row

WITHDRAWN = -2  # In place of a case's index: the program's output was wrong.

_FULL_BELOW_BYTES = 1 << 16
_STEERING = ("LD_", "GLIBC_", "MALLOC_", "OMP_", "KMP_", "ASAN_", "BENCHMARK_", "GTEST_")

# Gets a visit's position in its turn, and a line from the harness.
Deliver = Callable[[int, Row], None]
Reserve = Callable[[Need], contextlib.AbstractContextManager[Sequence[int]]]


@dataclasses.dataclass(frozen=True)
class Visit:
    program: Program
    harness: Harness
    cases: Sequence[str]
    chosen: Sequence[int]


@dataclasses.dataclass(frozen=True)
class Turn:
    visits: Sequence[Visit]  # In the order to run them.
    counting: Pass
    limits: Limits
    warmups: int = 0
    need: Need = Need.FREE
    profile: bool = False


@dataclasses.dataclass(frozen=True)
class Seen:
    seconds: float  # Of the longest visit.
    need: Need


@dataclasses.dataclass(frozen=True)
class Task:
    turn: Turn
    deliver: Deliver
    finish: Callable[[Seen], None]


class Executor:
    """Takes turns on this machine, one after another."""

    spreads = False

    def run(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            task.finish(take_turn(task.turn, task.deliver, local_cpus))


def steering_variables() -> dict[str, str]:
    """The part of our environment that is known to change what a measured program does."""
    return {name: value for name, value in os.environ.items() if name.startswith(_STEERING)}


def take_turn(turn: Turn, deliver: Deliver, reserve: Reserve) -> Seen:
    failed: set[tuple[int, int]] = set()

    def only_failures(position: int, outcome: Row) -> None:
        if "status" in outcome:
            failed.add((position, outcome["case"]))
            deliver(position, outcome)

    def visit_all(need: Need, receive: Deliver) -> Seen:
        longest = 0.0
        with contextlib.ExitStack() as stack:
            cpus = stack.enter_context(reserve(need))
            watch = stack.enter_context(ThreadWatch(cpus)) if need is Need.UNKNOWN else None
            counting = dataclasses.replace(turn.counting, cpus=cpus or turn.counting.cpus)
            for position, visit in enumerate(turn.visits):
                chosen = [index for index in visit.chosen if (position, index) not in failed]
                started = time.monotonic()
                if chosen:
                    _visit(turn, position, chosen, counting, receive)
                longest = max(longest, time.monotonic() - started)
        return Seen(longest, watch.need if watch else need)

    need = turn.need
    for _ in range(turn.warmups):
        need = visit_all(need, only_failures).need
    return visit_all(need, deliver)


def _visit(turn: Turn, position: int, chosen: list[int], counting: Pass, deliver: Deliver) -> None:
    visit = turn.visits[position]
    program = visit.program
    if counting.of_executable:
        counts = counting.of_executable(program)
        for index in chosen:
            deliver(position, {"case": index, "counts": counts})
        return

    unverified: list[Row] = []
    unreported = set(chosen)
    cut_short = False
    # The file has no name, so that a kill leaves nothing behind.
    with tempfile.TemporaryFile() as log:

        def read_new() -> None:
            nonlocal cut_short
            for line in log:
                if not line.endswith(b"\n"):
                    log.seek(-len(line), os.SEEK_CUR)
                    break
                outcome = json.loads(line)
                unreported.discard(outcome["case"])
                cut_short |= outcome.get("status") in ("crashed", "timeout")
                if "status" in outcome:
                    _check_space(program)
                if program.verify and "status" not in outcome:
                    unverified.append(outcome)
                else:
                    deliver(position, outcome)

        path = Path(f"/proc/{os.getpid()}/fd/{log.fileno()}")
        visit.harness.run(
            Request(
                program, visit.cases, chosen, counting, turn.limits, path, read_new, turn.profile
            )
        )
        read_new()

    # A program that was cut short may not have written its output.
    if program.verify and not cut_short and (wrong := program.verify()):
        _check_space(program)
        cases = [WITHDRAWN, *(outcome["case"] for outcome in unverified)]
        unverified = [{"case": case, "status": "wrong_output", "message": wrong} for case in cases]
    for outcome in unverified:
        deliver(position, outcome)
    for index in sorted(unreported):
        deliver(position, {"case": index, "status": "missing", "message": "it was not reported"})


def _check_space(program: Program) -> None:
    """A case that could not write its files has not failed, and must not be kept as if it had."""
    for folder in (program.directory, tempfile.gettempdir()):
        usage = shutil.disk_usage(folder)
        if usage.total and usage.free < _FULL_BELOW_BYTES and os.access(folder, os.W_OK):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
