"""Sends pairs to the workers of a Dask cluster. docs/measuring.md says what they need."""

import contextlib
import itertools
import logging
import queue
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.measuring import worker
from compiler_opt.measuring.pairs import Executor, Pair
from compiler_opt.support import console

_CONNECT_SECONDS = 10
_QUIET_SECONDS = 5


@contextlib.contextmanager
def executor_for(scheduler: str | None, mirror_of: Path | None = None) -> Iterator[Executor]:
    """Connects at once, so that a wrong address costs no build."""
    if scheduler is None:
        yield Executor()
        return
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install 'optbench[dask]'") from None
    try:
        if not scheduler.strip():  # Dask would start a cluster of its own.
            raise ValueError("the address is empty")
        client = distributed.Client(
            scheduler.strip(), timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, OverflowError) as error:
        raise UsageError(
            f"Cannot reach a Dask scheduler at '{scheduler}': {error}. Give the address that "
            "`dask scheduler` prints, as in tcp://HOST:8786."
        ) from None
    # It would print a traceback for a lost scheduler, which we report ourselves.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with client:
        yield Cluster(client, mirror_of)


class Cluster(Executor):
    """A pair is one Dask task. So its sides share a worker, and Dask repeats it if that is lost."""

    spreads = True

    def __init__(self, client: Any, mirror_of: Path | None) -> None:
        self._client, self._mirror_of = client, mirror_of

    def run(self, pairs: Iterable[Pair]) -> None:
        waiting = iter(pairs)
        running: dict[Any, Pair] = {}
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        said = False
        try:
            while True:
                room = max(2 * self._threads(), 1) - len(running)
                for pair in itertools.islice(waiting, max(room, 0)):
                    future = self._client.submit(
                        worker.remote(pair, self._mirror_of), key=f"optbench-{uuid.uuid4()}"
                    )
                    running[future] = pair
                    future.add_done_callback(ended.put)
                if not running:
                    return
                try:
                    future = ended.get(timeout=_QUIET_SECONDS)
                except queue.Empty:
                    if (deserted := not self._threads()) and not said:
                        console.note("The cluster has no worker. Waiting for one.")
                    said = deserted
                    continue
                if done := self._result(future):
                    pair = running.pop(future)
                    future.release()
                    outcomes, (end,) = done
                    for position, outcome in outcomes:
                        pair.deliver(position, outcome)
                    pair.finish(*end)
                else:
                    future.add_done_callback(ended.put)
        finally:
            for future in running:
                future.release()

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise _lost(error) from None

    def _result(self, future: Any) -> worker.Calls | None:
        """None if its worker was lost since it finished, so that it is running again."""
        try:
            served: worker.Calls = future.result(timeout=_QUIET_SECONDS)
        except TimeoutError:
            return None
        except OptbenchError:
            raise
        except Exception as error:
            raise _lost(error) from None
        return served


def _lost(error: Exception) -> OptbenchError:
    return OptbenchError(
        f"The cluster failed ({type(error).__name__}: {error}). Check that it is up, and that its "
        "workers have this optbench. The same command carries on from the last finished case."
    )
