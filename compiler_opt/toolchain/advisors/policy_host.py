"""The process that policy_process.py starts: it loads a policy, and answers with it.

It has one thread, as the policy may expect. A request names a method of Host, and has its
arguments. The reply has the result or an error, its CPU time, and any news of the policy's files.
"""

import contextlib
import ctypes
import dataclasses
import gc
import importlib.machinery
import inspect
import mmap
import os
import pickle
import select
import signal
import socket
import sys
import sysconfig
import time
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.toolchain.advisors.channel import Channel, Question
from compiler_opt.toolchain.advisors.features import AdviceError, Layout, Observation
from compiler_opt.toolchain.advisors.kinds import KINDS, Kind, Reply
from compiler_opt.toolchain.advisors.policies import Policy, decide, describe
from compiler_opt.toolchain.advisors.transcripts import Recorder, Transcript

PR_SET_PDEATHSIG = 1
# Shared memory shows where a policy hangs or has crashed. Its first byte changes with each
# decision. Then come the compile's output and the function, which each end in a NUL.
PULSE_BYTES = 1 << 16
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/lib64/", "/lib/")


class Connection:
    """multiprocessing's would add a quarter to a decision's time."""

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
        self._layout = Layout([])
        self._output, self._place = "", ("", "")
        self._decisions, self._seconds = 0, 0.0

    def run(self, connection: Connection, files: "_Files") -> None:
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
            connection.send((reply, seconds, files.news(self._decisions)))

    def decide(self, layout: Layout | None, data: bytearray) -> Reply:
        self._layout = layout or self._layout
        return self._answer(Question(self._kind, "", Observation(self._layout, data)))

    def disputed(self, output: str, transcript: Transcript, most: int | None) -> list[str]:
        self._output = output
        return transcript.disputed(self._answer, most)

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

    def end(self, number: int) -> tuple[dict[str, int], Transcript]:
        self.check(number)
        self._poll.unregister(number)
        done = self._compiles.pop(number)
        done.stack.close()
        self._seconds += done.seconds
        return {self._kind.key: done.channel.decisions}, done.recorder.transcript([self._kind.key])

    def _receive(self, compile_: _Compile) -> None:
        self._output, before = compile_.output, time.process_time()
        try:
            compile_.channel.receive(compile_.recorder)
        except AdviceError as error:
            compile_.fault = error
            self._poll.unregister(compile_.channel.requests)
        compile_.seconds += time.process_time() - before

    def _answer(self, question: Question) -> Reply:
        self._decisions += 1
        self._pulse[0] = self._decisions % 256
        if (place := (self._output, question.function)) != self._place:
            self._place, text = place, os.fsencode("\0".join(place))[: PULSE_BYTES - 2] + b"\0"
            self._pulse[1 : 1 + len(text)] = text
        return decide(self._kind, self._policy, question.features)


class _Files:
    """What the policy opens, imports or maps, apart from the system's files and its own output."""

    def __init__(self, script: Path) -> None:
        self._read: set[str] = set()
        self._written = {str(script)}  # The model's own hash covers that.
        self._news = False
        self._before = {*_mapped(), *_imported()}
        self._modules = len(sys.modules)
        self._next_look = 0
        sys.addaudithook(self._audit)

    def news(self, decisions: int) -> set[str] | None:
        """All of them, if there may be more than the last time."""
        # A library in C opens files unseen, but may map them, as LiteRT does.
        if decisions >= self._next_look or self._modules != len(sys.modules):
            self._read |= {*_mapped(), *_imported()} - self._before
            self._modules, self._news, self._next_look = len(sys.modules), True, 2 * decisions or 1
        if not self._news:
            return None
        self._news = False
        system = (*_SYSTEM, f"{sysconfig.get_path('stdlib')}/")
        return {
            path
            for path in self._read - self._written
            if ("-packages/" in path or not path.startswith(system)) and "__pycache__" not in path
        }

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect") and not isinstance(arguments[0], int):
            path = str(Path(os.fsdecode(arguments[0])).absolute())
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            known = self._written if writes else self._read
            self._news |= path not in known
            known.add(path)


def _mapped() -> list[str]:
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    return [line[line.index("/") :] for line in lines if " /" in line and "(deleted)" not in line]


def _imported() -> list[str]:
    modules = (each for each in list(sys.modules.values()) if isinstance(each, types.ModuleType))
    return [path for each in modules if isinstance(path := vars(each).get("__file__"), str)]


def _load(script: Path, name: str) -> Callable[..., Any]:
    """Compiles the user's files afresh: a .pyc could hide an edit made within the same second."""
    loader = importlib.machinery.SourceFileLoader
    installed = loader.path_stats

    def path_stats(self: Any, path: str) -> Any:
        if "-packages/" in path or path.startswith(sysconfig.get_path("stdlib")):
            return installed(self, path)
        raise OSError

    loader.path_stats = path_stats  # type: ignore[method-assign]
    module = types.ModuleType("optbench_policy")
    module.__file__ = str(script)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    try:
        exec(compile(script.read_bytes(), script, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        cause = describe(error)
        raise UsageError(f"Loading the policy {script} raised {cause}") from None
    functions: dict[str, Callable[..., Any]]
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise UsageError(
            f"{script} has no function '{name}'.{did_you_mean(name, functions)} "
            f"Define {name}(features), or name another as {script.name}:FUNCTION."
        )
    return functions[name]


def _taken(
    function: Callable[..., Any], parameters: Mapping[str, Any], name: str
) -> dict[str, Any]:
    """Those of the variant's parameters that it takes after the features."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # It is not written in Python.
        return {}
    own = list(signature.parameters.values())[1:]
    takes_all = any(each.kind is each.VAR_KEYWORD for each in own)
    names = {each.name for each in own}
    taken = {key: value for key, value in parameters.items() if takes_all or key in names}
    try:
        signature.bind({}, **taken)
    except TypeError as error:
        raise UsageError(
            f"The policy {name}{signature} cannot be called: {error}. It gets the features, and "
            f"by name its variant's `parameters` or `sweep`: {', '.join(parameters) or 'none'}."
        ) from None
    return taken


def _serve(connection: Connection, pulse: mmap.mmap) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for optbench, which then ends us.
    script, name, key, parameters, path = connection.recv()
    sys.path[:] = [str(script.parent), *path]
    gc.freeze()  # Or the exit would look through all of NumPy for cycles.
    files = _Files(script)
    try:
        function = _load(script, name)
        taken = _taken(function, parameters, name)
    except UsageError as error:
        connection.send((error, 0, None))
        return
    connection.send((list(taken), 0, files.news(0)))
    Host(KINDS[key], lambda each: function(each.as_dict(), **taken), pulse).run(connection, files)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):  # optbench is gone.
        end, memory = map(int, sys.argv[1:])
        _serve(Connection(socket.socket(fileno=end)), mmap.mmap(memory, PULSE_BYTES))
