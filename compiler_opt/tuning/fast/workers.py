"""Scores policies on the workers of a Dask cluster, each with a server of its own."""

import functools
import queue
import threading
from collections.abc import Sequence
from typing import Any

from compiler_opt.advisors.models import Model
from compiler_opt.cluster.connection import QUIET_SECONDS, Lack, connected, refusal
from compiler_opt.errors import OptbenchError
from compiler_opt.support import console
from compiler_opt.toolchain.installed import find_toolchain
from compiler_opt.tuning.fast.server import Counts, Plan, Server

_IDLE_SECONDS = 120  # A worker cannot tell when its client has finished.

_servers: dict[str, tuple[Server, threading.Timer]] = {}  # A worker's, by their plans' keys.
_lock = threading.Lock()


def try_score(server: Server, models: Sequence[Model]) -> Counts | str:
    """Gives the counts, or what went wrong."""
    try:
        return server.score(models)
    except OptbenchError as error:
        return str(error)


def score_on_cluster(
    scheduler: str, plan: Plan, population: Sequence[Sequence[Model]]
) -> list[Counts | str]:
    """A score is one task, which Dask repeats if its worker is lost."""
    scores: dict[int, Counts | str] = {}
    running: dict[Any, int] = {}
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with connected(scheduler) as cluster:

        def start(index: int, lack: Lack | None = None) -> None:
            # The plan is large, so only a worker that lacks it gets it.
            task = functools.partial(_score, plan.key, plan if lack else None, population[index])
            future = cluster.submit(task, lack)
            running[future] = index
            future.add_done_callback(ended.put)

        waiting, said = list(reversed(range(len(population)))), False
        while waiting or running:
            while waiting and len(running) < max(2 * cluster.threads(), 1):
                start(waiting.pop())
            try:
                future = ended.get(timeout=QUIET_SECONDS)
            except queue.Empty:
                if (deserted := not cluster.threads()) and not said:
                    console.note("The cluster has no worker. Waiting for one.")
                said = deserted
                continue
            answer = cluster.result(future)
            if answer is None:  # Its worker was lost before we had fetched it.
                future.add_done_callback(ended.put)
            elif isinstance(answer, Lack):
                start(running.pop(future), answer)
            else:
                scores[running.pop(future)] = answer
    return [scores[index] for index in range(len(population))]


def _score(key: str, plan: Plan | None, models: Sequence[Model]) -> Counts | str | Lack:
    import distributed

    with _lock:
        if known := _servers.get(key):
            server = known[0]
            known[1].cancel()
        elif plan:
            server = _start(plan)
        else:
            return Lack(distributed.get_worker().address, set())
        timer = threading.Timer(_IDLE_SECONDS, _forget, [key])
        timer.daemon = True
        timer.start()
        _servers[key] = server, timer
    return try_score(server, models)


def _start(plan: Plan) -> Server:
    compiler = plan.toolchain.cc
    if not compiler.exists() or find_toolchain(str(compiler)).sha256 != plan.toolchain.sha256:
        raise refusal(f"lacks this machine's {compiler}. Install the same version there")
    return Server(plan)


def _forget(key: str) -> None:
    with _lock:
        _servers.pop(key, None)
