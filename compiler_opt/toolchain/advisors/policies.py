"""A policy is a function from named features to the column to evict."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from compiler_opt.toolchain.advisors.features import AdviceError, Features, Observation

Policy = Callable[[Observation], Any]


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
        raise AdviceError(f"the policy raised {describe(error)}{hint}") from None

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


def describe(error: BaseException) -> str:
    """The error, and the line of the user's code that it came from."""
    ours = str(Path(__file__).parent)
    stack = traceback.extract_tb(error.__traceback__)
    frames = [each for each in stack if not each.filename.startswith(ours)]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    where = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"
