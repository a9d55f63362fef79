"""Trained models as policies: a .tflite file on LiteRT, a SavedModel on TensorFlow."""

import dataclasses
import math
import os
import re
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.toolchain.advisors.features import (
    TRAINING_INPUTS,
    AdviceError,
    Features,
    Layout,
    Observation,
)
from compiler_opt.toolchain.advisors.kinds import Kind

# A buffer for observations, and each input tensor as an array over it. These are checked and made
# once for a clang call, since that costs more than filling them.
_Feed = tuple[bytearray, dict[int, NDArray[Any]]]


@dataclasses.dataclass(frozen=True)
class _Input:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def take(self, features: Features) -> NDArray[Any]:
        values = features.get(self.name)
        if values is None:
            if self.name in TRAINING_INPUTS:
                return np.zeros(self.shape, self.dtype)
            raise AdviceError(
                f"the model wants the feature '{self.name}', which this compiler does not send."
                f"{did_you_mean(self.name, features)} It sends: {', '.join(features)}"
            )
        if values.dtype != self.dtype or values.size != math.prod(self.shape):
            raise AdviceError(
                f"the model wants the feature '{self.name}' as {self.dtype}{list(self.shape)}, "
                f"but this compiler sends {values.size} of {values.dtype}"
            )
        return values.reshape(self.shape)


class LiteRtPolicy:
    def __init__(self, file: Path, kind: Kind) -> None:
        try:
            from ai_edge_litert import interpreter as litert
        except ImportError:
            raise UsageError(
                f"Serving {file} needs LiteRT. Install it: pip install ai-edge-litert"
            ) from None
        try:
            self._interpreter = litert.Interpreter(
                model_content=file.read_bytes(),
                num_threads=1,
                # The plain kernels, without XNNPACK's choice of arithmetic by CPU.
                experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            )
            self._interpreter.allocate_tensors()
            inputs, outputs = self._tensors(kind)
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"LiteRT cannot load {file}: {error}") from None
        if kind.decision not in outputs:
            raise _no_decision(file, kind, list(outputs))
        self._output = outputs[kind.decision]["index"]
        self._inputs = {
            tensor["index"]: _Input(name, np.dtype(tensor["dtype"]), (*tensor["shape"].tolist(),))
            for name, tensor in inputs.items()
        }
        self._feeds = weakref.WeakKeyDictionary[Layout, _Feed]()

    def _tensors(self, kind: Kind) -> tuple[dict[str, Any], dict[str, Any]]:
        """Inputs and outputs by name. A signature's own runner is too slow to call each time."""
        if signatures := self._interpreter.get_signature_list():
            runner = self._interpreter.get_signature_runner(
                "action" if "action" in signatures else None
            )
            return runner.get_input_details(), runner.get_output_details()
        inputs = self._interpreter.get_input_details()
        outputs = self._interpreter.get_output_details()
        return (
            {re.sub(r"^action_|:0$", "", tensor["name"]): tensor for tensor in inputs},
            {kind.decision if len(outputs) == 1 else tensor["name"]: tensor for tensor in outputs},
        )

    def __call__(self, features: Observation) -> Any:
        if features.layout not in self._feeds:
            copy = features.copy()
            arrays = {index: wanted.take(copy) for index, wanted in self._inputs.items()}
            self._feeds[features.layout] = copy.data, arrays
        data, arrays = self._feeds[features.layout]
        data[:] = features.data
        for index, array in arrays.items():
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output)


class SavedModelPolicy:
    def __init__(self, folder: Path, kind: Kind) -> None:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        try:
            import tensorflow as tf
        except ImportError:
            raise UsageError(
                f"{folder} has no model.tflite, and serving a SavedModel needs TensorFlow. "
                "Add that file, or: pip install 'tensorflow>=2.15,<2.20'"
            ) from None
        try:
            self._model = tf.saved_model.load(str(folder))  # Owns the signature's variables.
        except Exception as error:  # TensorFlow's errors share no narrower base.
            raise UsageError(f"TensorFlow cannot load {folder}: {error}") from None
        if "action" not in self._model.signatures:
            raise UsageError(f"{folder} has no signature 'action', so it is no model for LLVM.")
        self._action = self._model.signatures["action"]
        if kind.decision not in self._action.structured_outputs:
            raise _no_decision(folder, kind, list(self._action.structured_outputs))
        self._output, self._tensor = kind.decision, tf.constant
        self._inputs = [
            _Input(name, np.dtype(spec.dtype.as_numpy_dtype), tuple(n or 1 for n in spec.shape))
            for name, spec in self._action.structured_input_signature[1].items()
        ]

    def __call__(self, features: Features) -> Any:
        inputs = {wanted.name: self._tensor(wanted.take(features)) for wanted in self._inputs}
        return self._action(**inputs)[self._output].numpy()


def _no_decision(path: Path, kind: Kind, outputs: list[str]) -> UsageError:
    return UsageError(
        f"{path} gives {', '.join(outputs)} and not {kind.decision}. Name a model for {kind.title}."
    )
