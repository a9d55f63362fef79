"""Loads a model as a function from named features to the column to evict."""

import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.toolchain.advisors import networks
from compiler_opt.toolchain.advisors.features import AdviceError, Features, Observation
from compiler_opt.toolchain.advisors.models import Model

Policy = Callable[[Observation], Any]


def load_policy(model: Model) -> Policy:
    """The result is not thread-safe."""
    model.check_unchanged()
    if model.mock:
        return first_unmasked
    if model.script and model.function:
        return _load_function(model.script, model.function)
    if model.tflite:
        return networks.LiteRtPolicy(model.tflite)
    assert model.saved_model
    return networks.SavedModelPolicy(model.saved_model)


def first_unmasked(features: Features) -> int:
    """The rule of LLVM's `autogenerate` model."""
    return int(features["mask"].argmax())


def decide(policy: Policy, features: Observation) -> int:
    """The policy's answer, checked: clang 19 takes a masked one silently, and 22 crashes."""
    mask = features["mask"].tolist()  # Before the policy can write to it.
    try:
        reply = policy(features)
    except AdviceError:
        raise
    except (Exception, SystemExit) as error:
        hint = ""
        if isinstance(error, KeyError):
            hint = f"\nThe features are: {', '.join(features)}"
        raise AdviceError(f"the policy raised {_describe(error)}{hint}") from None

    if isinstance(reply, np.ndarray | np.generic) and reply.size == 1:
        reply = reply.item()
    if isinstance(reply, bool) or not isinstance(reply, int):
        raise AdviceError(f"the reply {reply!r:.80} is not an integer")
    if not 0 <= reply < len(mask):
        raise AdviceError(f"the reply {reply} is out of range: columns are 0 to {len(mask) - 1}")
    if not mask[reply]:
        allowed = [index for index, unmasked in enumerate(mask) if unmasked]
        raise AdviceError(f"the reply {reply} is masked: the mask allows {allowed}")
    return reply


def _load_function(script: Path, name: str) -> Policy:
    # Not imported: a cached .pyc could hide an edit made within the same second.
    module = types.ModuleType("optbench_policy")
    module.__file__ = str(script)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    try:
        exec(compile(script.read_bytes(), script, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise UsageError(f"Loading the policy {script} raised {_describe(error)}") from None
    functions = {k: v for k, v in vars(module).items() if callable(v)}
    if name not in functions:
        raise UsageError(
            f"{script} has no function '{name}'.{did_you_mean(name, functions)} "
            f"Define {name}(features), or name another as {script.name}:FUNCTION."
        )
    return lambda features: functions[name](dict(features))


def _describe(error: BaseException) -> str:
    """The error, and the line of the user's code that it came from."""
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"
