"""Writes a small eviction model for the tests, without TensorFlow.

It answers argmax(mask * (FEATURE + 2)), under the names that a trained model has.
"""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPES, OPERATORS = schema.TensorType, schema.BuiltinOperator

# The same rule, as a user's policy.
PYTHON_TWIN = """
def policy(features):
    return (features["mask"].astype("float32") * (features["use_def_density"] + 2)).argmax()
"""


def write_model(
    path: Path,
    feature="use_def_density",
    columns=33,
    output="index_to_evict",
    signature=True,
    inliner_of=None,
) -> Path:
    """With `inliner_of`, a name and a type, it inlines if that input's second value is larger."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs = 3, [graph]
    model.buffers, model.operatorCodes = [schema.BufferT()], []
    graph.tensors, graph.operators = [], []

    def tensor(name, kind, shape, constant=None):
        new = schema.TensorT()
        new.name, new.type, new.shape = name, kind, shape
        if constant is not None:
            new.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(constant.tobytes(), np.uint8)
        graph.tensors.append(new)
        return len(graph.tensors) - 1

    def apply(operator, inputs, kind=TYPES.FLOAT32, shape=(1, columns)):
        code, step = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode, code.deprecatedBuiltinCode = operator, min(operator, 127)
        step.opcodeIndex, step.inputs = len(model.operatorCodes), inputs
        step.outputs = [tensor(f"step{step.opcodeIndex}", kind, shape)]
        if operator == OPERATORS.ARG_MAX:
            step.builtinOptionsType = schema.BuiltinOptions.ArgMaxOptions
            step.builtinOptions = schema.ArgMaxOptionsT()
            step.builtinOptions.outputType = kind
        model.operatorCodes.append(code)
        graph.operators.append(step)
        return step.outputs[0]

    def named(tensors):
        entries = [schema.TensorMapT() for _ in tensors]
        for entry, (name, index) in zip(entries, tensors.items(), strict=True):
            entry.name, entry.tensorIndex = name, index
        return entries

    features = [("mask", TYPES.INT64, (1, columns)), (feature, TYPES.FLOAT32, (1, columns))]
    if inliner_of:
        features, output = [(*inliner_of, (1, 2))], "inlining_decision"
    inputs = {
        name: tensor(f"action_{name}:0", kind, shape)
        for name, kind, shape in [
            *features,
            ("step_type", TYPES.INT32, (1,)),
            ("reward", TYPES.FLOAT32, (1,)),
            ("discount", TYPES.FLOAT32, (1,)),
        ]
    }
    two = tensor("two", TYPES.FLOAT32, (1,), np.float32(2))
    axis = tensor("axis", TYPES.INT32, (1,), np.int32(1))
    if inliner_of:
        score = inputs[inliner_of[0]]
        if inliner_of[1] == TYPES.UINT64:  # LiteRT cannot compute with those.
            score = apply(OPERATORS.CAST, [apply(OPERATORS.BITCAST, [score], TYPES.INT64)])
    else:
        mask = apply(OPERATORS.CAST, [inputs["mask"]])
        score = apply(OPERATORS.MUL, [mask, apply(OPERATORS.ADD, [inputs[feature], two])])
    best = apply(OPERATORS.ARG_MAX, [score, axis], TYPES.INT64, (1,))
    graph.inputs, graph.outputs = list(inputs.values()), [best]
    if signature:
        action = schema.SignatureDefT()
        action.signatureKey = "action"
        action.inputs, action.outputs = named(inputs), named({output: best})
        model.signatureDefs = [action, _train_step(model)]

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def _train_step(model):
    """TF-Agents' PolicySaver gives every model this second signature, with a graph of its own."""
    graph, step, output = schema.SubGraphT(), schema.TensorT(), schema.TensorMapT()
    step.type, step.shape, step.buffer = TYPES.INT64, (), len(model.buffers)
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.zeros(8, np.uint8)
    graph.tensors, graph.inputs, graph.outputs, graph.operators = [step], [], [0], []
    model.subgraphs.append(graph)
    signature, output.name = schema.SignatureDefT(), "int64"
    signature.signatureKey, signature.subgraphIndex = "get_train_step", 1
    signature.inputs, signature.outputs = [], [output]
    return signature
