"""Writes a small eviction model for the tests, without TensorFlow.

It answers argmax(mask * (FEATURE + 2)), under the names that a trained model has.
"""

from pathlib import Path

import numpy as np
import pytest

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
    """With `inliner_of`, it inlines if the second of that input's two values is the larger."""
    # LiteRT comes for a new Python some months late.
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    import flatbuffers

    types, operators = schema.TensorType, schema.BuiltinOperator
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

    def apply(operator, inputs, kind=types.FLOAT32, shape=(1, columns)):
        code, step = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode, code.deprecatedBuiltinCode = operator, min(operator, 127)
        step.opcodeIndex, step.inputs = len(model.operatorCodes), inputs
        step.outputs = [tensor(f"step{step.opcodeIndex}", kind, shape)]
        if operator == operators.ARG_MAX:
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

    is_combined = inliner_of == "model_selector"
    features = [("mask", types.INT64, (1, columns)), (feature, types.FLOAT32, (1, columns))]
    if inliner_of:
        kind = types.UINT64 if is_combined else types.FLOAT32
        features, output = [(inliner_of, kind, (1, 2))], "inlining_decision"
    inputs = {
        name: tensor(f"action_{name}:0", kind, shape)
        for name, kind, shape in [
            *features,
            ("step_type", types.INT32, (1,)),
            ("reward", types.FLOAT32, (1,)),
            ("discount", types.FLOAT32, (1,)),
        ]
    }
    two = tensor("two", types.FLOAT32, (1,), np.float32(2))
    axis = tensor("axis", types.INT32, (1,), np.int32(1))
    if inliner_of:
        score = inputs[inliner_of]
        if is_combined:  # LiteRT cannot compute with unsigned numbers.
            score = apply(operators.CAST, [apply(operators.BITCAST, [score], types.INT64)])
    else:
        mask = apply(operators.CAST, [inputs["mask"]])
        score = apply(operators.MUL, [mask, apply(operators.ADD, [inputs[feature], two])])
    best = apply(operators.ARG_MAX, [score, axis], types.INT64, (1,))
    graph.inputs, graph.outputs = list(inputs.values()), [best]
    if signature:
        action = schema.SignatureDefT()
        action.signatureKey = "action"
        action.inputs, action.outputs = named(inputs), named({output: best})
        model.signatureDefs = [action, _train_step(schema, model)]

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def _train_step(schema, model):
    """TF-Agents' PolicySaver gives every model this second signature, with a graph of its own."""
    graph, step, output = schema.SubGraphT(), schema.TensorT(), schema.TensorMapT()
    step.type, step.shape, step.buffer = schema.TensorType.INT64, (), len(model.buffers)
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.zeros(8, np.uint8)
    graph.tensors, graph.inputs, graph.outputs, graph.operators = [step], [], [0], []
    model.subgraphs.append(graph)
    signature, output.name = schema.SignatureDefT(), "int64"
    signature.signatureKey, signature.subgraphIndex = "get_train_step", 1
    signature.inputs, signature.outputs = [], [output]
    return signature
