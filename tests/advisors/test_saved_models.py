"""SavedModels in the shape that TF-Agents saves. These run where TensorFlow is installed."""

import importlib.util
import sys
from pathlib import Path

import pytest
from build_kit import CLANGS, run

from compiler_opt.cli.main import main
from compiler_opt.toolchain import probe

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="no TensorFlow")

# A combined inliner, of which "always" inlines. Like the distributions of TF-Agents, one of its
# functions has a type that TensorFlow alone does not know.
WRITER = """
import hashlib
import pathlib
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

def selector(name):
    return np.frombuffer(hashlib.md5(name).digest(), "<u8")[::-1].copy()

KNOWN = tf.constant(np.stack([selector(b"always"), selector(b"never")]))

def spec(name, dtype, *shape):
    return tf.TensorSpec((1, *shape), dtype, name)

class Distribution(tf.experimental.ExtensionType):
    __name__ = "test.Distribution"
    logits: tf.Tensor

class Policy(tf.Module):
    def __init__(self):
        self.step = tf.Variable(1, dtype=tf.int64)

    @tf.function(input_signature=[])
    def distribution(self):
        return Distribution(tf.zeros(2))

    @tf.function(input_signature=[])
    def get_train_step(self):
        return self.step + 0

    @tf.function(input_signature=[spec("model_selector", tf.uint64, 2), spec("reward", tf.float32)])
    def action(self, model_selector, reward):
        chosen = tf.reduce_all(tf.equal(model_selector, KNOWN), axis=1)
        tf.debugging.Assert(tf.reduce_any(chosen), [model_selector])
        return {"inlining_decision": tf.cast(chosen[0], tf.int64) * self.step}

policy = Policy()
signatures = {"action": policy.action, "get_train_step": policy.get_train_step}
tf.saved_model.save(policy, "model", signatures)

file = pathlib.Path("model/saved_model.pb")
saved = SavedModel.FromString(file.read_bytes())
for function in saved.meta_graphs[0].object_graph_def.concrete_functions.values():
    if function.output_signature.HasField("type_spec_value"):
        result = function.output_signature.type_spec_value
        result.type_spec_class, result.type_spec_class_name = result.REGISTERED_TYPE_SPEC, "tfp.X"
file.write_bytes(saved.SerializeToString())
try:
    tf.saved_model.load("model")
except ValueError as error:
    print(error)
"""


def test_a_combined_inliner_is_served_without_the_packages_that_saved_it(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    Path("a.c").write_text(probe.SOURCE)
    Path("write.py").write_text(WRITER)
    assert "'tfp.X' has not been registered" in run(sys.executable, "write.py")

    def compile_with(name):
        command = [
            str(CLANGS[0].cc),
            "-O2",
            "-S",
            "a.c",
            f"-mllvm=-ml-inliner-model-selector={name}",
        ]
        return main(["with", "--inliner=model", "--", *command])

    for name, is_called in [("always", False), ("never", True)]:
        assert compile_with(name) == 0
        assert ("eighth" in Path("a.s").read_text()) == is_called
    assert compile_with("alwys") == 1
    assert "no policy named 'alwys'" in capfd.readouterr().err
