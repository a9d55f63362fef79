import dataclasses
import json
import sys

import pytest
from absl import flags
from tiny_tflite import PYTHON_TWIN, write_model

from compiler_opt.advisors.kinds import INLINER
from compiler_opt.advisors.models import MOCK, mock, resolve_model
from compiler_opt.benchmark import llvm_flags
from compiler_opt.errors import UsageError
from compiler_opt.toolchain.advisor_choice import choose_advisor
from compiler_opt.toolchain.installed import find_toolchain, installed_clangs
from compiler_opt.toolchain.llvm_build import LlvmBuildState

CLANGS = [clang for clang in installed_clangs() if clang.major >= 19]
RELEASE = ["-mllvm", "-regalloc-enable-advisor=release"]

# Like a clang with an embedded model: it accepts the release advisor without a channel.
# Through env, because a #! line cannot otherwise hold a path with a space.
WRAPPER = """#!/usr/bin/env -S "{python}" -IS
import os, sys
words = sys.argv[1:]
if {ignores_channel} or not any("channel-base" in word for word in words):
    words = ["-regalloc-enable-advisor=default" if "-regalloc-e" in w else w for w in words]
os.execv("{clang}", ["{clang}", *words])
"""


@pytest.fixture
def model(tmp_path):
    return resolve_model(str(write_model(tmp_path / "m.tflite")))


def embedding_clang(build, model=None, ignores_channel=False, inputs=()):
    (build / "bin").mkdir()
    script = build / "bin" / "clang"
    script.write_text(
        WRAPPER.format(python=sys.executable, clang=CLANGS[0].cc, ignores_channel=ignores_channel)
    )
    script.chmod(0o755)
    script.with_name("clang++").symlink_to("clang")
    clang = find_toolchain(str(build))
    if model:
        models = {"model": [model.name, model.sha256, model.mock]}
        LlvmBuildState(None, None, models, clang.sha256, {"model": inputs}).save(build)
    return clang


def test_the_default_advisor_says_that_it_ignores_a_model(model, capsys):
    advisor = choose_advisor(CLANGS[0], "default", model)
    assert (advisor.mode, advisor.flags, advisor.model) == ("default", [], None)
    assert "is not used" in capsys.readouterr().err


@pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: str(clang.major))
def test_a_stock_clang_is_served_or_refused(clang, model):
    advisor = choose_advisor(clang, "release", model, ["-flto", "-std=c++20"])
    assert advisor.flags == RELEASE
    assert advisor.describe() == {
        "mode": "served",
        "model": model.name,
        "model_sha256": model.sha256,
        "mock": False,
    }
    with pytest.raises(UsageError, match=r"(?s)--model_path.*--compile_llvm"):
        choose_advisor(clang, "release", None)


def test_flags_that_bypass_the_model_are_refused(model):
    with pytest.raises(UsageError, match="never asks the model"):
        choose_advisor(CLANGS[0], "release", model, ["-mllvm", "-regalloc=basic"])


@pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: str(clang.major))
def test_an_inliner_for_cold_callers_only_is_served(clang):
    only_cold = ["-mllvm", "-ml-inliner-skip-policy=if-caller-not-cold"]
    assert choose_advisor(clang, "release", mock(INLINER), only_cold).mode == "served"


def inliner(folder, input_):
    return resolve_model(str(write_model(folder / "i.tflite", inliner_of=input_)), kind=INLINER)


def test_a_combined_inliner_needs_a_selector_and_no_other_takes_one(tmp_path):
    chosen = ["-mllvm", "-ml-inliner-model-selector=size"]
    combined = inliner(tmp_path, "model_selector")
    assert choose_advisor(CLANGS[0], "release", combined, chosen).model.selector == "size"
    with pytest.raises(UsageError, match="-ml-inliner-model-selector=NAME"):
        choose_advisor(CLANGS[0], "release", combined)
    with pytest.raises(UsageError, match="none named 'size'"):
        choose_advisor(CLANGS[0], "release", inliner(tmp_path, "caller_embedding"), chosen)


