"""Runs cpp/fast_scorer's server, which allocates the hot functions again for each policy."""

import contextlib
import dataclasses
import json
import os
import socket
import subprocess
import uuid
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler_opt.advisors.channel import AdvisorQuestion, open_channels
from compiler_opt.advisors.features import AdviceError
from compiler_opt.advisors.kinds import KINDS, Reply
from compiler_opt.advisors.models import Model
from compiler_opt.advisors.server import Policies
from compiler_opt.errors import OptbenchError
from compiler_opt.support.files import read_leniently, scratch_folder
from compiler_opt.toolchain.installed import Toolchain
from compiler_opt.tuning.fast.forks import impatient, in_fork
from compiler_opt.tuning.fast.tools import tools_for

COUNTERS = ("instructions", "loads", "stores", "branches", "spills", "reloads")
Counts = NDArray[np.float64]  # A column for each of those.


class PlannedFunction(NamedTuple):
    snapshot: int
    number: int
    cases: dict[int, list[int]]  # The executions of each site.


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that a server needs, on any machine that has the compiler."""

    toolchain: Toolchain
    options: Sequence[str]  # LLVM's.
    served: Sequence[str]  # The keys of the advisors that are asked.
    snapshots: dict[int, bytes]
    got_symbols: set[bytes]
    functions: Sequence[PlannedFunction]
    case_count: int
    key: str = dataclasses.field(init=False, default_factory=lambda: uuid.uuid4().hex)


class Allocation(NamedTuple):
    counts: Counts  # A row for each case of each function.
    asking: set[tuple[str, str]]  # The advisors' keys, with the functions that asked them.


class Server:
    """Any number of threads may use it at once. Its process ends when it is dropped."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        rows = [(i, case) for i, each in enumerate(plan.functions) for case in each.cases]
        self._functions, self._cases = np.array(rows, dtype=int).reshape(-1, 2).T
        stack = contextlib.ExitStack()
        weakref.finalize(self, stack.close)
        self._folder = stack.enter_context(scratch_folder())
        self._requests = _start(plan, self._folder, stack)
        if not self._requests.recv(16):
            raise OptbenchError(f"Its server did not start: {self._complaint()}")
        self.names = os.fsdecode((self._folder / "names").read_bytes()).split("\0")[:-1]

    def score(self, models: Sequence[Model]) -> Counts:
        """Gives a row for each case. A Python function cannot take this process down with it."""
        with scratch_folder() as folder:
            if not any(each.call for each in models):
                return self.by_case(self._allocate(models, folder))
            timed = [
                dataclasses.replace(each, call=each.call and impatient(each.call))
                for each in models
            ]
            return in_fork(lambda: self.by_case(self._allocate(timed, folder)))

    def allocate(self, models: Sequence[Model]) -> Allocation:
        return self._allocate(models, self._folder)

    def by_case(self, allocation: Allocation, functions: Sequence[int] | None = None) -> Counts:
        """Adds up all functions, or those at these places in the plan."""
        rows = slice(None) if functions is None else np.isin(self._functions, functions)
        totals = np.zeros((self.plan.case_count, len(COUNTERS)))
        np.add.at(totals, self._cases[rows], allocation.counts[rows])
        return totals

    def _allocate(self, models: Sequence[Model], parent: Path) -> Allocation:
        asking = set()

        def answer(question: AdvisorQuestion) -> Reply:
            asking.add((question.kind.key, question.function))
            return policies.answer(question)

        with Policies(models) as policies, open_channels(policies.kinds, parent) as channels:
            ours, theirs = socket.socketpair()
            with ours, ours.makefile("rb") as reply:
                with theirs, contextlib.suppress(ConnectionError):
                    folder = channels.bases[0].parent if models else parent
                    socket.send_fds(self._requests, [bytes(folder)], [theirs.fileno()])
                try:
                    channels.serve(answer, until=ours.fileno())
                except AdviceError as error:
                    name = policies.models[error.key].name
                    raise OptbenchError(f"The model {name} failed. {error}") from None
                data = reply.read()
        # The reply starts with one byte more, so that even a plan without functions has one.
        if len(data) != 1 + len(self._cases) * len(COUNTERS) * 8:
            raise OptbenchError(f"With this policy, LLVM failed: {self._complaint()}")
        return Allocation(np.frombuffer(data[1:]).reshape(-1, len(COUNTERS)), asking)

    def _complaint(self) -> str:
        return read_leniently(self._folder / "log")[-1000:].strip() or "it crashed or was killed."


def _start(plan: Plan, folder: Path, stack: contextlib.ExitStack) -> socket.socket:
    for number in {each.snapshot for each in plan.functions}:
        (folder / str(number)).write_bytes(plan.snapshots[number])
    functions = [
        {"snapshot": str(each.snapshot), "number": each.number, "cases": [*each.cases.values()]}
        for each in plan.functions
    ]
    (folder / "plan.json").write_text(json.dumps(functions))
    (folder / "got").write_bytes(b"\0".join(plan.got_symbols))
    # Each fork goes to the folder that has its own channels.
    channels = [f"{KINDS[key].channel_option}={key}-channel" for key in plan.served]
    argv = [str(tools_for(plan.toolchain).server), *plan.options, *channels]
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs, (folder / "log").open("wb") as log:
        # It ends with the socket, and so can outlast a Ctrl-C that the caller survives.
        server = subprocess.Popen(
            argv, cwd=folder, stdin=theirs.fileno(), stdout=log, stderr=log, start_new_session=True
        )
    stack.callback(server.wait)
    stack.callback(server.kill)
    return stack.enter_context(ours)
