"""Runs a Python policy in a process of its own.

There it can be ended if it hangs, what it prints goes to stderr, the modules beside it are its
own, and we see which files it reads.
"""

import contextlib
import ctypes
import importlib.machinery
import inspect
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compiler_opt.errors import OptbenchError, UsageError, did_you_mean
from compiler_opt.toolchain.advisors.features import AdviceError, Observation
from compiler_opt.toolchain.advisors.kinds import KINDS
from compiler_opt.toolchain.advisors.policies import decide, describe

if TYPE_CHECKING:  # It would add a quarter to the start of each process.
    from compiler_opt.toolchain.advisors.models import Model

DECISION_SECONDS = 30  # A decision usually takes less than a millisecond.
_LOAD_SECONDS = 300
PR_SET_PDEATHSIG = 1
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


class PolicyProcess:
    def __init__(self, connection: Connection, script: Path | None) -> None:
        self.is_loaded = False
        self.files: set[str] = set()  # That it has read, or tried to.
        self.parameters: list[str] = []  # That it takes.
        self.cpu_seconds = 0.0  # Of the latest decision.
        self._connection, self._script = connection, script
        self._replied = select.poll()
        self._replied.register(connection, select.POLLIN)
        self._layout: object = None
        self._fault = ""

    def wait_until_loaded(self) -> None:
        try:
            if not self.is_loaded:
                self.parameters, self.is_loaded = self._ask(None, _LOAD_SECONDS), True
        except AdviceError as error:
            raise UsageError(f"While {self._script} was loaded, {error}.") from None

    def __call__(self, features: Observation) -> Any:
        # The layout changes only with the compiler call, and takes long to send.
        layout = None if features.layout is self._layout else features.layout
        self._layout = features.layout
        return self._ask((layout, features.data), DECISION_SECONDS)

    def _ask(self, request: object, seconds: int) -> Any:
        if self._fault:
            raise AdviceError(self._fault)
        try:
            if request:
                self._connection.send(request)
            # In steps, so that the time for which Ctrl-Z stops both of us does not count.
            if not any(self._replied.poll(1000) for _ in range(seconds)):
                self._fault = (
                    f"the policy did not return within {seconds} s. Do slow set-up at the top "
                    "of its file, and look for an endless loop"
                )
                raise AdviceError(self._fault)
            reply, self.cpu_seconds, files = self._connection.recv()
        except (EOFError, OSError, pickle.UnpicklingError):
            raise AdviceError("the policy crashed, or ended its process") from None
        self.files = self.files if files is None else files
        if isinstance(reply, OptbenchError):
            raise reply
        return reply


@contextlib.contextmanager
def started(model: "Model") -> Iterator[PolicyProcess]:
    """It may still be loading."""
    ours, theirs = socket.socketpair()
    argv = [sys.executable, "-Pu", "-m", __name__, str(theirs.fileno())]
    with theirs:
        child = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()]
        )
    with child, ours, contextlib.closing(Connection(ours)) as connection:
        try:
            what = model.script, model.function, model.kind.key, dict(model.parameters)
            connection.send((*what, sys.path))
            yield (policy := PolicyProcess(connection, model.script))
            if policy.is_loaded:  # Let it flush its files and run its `atexit` functions.
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    connection.send(None)
                    child.wait(2)
        finally:
            child.kill()


class _Files:
    """What the policy opens, imports or maps, apart from the system's files and its own output."""

    def __init__(self, script: Path) -> None:
        self._read: set[str] = set()
        self._written = {str(script)}  # The model's own hash covers that.
        self._news = False
        self._before = {*_mapped(), *_imported()}
        self._modules = len(sys.modules)
        self._decisions = 0
        sys.addaudithook(self._audit)

    def news(self) -> set[str] | None:
        """All of them, if there may be more than the last time."""
        self._decisions += 1
        # A library in C opens files unseen, but may map them, as LiteRT does.
        if self._decisions.bit_count() == 1 or self._modules != len(sys.modules):
            self._read |= {*_mapped(), *_imported()} - self._before
            self._modules, self._news = len(sys.modules), True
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


def _serve(connection: Connection) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for optbench, which then ends us.
    script, name, key, parameters, path = connection.recv()
    sys.path[:] = [str(script.parent), *path]
    files = _Files(script)
    try:
        function = _load(script, name)
        taken = _taken(function, parameters, name)
    except UsageError as error:
        connection.send((error, 0, None))
        return
    connection.send((list(taken), 0, files.news()))

    def policy(features: Observation) -> Any:
        return function(features.as_dict(), **taken)

    layout: Any = None
    while request := connection.recv():
        layout, before = request[0] or layout, time.process_time()
        try:
            reply: object = decide(KINDS[key], policy, Observation(layout, request[1]))
        except AdviceError as error:
            reply = error
        connection.send((reply, time.process_time() - before, files.news()))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):  # optbench is gone.
        _serve(Connection(socket.socket(fileno=int(sys.argv[1]))))
