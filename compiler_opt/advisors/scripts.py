"""Loads a Python policy's file into this process, and watches which other files it reads."""

import importlib.machinery
import inspect
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from compiler_opt.advisors.policies import describe
from compiler_opt.errors import UsageError, did_you_mean

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/lib64/", "/lib/")
# Asked for once: sysconfig imports a module to answer, which would enter our import hook again.
_STDLIB = f"{sysconfig.get_path('stdlib')}/"


class Files:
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
        system = (*_SYSTEM, _STDLIB)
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


def load(script: Path, name: str) -> Callable[..., Any]:
    """Compiles the user's files afresh: a .pyc could hide an edit made within the same second."""
    loader = importlib.machinery.SourceFileLoader
    installed = loader.path_stats

    def path_stats(self: Any, path: str) -> Any:
        if "-packages/" in path or path.startswith(_STDLIB):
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


def parameters_taken(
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
