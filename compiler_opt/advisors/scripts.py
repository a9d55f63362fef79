"""Loads a Python policy's file into this process."""

import importlib.machinery
import inspect
import sys
import sysconfig
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from compiler_opt.advisors.policies import describe
from compiler_opt.errors import UsageError, did_you_mean

_STDLIB = f"{sysconfig.get_path('stdlib')}/"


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
    """Picks the variant's parameters that the function takes after the features."""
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
