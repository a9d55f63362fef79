"""A pair runs the same cases in each variant, back to back or together, in fresh processes.

Each outcome goes from the harness to `_RequestRun`, which checks it, and on to `Pair.receive`.
"""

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
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from compiler_opt import _core
from compiler_opt.harnesses.base import Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.side_by_side import TracedTask, run_side_by_side
from compiler_opt.measuring.schedule.cores import ON_ONE, Pinning, ThreadWatch, load, local_cpus
from compiler_opt.model.layout import Layout
from compiler_opt.results.model import Failure

WITHDRAWN = -2  # This index says that the whole program's output was wrong.

_FULL_BELOW_BYTES = 1 << 16
_STEERING = ("LD_", "GLIBC_", "MALLOC_", "OMP_", "KMP_", "ASAN_", "BENCHMARK_", "GTEST_")

_receiving = threading.Lock()  # Requests may run side by side, but pairs receive one at a time.

Reserve = Callable[[Pinning], contextlib.AbstractContextManager[Sequence[int]]]


@dataclasses.dataclass(eq=False)
class Pair:
    """Collects its outcomes. A subclass may act on each at once instead."""

    requests: Sequence[Request]  # In the order to run them.
    pinning: Pinning
    _: dataclasses.KW_ONLY
    cores: int = 1  # How many requests may run at once, if they are traced.
    patient: bool = False  # Whether slices wait for the core's other thread to rest.
    outcomes: list[tuple[int, int, Outcome]] = dataclasses.field(default_factory=list)

    def receive(self, position: int, index: int, outcome: Outcome) -> None:
        """`position` is the request's in this pair, and `index` the case's in its executable."""
        self.outcomes.append((position, index, outcome))

    def finish(self, seconds: float, pinning: Pinning) -> None:
        """Gets the seconds of the longest request, and the pinning that the cases need."""

    @property
    def layouts(self) -> list[Layout]:
        return [request.layout for request in self.requests if request.layout]


class Executor:
    """Takes pairs on this machine, one after another unless they are steady counts."""

    spreads = False  # Whether other machines take the pairs.
    clashes: Mapping[str, Collection[str]] = {}  # The executables that each may not run beside.

    def run(self, pairs: Iterable[Pair]) -> None:
        traced = []
        for pair in pairs:
            if all(request.trace for request in pair.requests):
                traced.append(pair)
            else:
                with layouts_in_place([pair]):
                    pair.finish(*take_pair(pair, local_cpus))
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


def take_pair(pair: Pair, reserve: Reserve) -> tuple[float, Pinning]:
    """Runs its requests, and gives the arguments for `Pair.finish`."""
    with reserve(pair.pinning) as cpus:
        counting = pair.requests[0].counting
        counting = dataclasses.replace(counting, cpus=cpus or counting.cpus)
        requests = [
            dataclasses.replace(each, counting=counting, is_serial=pair.pinning in ON_ONE)
            for each in pair.requests
        ]
        busy, reference = _core.probe_machine(cpus) if counting.goes_by_a_clock else (None, [])
        machine = Reading(busy_sibling=busy if len(cpus) == 1 else None, reference=reference)
        machine.load = load() if counting.timed else 0
        longest, watches = 0.0, []
        if pair.pinning is Pinning.TOGETHER:
            _take_together(pair, requests, machine)
        else:
            for position, request in enumerate(requests):
                started = time.monotonic()
                with contextlib.ExitStack() as stack:
                    if pair.pinning is Pinning.WATCH:  # One variant may be parallel, and one not.
                        watches.append(stack.enter_context(ThreadWatch(cpus)))
                    _RequestRun(pair, position, request, machine).take()
                longest = max(longest, time.monotonic() - started)
    found = {each.pinning for each in watches} or {pair.pinning}
    return longest, Pinning.ALL if Pinning.ALL in found else found.pop()


