"""The connection to a Dask cluster. docs/guides/cluster.md says what its workers need."""

import contextlib
import dataclasses
import logging
import platform
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from compiler_opt.cache import store
from compiler_opt.cluster.mirror import Mirror
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import build_dirs

QUIET_SECONDS = 5
_CONNECT_SECONDS = 10


@dataclasses.dataclass(frozen=True)
class Lack:
    """The answer of a worker that does not see a task's files."""

    worker: str
    hashes: set[str]  # Empty if it was not told what to look for.


class Cluster:
    def __init__(self, client: Any) -> None:
        self.run = build_dirs.alias(uuid.uuid4().hex)  # It becomes a part of programs' paths.
        self.has_mirrors = False
        self._client = client

    def threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise _lost(error) from None

    def submit(self, task: Callable[[], object], lack: Lack | None) -> Any:
        """Gives a future. The files go inside the task, so it needs nothing from a lost worker."""
        place = {"workers": [lack.worker], "allow_other_workers": True} if lack else {}
        return self._client.submit(task, key=f"optbench-{uuid.uuid4()}", **place)

    def result(self, future: Any) -> Any:
        """The future's answer, or None after a few seconds, as when its worker was lost."""
        try:
            return future.result(timeout=QUIET_SECONDS)
        except TimeoutError:
            return None
        except OptbenchError:
            raise
        except Exception as error:
            raise _lost(error) from None

    def close(self) -> None:
        if self.has_mirrors:
            with contextlib.suppress(Exception):  # The cluster may be what failed.
                self._client.run(
                    _clean_up, self.run, on_error="ignore", callback_timeout=_CONNECT_SECONDS
                )


@contextlib.contextmanager
def connected(scheduler: str) -> Iterator[Cluster]:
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
    warnings.filterwarnings("ignore", "Sending large graph")
    with client, contextlib.closing(Cluster(client)) as cluster:
        yield cluster


def refusal(what: str) -> OptbenchError:
    return OptbenchError(f"The worker {platform.node()} {what}.")


def _clean_up(run: str) -> None:
    shutil.rmtree(Mirror(run).root, ignore_errors=True)
    store.trim()


def _lost(error: Exception) -> OptbenchError:
    return OptbenchError(
        f"The cluster failed ({type(error).__name__}: {error}). Check that it is up, and that its "
        "workers have this optbench. The same command carries on from the last finished case."
    )
