"""A pair runs the same cases in each variant, back to back or together, in fresh processes."""

import concurrent.futures
import contextlib
import dataclasses
import errno
import functools
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from compiler_opt import _core
from compiler_opt.harnesses.base import Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.side_by_side import Task, run_side_by_side
from compiler_opt.measuring.schedule.cores import Pinning, ThreadWatch, local_cpus
from compiler_opt.model.layout import Layout
from compiler_opt.results.model import Row

WITHDRAWN = -2  # In place of a case's index: the program's output was wrong.

_FULL_BELOW_BYTES = 1 << 16
_STEERING = ("LD_", "GLIBC_", "MALLOC_", "OMP_", "KMP_", "ASAN_", "BENCHMARK_", "GTEST_")

# Gets a request's position in its pair, and a line from the harness.
Deliver = Callable[[int, Row], None]
Reserve = Callable[[Pinning], contextlib.AbstractContextManager[Sequence[int]]]


@dataclasses.dataclass(frozen=True)
class Pair:
    requests: Sequence[Request]  # In the order to run them.
    pinning: Pinning
    deliver: Deliver
    # Gets the seconds of the longest request, and the pinning that the cases turned out to need.
    finish: Callable[[float, Pinning], None] = lambda seconds, pinning: None
    cores: int = 1  # How many requests may run at once, if they are traced.
    patient: bool = False  # Whether slices wait for the core's other thread to rest.

    @property
    def layouts(self) -> list[Layout]:
        return [request.layout for request in self.requests if request.layout]


class Executor:
    """Takes pairs on this machine, one after another unless they are steady counts."""

    spreads = False  # Whether other machines take the pairs.

    def run(self, pairs: Iterable[Pair]) -> None:
        traced = []
        for pair in pairs:
            if all(request.trace for request in pair.requests):
                traced.append(pair)
            else:
                with layouts_in_place([pair]):
                    take_pair(pair, local_cpus)
        if traced:
            with layouts_in_place(traced):
                _take_side_by_side(traced)


@contextlib.contextmanager
def layouts_in_place(pairs: Iterable[Pair]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for layout in {layout for pair in pairs for layout in pair.layouts}:
            stack.enter_context(layout.in_place())
        yield


def steering_variables() -> dict[str, str]:
    """The part of our environment that is known to change what a measured program does."""
    return {name: value for name, value in os.environ.items() if name.startswith(_STEERING)}


def take_pair(pair: Pair, reserve: Reserve) -> None:
    with reserve(pair.pinning) as cpus, contextlib.ExitStack() as stack:
        watch = stack.enter_context(ThreadWatch(cpus)) if pair.pinning is Pinning.WATCH else None
        counting = pair.requests[0].counting
        counting = dataclasses.replace(counting, cpus=cpus or counting.cpus)
        requests = [dataclasses.replace(each, counting=counting) for each in pair.requests]
        regime = (
            {"busy_sibling": _core.sibling_is_busy(cpus)}
            if len(cpus) == 1 and counting.timed
            else {}
        )

        def deliver(position: int, outcome: Row) -> None:
            pair.deliver(position, outcome if "status" in outcome else regime | outcome)

        longest = 0.0
        if pair.pinning is Pinning.TOGETHER:
            _run_together(requests, deliver, pair.patient)
        else:
            for position, request in enumerate(requests):
                started = time.monotonic()
                _run(request, functools.partial(deliver, position))
                longest = max(longest, time.monotonic() - started)
    pair.finish(longest, watch.pinning if watch else pair.pinning)


def _take_side_by_side(pairs: Sequence[Pair]) -> None:
    lock = threading.Lock()
    # A failure is final, so one that a neighbour or the tracing may have caused has to wait.
    doubtful: dict[Task, list[Callable[[], None]]] = {}

    def run(pair: Pair, position: int, task: Task) -> None:
        doubtful[task] = []
        was_traced = not task.trace.traces

        def deliver(outcome: Row) -> None:
            if "status" in outcome:
                task.trace.update()
                if not task.alone or (was_traced and task.trace.traces):
                    doubtful[task].append(functools.partial(pair.deliver, position, outcome))
                    return
            with lock:
                pair.deliver(position, outcome)

        _run(pair.requests[position], deliver)

    tasks = [
        Task(
            request.trace,
            {(request.program.path, index) for index in request.chosen},
            functools.partial(run, pair, position),
        )
        for pair in pairs
        for position, request in enumerate(pair.requests)
        if request.trace
    ]
    run_side_by_side(tasks, min(pair.cores for pair in pairs))
    for delivery in (each for task in tasks for each in doubtful.pop(task)):
        delivery()
    for pair in pairs:
        pair.finish(0, pair.pinning)


def _run_together(requests: Sequence[Request], deliver: Deliver, patient: bool) -> None:
    rota = _core.Rota(len(requests), patient)

    def run(seat: int) -> list[Row]:
        outcomes: list[Row] = []
        try:
            _run(dataclasses.replace(requests[seat], seat=(rota, seat)), outcomes.append)
        finally:
            rota.leave(seat)
        return outcomes

    with concurrent.futures.ThreadPoolExecutor(len(requests)) as pool:
        try:
            every = list(pool.map(run, range(len(requests))))
        finally:
            rota.close()  # Only this thread sees Ctrl-C.
    share = rota.busy_share()
    regime = {} if share is None else {"busy_sibling": share > 0.5}
    for seat, outcomes in enumerate(every):
        for outcome in outcomes:
            deliver(seat, outcome if "status" in outcome else outcome | regime)


def _run(request: Request, deliver: Callable[[Row], None]) -> None:
    program = request.program
    unverified: list[Row] = []
    unreported = set(request.chosen)
    cut_short = False

    def receive(outcome: Row) -> None:
        nonlocal cut_short
        unreported.discard(outcome["case"])
        cut_short |= outcome.get("status") in ("crashed", "timeout")
        if "status" in outcome:
            _check_space(program)
        if program.verify and "status" not in outcome:
            unverified.append(outcome)
        else:
            deliver(outcome)

    harness_of(program).follow(request, receive)
    # A program that was cut short may not have written its output.
    if program.verify and not cut_short and (wrong := program.verify()):
        _check_space(program)
        cases = [WITHDRAWN, *(outcome["case"] for outcome in unverified)]
        unverified = [{"case": case, "status": "wrong_output", "message": wrong} for case in cases]
    for outcome in unverified:
        deliver(outcome)
    for index in sorted(unreported):
        deliver({"case": index, "status": "missing", "message": "it was not reported"})


def _check_space(program: Program) -> None:
    """A case that could not write its files has not failed, and must not be kept as if it had."""
    for folder in (program.directory, tempfile.gettempdir()):
        usage = shutil.disk_usage(folder)
        if usage.total and usage.free < _FULL_BELOW_BYTES and os.access(folder, os.W_OK):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
