"""Sends pairs to the workers of a Dask cluster."""

import contextlib
import dataclasses
import itertools
import queue
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from compiler_opt.cluster import mirror, shipping, worker
from compiler_opt.cluster.connection import QUIET_SECONDS, Cluster, Lack, connected
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.model.layout import Layout
from compiler_opt.support import console

_LOOK_AHEAD = 4  # Only one of a sample's four runs can have its layout in place.


@contextlib.contextmanager
def executor_for(scheduler: str | None, mirror_of: Path | None = None) -> Iterator[Executor]:
    """Connects at once, so that a wrong address costs no build."""
    if scheduler is None:
        yield Executor()
        return
    with connected(scheduler) as cluster:
        yield _OnCluster(cluster, mirror_of)


class _OnCluster(Executor):
    """A pair is one Dask task. So its sides share a worker, and Dask repeats it if that is lost."""

    spreads = True

    def __init__(self, cluster: Cluster, mirror_of: Path | None) -> None:
        self._cluster, self._mirror_of = cluster, mirror_of
        self._sender = shipping.Sender()
        self._sends = False  # We send files once a worker turns out not to see them.

    def run(self, pairs: Iterable[Pair]) -> None:
        waiting = iter(pairs)
        running: dict[Any, tuple[Pair, worker.WorkerTask]] = {}
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        said = False
        ahead: list[Pair] = []
        placed: dict[Layout, contextlib.ExitStack] = {}

        def start(pair: Pair, lack: Lack | None = None) -> None:
            task = self._task(pair, lack)
            future = self._cluster.submit(task.serve, lack)
            running[future] = pair, task
            future.add_done_callback(ended.put)

        try:
            while True:
                most = max(2 * self._cluster.threads(), 1)
                ahead += itertools.islice(waiting, max(_LOOK_AHEAD * most - len(ahead), 0))
                for pair in list(ahead):
                    fits = len(running) < most and not any(
                        _name(other) in self.clashes.get(_name(pair), ())
                        for other, _ in running.values()
                    )
                    if fits and _put_in_place(pair, placed):
                        ahead.remove(pair)
                        start(pair)
                if not running:
                    return
                try:
                    future = ended.get(timeout=QUIET_SECONDS)
                except queue.Empty:
                    if (deserted := not self._cluster.threads()) and not said:
                        console.note("The cluster has no worker. Waiting for one.")
                    said = deserted
                    continue
                if not (answer := self._cluster.result(future)):
                    future.add_done_callback(ended.put)
                    continue
                pair, task = running.pop(future)
                future.release()
                if isinstance(answer, Lack):
                    # On a shared file system, another pair may just have been writing to one.
                    self._sends = self._sends or self._task(pair, None).named == task.named
                    start(pair, answer)
                else:
                    for received in answer.outcomes:
                        pair.receive(*received)
                    pair.finish(answer.seconds, answer.pinning)
                    in_use = {each for other, _ in running.values() for each in other.layouts}
                    for layout in placed.keys() - in_use:
                        placed.pop(layout).close()
        finally:
            for future in running:
                future.release()
            for stack in placed.values():
                stack.close()

    def _task(self, pair: Pair, lack: Lack | None) -> worker.WorkerTask:
        task = worker.task_for(pair, self._sender, self._cluster.run, self._mirror_of)
        if not self._sends:
            return task
        self._cluster.has_mirrors = True
        whole = self._sender.whole(task.named)
        contents = mirror.parcel(whole, lack.hashes if lack else ())
        return dataclasses.replace(task, whole=whole, contents=contents)


def _name(pair: Pair) -> str:
    return pair.requests[0].program.name


def _put_in_place(pair: Pair, placed: dict[Layout, contextlib.ExitStack]) -> bool:
    """Puts the pair's layouts in place, unless a running pair has another of the same file."""
    new = [layout for layout in pair.layouts if layout not in placed]
    if any(each.files.keys() & other.files.keys() for each in new for other in placed):
        return False
    for layout in new:
        placed[layout] = contextlib.ExitStack()
        placed[layout].enter_context(layout.in_place())
    return True