def _take_side_by_side(pairs: Sequence[Pair]) -> None:
    latest: dict[TracedTask, _RequestRun] = {}

    def run(pair: Pair, position: int, task: TracedTask) -> None:
        latest[task] = _RequestRun(pair, position, pair.requests[position], task=task)
        latest[task].take()

    tasks = [
        TracedTask(
            request.trace,
            {(request.program.path, index) for index in request.chosen},
            functools.partial(run, pair, position),
        )
        for pair in pairs
        for position, request in enumerate(pair.requests)
        if request.trace
    ]
    run_side_by_side(tasks, min(pair.cores for pair in pairs))
    for stands in map(latest.pop, tasks):
        for index, failure in stands.doubtful:
            stands.pair.receive(stands.position, index, failure)
    for pair in pairs:
        pair.finish(0, pair.pinning)


def _take_together(pair: Pair, requests: Sequence[Request], machine: Reading) -> None:
    """The outcomes wait for the end, when it is known how busy the core's other thread was."""
    rota, waiting = _core.Rota(len(requests), pair.patient), Pair(requests, pair.pinning)

    def run(seat: int) -> None:
        try:
            _RequestRun(
                waiting, seat, dataclasses.replace(requests[seat], seat=(rota, seat))
            ).take()
        finally:
            rota.leave(seat)

    with concurrent.futures.ThreadPoolExecutor(len(requests)) as pool:
        try:
            list(pool.map(run, range(len(requests))))
        finally:
            rota.close()  # Only this thread sees Ctrl-C.
    share = rota.busy_share()
    for seat, index, outcome in sorted(waiting.outcomes, key=lambda each: each[0]):
        if isinstance(outcome, Reading):
            outcome.busy_sibling = machine.busy_sibling if share is None else share > 0.5
            outcome.reference, outcome.load = machine.reference, machine.load
        pair.receive(seat, index, outcome)


class _RequestRun:
    """Runs one request, and hands each outcome to the pair as soon as it is known to stand."""

    def __init__(
        self,
        pair: Pair,
        position: int,
        request: Request,
        machine: Reading | None = None,  # What was seen of the machine beforehand.
        task: TracedTask | None = None,
    ) -> None:
        self.pair, self.position = pair, position
        self.doubtful: list[tuple[int, Failure]] = []  # They stand only if the task's run does.
        self._request, self._machine, self._task = request, machine or Reading(), task
        self._was_traced = bool(task and not task.trace.traces)
        self._unreported = set(request.chosen)
        self._unverified: list[tuple[int, Outcome]] = []
        self._cut_short = False

    def take(self) -> None:
        program = self._request.program
        harness_of(program).follow(self._request, self._receive)
        outcomes = self._unverified
        # A program that was cut short may not have written its output.
        if program.verify and not self._cut_short and (wrong := program.verify()):
            _check_space(program)
            failure = Failure(status="wrong_output", message=wrong)
            outcomes = [(WITHDRAWN, failure), *((index, failure) for index, _ in outcomes)]
        missing = Failure(status="missing", message="it was not reported")
        for index, outcome in [*outcomes, *((each, missing) for each in sorted(self._unreported))]:
            self._hand_over(index, outcome)

    def _receive(self, index: int, outcome: Outcome) -> None:
        self._unreported.discard(index)
        if isinstance(outcome, Failure):
            self._cut_short |= outcome.status in ("crashed", "timeout")
            _check_space(self._request.program)
        else:
            outcome.busy_sibling = self._machine.busy_sibling
            outcome.reference, outcome.load = self._machine.reference, self._machine.load
            if self._request.program.verify:
                self._unverified.append((index, outcome))
                return
        self._hand_over(index, outcome)

    def _hand_over(self, index: int, outcome: Outcome) -> None:
        # A failure is final, so one that a neighbour or the tracing may have caused has to wait.
        if isinstance(outcome, Failure) and (task := self._task):
            task.trace.update()
            if not task.alone or (self._was_traced and task.trace.traces):
                self.doubtful.append((index, outcome))
                return
        with _receiving:
            self.pair.receive(self.position, index, outcome)


def _check_space(program: Program) -> None:
    """Raises on a full disk, since a case that could not write its files has not failed."""
    for folder in (program.directory, tempfile.gettempdir()):
        usage = shutil.disk_usage(folder)
        if usage.total and usage.free < _FULL_BELOW_BYTES and os.access(folder, os.W_OK):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
