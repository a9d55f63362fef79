"""What a trained model wants to be given, and whether a compiler gives it.

LLVM checks none of this for an embedded model: it leaves an unknown input unset, and overruns a
short one.
"""

import hashlib
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler_opt.advisors.features import AdviceError, Features
from compiler_opt.advisors.kinds import INLINER
from compiler_opt.advisors.models import Model
from compiler_opt.errors import UsageError, did_you_mean

# Inputs that a model has from its training. They are zeros unless the compiler sends them.
_FROM_TRAINING = ("step_type", "reward", "discount", "inlining_default")
_SELECTOR = "model_selector"
IR2VEC_OPTION = "-ml-inliner-ir2vec-vocab-file"
IR2VEC_FEATURES = ("callee_embedding", "caller_embedding")


class ModelInput(NamedTuple):
    name: str
    dtype: str  # The type's name in NumPy.
    shape: tuple[int, ...]

    def take(self, features: Features, selector: str | None) -> NDArray[Any]:
        if self.name == _SELECTOR and selector:
            low, high = np.frombuffer(hashlib.md5(selector.encode()).digest(), "<u8")
            features = {_SELECTOR: np.array([high, low])}
        values = features.get(self.name)
        if values is None:
            if self.name in _FROM_TRAINING:
                return np.zeros(self.shape, self.dtype)
            hint = f"{did_you_mean(self.name, features)} It sends: {', '.join(features)}"
            if self.name in IR2VEC_FEATURES:
                hint = (
                    " It needs LLVM 22 or later, and the vocabulary that it was trained with: "
                    f"-mllvm {IR2VEC_OPTION}=FILE -mllvm -ir2vec-vocab-path=FILE"
                )
            raise AdviceError(
                f"the model wants the feature '{self.name}', which this compiler does not send."
                f"{hint}"
            )
        if values.dtype != self.dtype or values.size != math.prod(self.shape):
            raise AdviceError(
                f"the model wants the feature '{self.name}' as {self.dtype}{list(self.shape)}, "
                f"but this compiler sends {values.size} of {values.dtype}"
            )
        return values.reshape(self.shape)


def check_selector(model: Model, inputs: Iterable[ModelInput]) -> None:
    """Refuses a missing or needless selector, as LLVM does for an embedded model."""
    is_combined = any(each.name == _SELECTOR for each in inputs)
    if is_combined and not model.selector:
        raise UsageError(
            f"{model.name} combines several policies. Choose one with the flags "
            f"-mllvm {INLINER.selector_option}=NAME."
        )
    if model.selector and not is_combined:
        raise UsageError(
            f"{model.name} is a single policy, so it has none named '{model.selector}'. "
            f"Remove {model.kind.selector_option}, or name a combined model."
        )


def check_embeddable(model: Model, inputs: list[ModelInput], features: Features) -> None:
    check_selector(model, inputs)
    try:
        for each in inputs:
            each.take(features, model.selector)
    except AdviceError as error:
        raise UsageError(
            f"{model.name} was not trained for this LLVM with these flags: {error}"
        ) from None
