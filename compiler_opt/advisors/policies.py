"""A policy is a function from named features to a reply."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from compiler_opt.advisors.features import AdviceError, Observation
from compiler_opt.advisors.kinds import Kind, Reply

Policy = Callable[[Observation], Any]


def decide(kind: Kind, policy: Policy, features: Observation) -> Reply:
    """Asks the policy, and checks its reply."""
    try:
        reply = policy(features.copy())  # It may write to them.
    except AdviceError:
        raise
    except (Exception, SystemExit) as error:
        hint = ""
        if isinstance(error, KeyError):
            hint = f"\nThe features are: {', '.join(features)}"
        raise AdviceError(f"the policy raised {describe(error)}{hint}") from None
    if isinstance(reply, np.ndarray | np.generic) and reply.size == 1:
        reply = reply.item()
    return kind.check(features, reply)


def describe(error: BaseException) -> str:
    """The error, and the line of the user's code that it came from."""
    ours = str(Path(__file__).parent)
    stack = traceback.extract_tb(error.__traceback__)
    frames = [each for each in stack if not each.filename.startswith(ours)]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"
