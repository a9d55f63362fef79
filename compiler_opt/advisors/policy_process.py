"""Runs a Python policy in a process of its own.

There it can be ended if it hangs, what it prints goes to stderr, and the modules beside it are
its own.
"""

import contextlib
import mmap
import os
import pickle
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compiler_opt.advisors import policy_host
from compiler_opt.advisors.features import AdviceError, Observation
from compiler_opt.advisors.models import Model
from compiler_opt.advisors.policy_host import PULSE_BYTES, Connection
from compiler_opt.advisors.transcripts import Transcript
from compiler_opt.errors import UsageError

DECISION_SECONDS = 30  # A decision usually takes less than a millisecond.
_LOAD_SECONDS = 300
_CHECK_MILLISECONDS = 200
# Or NumPy's idle threads spin for a tenth of a second as it loads.
_ENVIRONMENT = {"OPENBLAS_THREAD_TIMEOUT": "4"}


class PolicyProcess:
    """Asks a policy in its own process.

    Passing on a question costs more than answering it, so that process also serves whole compiles.
    """

    def __init__(self, connection: Connection, pulse: mmap.mmap, model: Model) -> None:
        self.is_loaded = False
        self.parameters: list[str] = []  # The names of the parameters that the policy takes.
        self._connection, self._pulse, self._model = connection, pulse, model
        self._replied = select.poll()
        self._replied.register(connection, select.POLLIN)
        self._layout: object = None
        self._fault = ""
        self._lock, self._thread = threading.Lock(), threading.local()

    @property
    def cpu_seconds(self) -> float:
        """Gives the time that this thread's requests took."""
        return getattr(self._thread, "seconds", 0)

    def wait_until_loaded(self) -> None:
        try:
            if not self.is_loaded:
                self.parameters, self.is_loaded = self._ask((), _LOAD_SECONDS), True
        except AdviceError as error:
            raise UsageError(f"While {self._model.script} was loaded, {error}.") from None

    def __call__(self, features: Observation) -> Any:
        # The layout changes only with the compiler call, and takes long to send.
        layout = None if features.layout is self._layout else features.layout
        self._layout = features.layout
        return self._ask(("decide", layout, features.data), DECISION_SECONDS)

    def agrees(self, output: str, transcript: Transcript) -> bool:
        return bool(self._request("agrees", output, transcript))

    def serve(self, output: str, base: Path, until: int, records: bool) -> Transcript:
        ended = select.poll()
        ended.register(until, select.POLLIN)
        number = self._request("begin", output, base, records)
        while not ended.poll(_CHECK_MILLISECONDS):
            self._request("check", number)
        transcript: Transcript = self._request("end", number)
        return transcript

    def _request(self, *request: object) -> Any:
        try:
            return self._ask(request, DECISION_SECONDS)
        except AdviceError as error:
            if error.key:
                raise
            output, function, _ = os.fsdecode(self._pulse[1:]).split("\0", 2)
            placed = error.within(function, self._model.kind.key)
            placed.output = output
            raise placed from None

    def _ask(self, request: tuple[object, ...], seconds: int) -> Any:
        with self._lock:
            if self._fault:
                raise AdviceError(self._fault)
            try:
                if request:
                    self._connection.send(request)
                self._wait(seconds)
                reply, cpu_seconds = self._connection.recv()
            except (EOFError, OSError, pickle.UnpicklingError):
                raise AdviceError("the policy crashed, or ended its process") from None
        self._thread.seconds = self.cpu_seconds + cpu_seconds
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _wait(self, seconds: int) -> None:
        """Waits in steps, so that the time for which Ctrl-Z stops both of us does not count."""
        beat, waited = self._pulse[0], 0
        while not self._replied.poll(1000):
            beat, waited = self._pulse[0], waited + 1 if beat == self._pulse[0] else 0
            if waited == seconds:
                self._fault = (
                    f"the policy did not return within {seconds} s. Do slow set-up at the top "
                    "of its file, and look for an endless loop"
                )
                raise AdviceError(self._fault)


@contextlib.contextmanager
def started(model: Model) -> Iterator[PolicyProcess]:
    """Starts a policy's process, and yields while the policy may still be loading."""
    ours, theirs = socket.socketpair()
    with theirs, tempfile.TemporaryFile() as memory:
        memory.truncate(PULSE_BYTES)
        pulse, shared = mmap.mmap(memory.fileno(), PULSE_BYTES), [theirs.fileno(), memory.fileno()]
        child = subprocess.Popen(
            [sys.executable, "-Pu", "-m", policy_host.__name__, *map(str, shared)],
            stdin=subprocess.DEVNULL,
            stdout=2,
            env=_ENVIRONMENT | dict(os.environ),
            pass_fds=shared,
        )
    with child, ours, contextlib.closing(Connection(ours)) as connection:
        try:
            what = model.script, model.function, model.kind.key, dict(model.parameters)
            connection.send((*what, sys.path))
            yield (policy := PolicyProcess(connection, pulse, model))
            if policy.is_loaded:  # Let it flush its files and run its `atexit` functions.
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    connection.send(None)
                    child.wait(2)
        finally:
            child.kill()
