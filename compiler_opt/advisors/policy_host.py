"""The process that policy_process.py starts: it loads a policy, and answers with it.

It has one thread, as the policy may expect. A request names a method of Host, and has its
arguments. The reply has the result or an error, and its CPU time.
"""

import contextlib
import ctypes
import dataclasses
import gc
import mmap
import os
import pickle
import select
import signal
import socket
import sys
import time
from pathlib import Path
from typing import Any

from compiler_opt.advisors.channel import AdvisorQuestion, Channel
from compiler_opt.advisors.features import AdviceError, FeatureLayout, Observation
from compiler_opt.advisors.kinds import KINDS, Kind, Reply
from compiler_opt.advisors.policies import Policy, decide
from compiler_opt.advisors.scripts import load, parameters_taken
from compiler_opt.advisors.transcripts import Recorder, Transcript
from compiler_opt.errors import UsageError

PR_SET_PDEATHSIG = 1
# Shared memory shows where a policy hangs or has crashed. Its first byte changes with each
# decision. Then come the compile's output and the function, which each end in a NUL.
PULSE_BYTES = 1 << 16


class Connection:
    """Carries messages between the processes.

    multiprocessing's would slow a decision by a quarter.
    """

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._stream = end, end.makefile("rb")
        self.fileno, self.close = end.fileno, self._stream.close

    def send(self, message: object) -> None:
        self._socket.sendall(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def recv(self) -> Any:
        return pickle.load(self._stream)


@dataclasses.dataclass
class _Compile:
    output: str
    channel: Channel
    recorder: Recorder
    stack: contextlib.ExitStack
    seconds: float = 0
    fault: AdviceError | None = None


class Host:
    def __init__(self, kind: Kind, policy: Policy, pulse: mmap.mmap) -> None:
        self._kind, self._policy, self._pulse = kind, policy, pulse
        self._compiles: dict[int, _Compile] = {}  # By the descriptor of their questions.
        self._poll = select.poll()
        self._layout = FeatureLayout([])
        self._output, self._place = "", ("", "")
        self._decisions, self._seconds = 0, 0.0

    def run(self, connection: Connection) -> None:
        self._poll.register(connection, select.POLLIN)
        while True:
            ready = [descriptor for descriptor, _ in self._poll.poll()]
            for each in filter(None, map(self._compiles.get, ready)):
                self._receive(each)
            if connection.fileno() not in ready:
                continue
            if not (request := connection.recv()):
                return
            self._seconds = -time.process_time()
            try:
                reply = getattr(self, request[0])(*request[1:])
            except (AdviceError, OSError) as error:
                reply = error
            seconds = self._seconds + time.process_time()
            connection.send((reply, seconds))

    def decide(self, layout: FeatureLayout | None, data: bytearray) -> Reply:
        self._layout = layout or self._layout
        return self._answer(AdvisorQuestion(self._kind, "", Observation(self._layout, data)))

    def agrees(self, output: str, transcript: Transcript) -> bool:
        self._output = output
        return transcript.agrees_with(self._answer)

    def begin(self, output: str, base: Path, records: bool) -> int:
        """Serves that channel between requests. Gives its number for the next two."""
        channel = Channel(self._kind, base, stack := contextlib.ExitStack())
        recorder = Recorder(self._answer, records)
        self._compiles[channel.requests] = _Compile(output, channel, recorder, stack)
        self._poll.register(channel.requests, select.POLLIN)
        return channel.requests

    def check(self, number: int) -> None:
        if fault := self._compiles[number].fault:
            raise fault

    def end(self, number: int) -> Transcript:
        self.check(number)
        self._poll.unregister(number)
        done = self._compiles.pop(number)
        done.stack.close()
        self._seconds += done.seconds
        return done.recorder.transcript([self._kind.key])

    def _receive(self, compile_: _Compile) -> None:
        self._output, before = compile_.output, time.process_time()
        try:
            compile_.channel.receive(compile_.recorder)
        except AdviceError as error:
            compile_.fault = error
            self._poll.unregister(compile_.channel.requests)
        compile_.seconds += time.process_time() - before

    def _answer(self, question: AdvisorQuestion) -> Reply:
        self._decisions += 1
        self._pulse[0] = self._decisions % 256
        if (place := (self._output, question.function)) != self._place:
            self._place, text = place, os.fsencode("\0".join(place))[: PULSE_BYTES - 2] + b"\0"
            self._pulse[1 : 1 + len(text)] = text
        return decide(self._kind, self._policy, question.features)


def _serve(connection: Connection, pulse: mmap.mmap) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for optbench, which then ends us.
    script, name, key, parameters, path = connection.recv()
    sys.path[:] = [str(script.parent), *path]
    gc.freeze()  # Or the exit would look through all of NumPy for cycles.
    try:
        function = load(script, name)
        taken = parameters_taken(function, parameters, name)
    except UsageError as error:
        connection.send((error, 0))
        return
    connection.send((list(taken), 0))
    Host(KINDS[key], lambda each: function(each.as_dict(), **taken), pulse).run(connection)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):  # optbench is gone.
        end, memory = map(int, sys.argv[1:])
        _serve(Connection(socket.socket(fileno=end)), mmap.mmap(memory, PULSE_BYTES))