@pytest.mark.parametrize(
    "clang", [each for each in CLANGS if each.major >= 22], ids=lambda clang: str(clang.major)
)
def test_an_ir2vec_inliner_needs_a_vocabulary_of_its_width(clang, tmp_path):
    def flags(width):
        file = tmp_path / f"{width}.json"
        entries = {"Opcodes": "Ret", "Types": "IntegerTy", "Arguments": "Constant"}
        file.write_text(json.dumps({part: {key: [1.0] * width} for part, key in entries.items()}))
        return [f"-mllvm=-ml-inliner-ir2vec-vocab-file={file}", f"-mllvm=-ir2vec-vocab-path={file}"]

    model = inliner(tmp_path, "callee_embedding")
    assert choose_advisor(clang, "release", model, flags(2)).mode == "served"
    with pytest.raises(UsageError, match="sends 3 of float32"):
        choose_advisor(clang, "release", model, flags(3))
    with pytest.raises(UsageError, match="-ml-inliner-ir2vec-vocab-file=FILE"):
        choose_advisor(clang, "release", model)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"feature": "use_def_densty"}, "optbench_probe.*Did you mean 'use_def_density'"),
        ({"feature": "is_free"}, "'is_free' as float32"),
        ({"columns": 17}, r"as int64\[1, 17\]"),
        ({"output": "inlining_decision"}, "Name a model for regalloc eviction"),
    ],
)
def test_a_wrong_model_fails_the_trial(tmp_path, shape, message):
    model = resolve_model(str(write_model(tmp_path / "m.tflite", **shape)))
    with pytest.raises(UsageError, match=message):
        choose_advisor(CLANGS[0], "release", model)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def policy(:", "SyntaxError"),
        (PYTHON_TWIN.replace("policy", "polcy"), "Did you mean 'polcy'"),
        ("def policy(f):\n  return 1 / 0", r"ZeroDivisionError.*p\.py, line 2"),
        (
            "import random\nR = random.Random(1)\n"
            "def policy(f): return R.choice(f['mask'].nonzero()[0].tolist())",
            "in two ways",
        ),
    ],
)
def test_a_wrong_policy_fails_the_trial(tmp_path, source, message):
    (tmp_path / "p.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        choose_advisor(CLANGS[0], "release", resolve_model("p.py", tmp_path))


def test_a_damaged_tflite_file_is_refused(model):
    model.tflite.write_bytes(model.tflite.read_bytes()[:100])
    with pytest.raises(UsageError, match="LiteRT cannot load"):
        choose_advisor(CLANGS[0], "release", resolve_model(model.name))


def test_a_missing_runtime_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(UsageError, match="pip install ai-edge-litert"):
        choose_advisor(CLANGS[0], "release", model)
    with pytest.raises(UsageError, match=r"pip install 'optbench\[tensorflow"):
        choose_advisor(CLANGS[0], "release", resolve_model("saved_model.pb", tmp_path))


def test_the_model_that_we_embedded_is_known(tmp_path, model):
    clang = embedding_clang(tmp_path, model)
    for named in (None, model):
        advisor = choose_advisor(clang, "release", named)
        assert (advisor.mode, advisor.flags) == ("embedded", RELEASE)
        assert advisor.describe()["model_sha256"] == model.sha256
    assert choose_advisor(clang, "release", MOCK).mode == "served"

    rebuilt_by_hand = dataclasses.replace(clang, sha256="another")
    assert choose_advisor(rebuilt_by_hand, "release", None).model is None
    assert choose_advisor(rebuilt_by_hand, "release", model).mode == "served"


@pytest.mark.parametrize("is_named", [True, False])
def test_an_embedded_model_must_fit_what_the_compiler_sends(tmp_path, model, is_named):
    def choose(columns):
        (build := tmp_path / str(columns)).mkdir()
        clang = embedding_clang(build, model, inputs=[("mask", "int64", (1, columns))])
        return choose_advisor(clang, "release", model if is_named else None)

    assert choose(33).mode == "embedded"
    with pytest.raises(UsageError, match=r"int64\[1, 17\], but this compiler sends 33"):
        choose(17)


def test_an_embedded_mock_is_loud(tmp_path, capsys):
    assert choose_advisor(embedding_clang(tmp_path, MOCK), "release", None).describe()["mock"]
    assert "MOCK" in capsys.readouterr().err


def test_an_embedded_model_never_stands_in_for_the_named_one(tmp_path, model):
    with pytest.raises(UsageError, match="never asks the model"):
        choose_advisor(embedding_clang(tmp_path, ignores_channel=True), "release", model)


@pytest.mark.parametrize(("advisor", "model"), [("release", ""), ("default", None)])
def test_an_empty_model_path_names_the_mock_for_the_release_advisor(advisor, model):
    values = flags.FlagValues()
    llvm_flags.define(values)
    values(["script", f"--advisor={advisor}", "--nocompile_llvm", "--model_path="])
    assert llvm_flags.variant(values)["model"] == model
