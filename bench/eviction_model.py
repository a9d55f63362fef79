"""Writes a .tflite eviction model with random weights, about as large as a trained one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPES, _OPERATORS = schema.TensorType, schema.BuiltinOperator
_COLUMNS = 33
_LAYERS = (80, 80, 40, 1)
_INTEGERS = ("mask", "is_free", "is_hint", "is_local", "min_stage", "max_stage")
_RATIOS = ("weighed_reads", "weighed_writes", "weighed_read_writes", "weighed_indvars")
_FLOATS = (
    *("nr_urgent", "nr_broken_hints", "nr_rematerializable", "nr_defs_and_uses"),
    *("liverange_size", "use_def_density", "hint_weights_by_max"),
    *(f"{name}_by_max" for name in _RATIOS),
    *(f"{name}_bb_freq_by_max" for name in ("start", "end", "hottest")),
)


class _Graph:
    def __init__(self) -> None:
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []

    def tensor(self, kind: int, shape: Sequence[int] = (), name: str = "") -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.type, tensor.shape = name, kind, shape
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, values: Any) -> int:
        index = self.tensor(getattr(_TYPES, values.dtype.name.upper()), values.shape)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def apply(self, name: str, inputs: list[int], kind: int = _TYPES.FLOAT32, **given: int) -> int:
        """`name` is spelled as in the operator's options: FullyConnected."""
        code, step = schema.OperatorCodeT(), schema.OperatorT()
        codes = {key.replace("_", ""): value for key, value in vars(_OPERATORS).items()}
        code.builtinCode = code.deprecatedBuiltinCode = codes[name.upper()]
        step.opcodeIndex, step.inputs = len(self.model.operatorCodes), inputs
        output = self.tensor(kind)
        step.outputs = [output]
        if given:
            step.builtinOptionsType = getattr(schema.BuiltinOptions, f"{name}Options")
            step.builtinOptions = getattr(schema, f"{name}OptionsT")()
            vars(step.builtinOptions).update(given)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(step)
        return output


def write_model(path: Path) -> Path:
    net, chance = _Graph(), np.random.default_rng(1)
    integers = [net.tensor(_TYPES.INT64, (_COLUMNS, 1), name) for name in _INTEGERS]
    floats = [net.tensor(_TYPES.FLOAT32, (_COLUMNS, 1), name) for name in _FLOATS]
    features = [net.apply("Cast", [each]) for each in integers] + floats
    layer, width = net.apply("Concatenation", features, axis=1), len(features)
    for size in _LAYERS:
        weights = net.constant(chance.normal(0, 0.2, (size, width)).astype(np.float32))
        layer = net.apply("FullyConnected", [net.apply("Tanh", [layer]), weights, -1])
        width = size
    positive = net.apply("Add", [net.apply("Abs", [layer]), net.constant(np.ones(1, np.float32))])
    scores = net.apply("Mul", [positive, features[_INTEGERS.index("mask")]])
    axis = net.constant(np.zeros(1, np.int32))
    best = net.apply("ArgMax", [scores, axis], _TYPES.INT64, outputType=_TYPES.INT64)
    net.graph.inputs, net.graph.outputs = integers + floats, [best]

    builder = flatbuffers.Builder()
    builder.Finish(net.model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path
