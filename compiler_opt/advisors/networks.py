"""Trained models as policies: a .tflite file on LiteRT, a SavedModel on TensorFlow."""

import os
import re
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler_opt.advisors.features import AdviceError, FeatureLayout, Features, Observation
from compiler_opt.advisors.inputs import ModelInput, check_selector
from compiler_opt.advisors.kinds import Kind
from compiler_opt.advisors.models import Model
from compiler_opt.errors import UsageError

# A buffer for observations, and each input tensor as an array over it. These are checked and made
# once for a clang call, since that costs more than filling them.
_Feed = tuple[bytearray, dict[int, NDArray[Any]]]


class LiteRtPolicy:
    def __init__(self, file: Path, model: Model) -> None:
        kind, self._selector = model.kind, model.selector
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
            inputs, outputs = self._tensors(kind)
            self._inputs = {
                each["index"]: ModelInput(
                    name, np.dtype(each["dtype"]).name, (*each["shape"].tolist(),)
                )
                for name, each in inputs.items()
            }
            check_selector(model, self._inputs.values())
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise UsageError(f"LiteRT cannot load {file}: {error}") from None
        if kind.decision not in outputs:
            raise _no_decision(file, kind, list(outputs))
        self._output = outputs[kind.decision]["index"]
        self._feeds = weakref.WeakKeyDictionary[FeatureLayout, _Feed]()

    def _tensors(self, kind: Kind) -> tuple[dict[str, Any], dict[str, Any]]:
        """Gives the inputs and outputs by name.

        A signature's own runner is too slow to call each time.
        """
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
            arrays = {
                index: wanted.take(copy, self._selector) for index, wanted in self._inputs.items()
            }
            self._feeds[features.layout] = copy.data, arrays
        data, arrays = self._feeds[features.layout]
        data[:] = features.data
        for index, array in arrays.items():
            self._interpreter.set_tensor(index, array)
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output)


class SavedModelPolicy:
    """Runs the graph, as LLVM's build does.

    tf.saved_model.load would also restore Python objects, and TF-Agents' need its packages.
    """

    def __init__(self, folder: Path, model: Model) -> None:
        tf = _tensorflow(folder)
        # One thread answers so small a question soonest, and a GPU would round otherwise.
        config = tf.ConfigProto(
            intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1, device_count={"GPU": 0}
        )
        session = tf.Session(graph=tf.Graph(), config=config)
        try:
            signatures = tf.saved_model.load(session, ["serve"], str(folder)).signature_def
        except Exception as error:  # TensorFlow's errors share no narrower base.
            raise UsageError(f"TensorFlow cannot load {folder}: {error}") from None
        if "action" not in signatures:
            raise UsageError(f"{folder} has no signature 'action', so it is no model for LLVM.")
        inputs, outputs = signatures["action"].inputs, signatures["action"].outputs
        if model.kind.decision not in outputs:
            raise _no_decision(folder, model.kind, list(outputs))
        self._inputs = {
            info.name: ModelInput(
                name,
                tf.as_dtype(info.dtype).name,
                tuple(abs(each.size) for each in info.tensor_shape.dim),  # -1 is any batch.
            )
            for name, info in sorted(inputs.items())
        }
        check_selector(model, self._inputs.values())
        self._run = session.make_callable(outputs[model.kind.decision].name, list(self._inputs))
        self._selector, self._assertion = model.selector, tf.errors.InvalidArgumentError

    def __call__(self, features: Features) -> Any:
        arrays = [wanted.take(features, self._selector) for wanted in self._inputs.values()]
        try:
            return self._run(*arrays)
        except self._assertion as error:
            if self._selector and "assertion failed" in error.message:
                raise AdviceError(f"the model has no policy named '{self._selector}'") from None
            raise


def _tensorflow(folder: Path) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its arithmetic depends on the CPU.
    try:
        import tensorflow as tf
    except (ImportError, AttributeError) as error:  # The second is from a NumPy that is too new.
        raise UsageError(
            f"Serving the SavedModel {folder} needs TensorFlow, which cannot be imported: {error}. "
            "Install it: pip install 'optbench[tensorflow]'"
        ) from None
    tf.get_logger().setLevel("ERROR")
    return tf.compat.v1


def _no_decision(path: Path, kind: Kind, outputs: list[str]) -> UsageError:
    return UsageError(
        f"{path} gives {', '.join(outputs)} and not {kind.decision}. Name a model for {kind.title}."
    )
