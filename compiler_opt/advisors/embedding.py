"""Gets a model ready for LLVM's build, which compiles it with TensorFlow's saved_model_cli."""

import contextlib
import dataclasses
import importlib.util
import math
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from compiler_opt.advisors.features import Features, numpy_type
from compiler_opt.advisors.inputs import (
    IR2VEC_FEATURES,
    IR2VEC_OPTION,
    ModelInput,
    check_embeddable,
)
from compiler_opt.advisors.kinds import option_value
from compiler_opt.advisors.models import Model, saved_model_files
from compiler_opt.cache import store
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console, process
from compiler_opt.support.files import StrPath, data_hash, scratch_folder
from compiler_opt.support.version import version

_SHOWN_INPUT = re.compile(r"inputs\['(.+)'\] tensor_info:\s+dtype: DT_(\w+)\s+shape: (.*)")
# The allocator's list has the name before the shape, and the inliner's after it.
_DECLARED_FEATURE = re.compile(r"\bM\((int64_t|float), (\{1\}, )?(\w+),(?(2)| ([^,]+),)")
_REGISTERS_OPTION = "-mlregalloc-num-allocatable-regs"
# A constant up to LLVM 22, and later that option.
_DEFAULT_REGISTERS = re.compile(
    rf'(?:\bMaxInterferences = |"{_REGISTERS_OPTION[1:]}"[^;]*?cl::init\()(\d+)'
)
_CMAKE_MODULE = "cmake/modules/TensorFlowCompile.cmake"
_INSTALL = (
    "Run pip install 'tensorflow-cpu>=2.15,<2.20' in any virtual environment of Python 3.12 or "
    "earlier, and name that with tensorflow = ... or --tensorflow_path. Or serve the model to a "
    "stock clang."
)


@dataclasses.dataclass(frozen=True)
class TensorFlow:
    package: Path

    @property
    def cli(self) -> Path:
        """Where LLVM's CMakeLists.txt looks for it."""
        return (self.package / "../../../../bin").resolve() / "saved_model_cli"

    @property
    def python(self) -> str:
        return shutil.which("python3", path=self.cli.parent) or sys.executable


def find_tensorflow(path: Path | None) -> TensorFlow:
    """Finds TensorFlow by its folder or its virtual environment, or with no path in our own."""
    if path is None:
        spec = importlib.util.find_spec("tensorflow")
        if not spec or not spec.origin:
            raise UsageError(f"Embedding a model in LLVM needs TensorFlow. {_INSTALL}")
        path = Path(spec.origin).parent
    package = next(path.glob("lib/python*/site-packages/tensorflow"), path)
    if not (package / "xla_aot_runtime_src").is_dir():
        raise UsageError(f"{path} holds no TensorFlow with xla_aot_runtime_src. {_INSTALL}")
    tensorflow = TensorFlow(package)
    if not tensorflow.cli.is_file():
        raise UsageError(f"TensorFlow's {tensorflow.cli} is missing. {_INSTALL}")
    return tensorflow


def stage_model(model: Model, tensorflow: TensorFlow, llvm: Path, target: Path) -> None:
    """Writes the model as a SavedModel into the new folder `target`."""
    assert model.kind.slot
    if model.mock:
        generator = llvm / model.kind.slot.mock_generator
        # LLVM would run this itself, with a Python that may lack TensorFlow, and ignore a failure.
        _run("Making LLVM's mock model", [tensorflow.python, generator, target])
        return
    assert model.saved_model
    for file in saved_model_files(model.saved_model):
        copy = target / file.relative_to(model.saved_model)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    model.check_unchanged()


def check_model(model: Model, tensorflow: TensorFlow, llvm: Path, flags: Sequence[str]) -> None:
    """Finds in seconds what would otherwise show only halfway through LLVM's build, or after it."""
    inputs = compiled_inputs(model, tensorflow, llvm)
    if features := _declared_features(model, llvm, flags, inputs):
        check_embeddable(model, inputs, features)


def compiled_inputs(model: Model, tensorflow: TensorFlow, llvm: Path) -> list[ModelInput]:
    """Checks that TensorFlow compiles a model for this LLVM, and gives the model's inputs."""
    assert model.kind.slot
    used = [tensorflow.cli, llvm / _CMAKE_MODULE, llvm / model.kind.slot.mock_generator]
    stamps = [(path, path.stat().st_mtime_ns) for path in used if path.exists()]
    key = data_hash([version(), model.kind.key, model.sha256, model.selector, stamps])
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.msgpack.decode(store.read("trials", key), type=list[ModelInput])
    with scratch_folder() as scratch, console.progress(f"Checking the model {model.name}"):
        stage_model(model, tensorflow, llvm, scratch / "model")
        where: list[StrPath] = ["--dir", scratch / "model", "--tag_set", "serve"]
        inputs = _inputs(model, tensorflow, where)
        if model.selector:
            _try_selector(model, tensorflow, where, inputs, scratch)
        _try_compiling(model, tensorflow, where, llvm, scratch)
    store.write("trials", key, msgspec.msgpack.encode(inputs))
    return inputs


def _inputs(model: Model, tensorflow: TensorFlow, where: list[StrPath]) -> list[ModelInput]:
    shown = _run(
        f"Reading the signature 'action' of {model.name}",
        [tensorflow.cli, "show", *where, "--signature_def", "action"],
    )
    if f"outputs['{model.kind.decision}']" not in shown:
        raise UsageError(
            f"{model.name} has no signature 'action' that gives {model.kind.decision}. "
            f"Name a model for {model.kind.title}."
        )
    return [
        ModelInput(name, numpy_type(dtype.lower()).name, (*map(int, re.findall(r"\d+", shape)),))
        for name, dtype, shape in _SHOWN_INPUT.findall(shown)
    ]


def _try_selector(
    model: Model,
    tensorflow: TensorFlow,
    where: list[StrPath],
    inputs: list[ModelInput],
    scratch: Path,
) -> None:
    """The model asserts that it knows the name, but once compiled it takes its last policy."""
    zeros = {each.name: np.zeros(each.shape, each.dtype) for each in inputs}
    for each in inputs:  # Written on the command line, the selector would be rounded to floats.
        np.save(scratch / f"{each.name}.npy", each.take(zeros, model.selector))
    given = ";".join(f"{each.name}={scratch}/{each.name}.npy" for each in inputs)
    _run(
        f"Looking for a policy named '{model.selector}' in {model.name}",
        [tensorflow.cli, "run", *where, "--signature_def", "action", "--inputs", given],
    )


def _try_compiling(
    model: Model, tensorflow: TensorFlow, where: list[StrPath], llvm: Path, scratch: Path
) -> None:
    assert model.kind.slot
    name = model.kind.slot.cpp_class
    options = ["--signature_def_key", "action", "--cpp_class", f"llvm::{name}"]
    options += ["--multithreading", "false", "--output_prefix", f"{scratch}/{name}"]
    _run(f"Compiling {model.name}", [tensorflow.cli, "aot_compile_cpu", *where, *options])
    has_second_object = (scratch / f"{name}_constants.o").exists()
    if has_second_object and b"_constants" not in (llvm / _CMAKE_MODULE).read_bytes():
        raise UsageError(
            f"The TensorFlow in {tensorflow.package} is too new to embed a model: it puts the "
            f"weights into an object of their own, which LLVM does not link. {_INSTALL}"
        )


def _declared_features(
    model: Model, llvm: Path, flags: Sequence[str], inputs: list[ModelInput]
) -> Features:
    """Reads the features from LLVM's source. choose_advisor checks them on the built compiler."""
    assert model.kind.slot
    files = llvm.glob(model.kind.slot.feature_lists)
    source = "".join(file.read_text() for file in files if file.suffix in (".h", ".cpp"))
    listed = _DECLARED_FEATURE.findall(source)
    declared = {name: (kind, shape or "{1}") for kind, _, name, shape in listed}
    if option_value(flags, IR2VEC_OPTION):
        declared |= {name: ("float", "") for name in IR2VEC_FEATURES if name in source}
    sizes = {"{1}": 1}
    if default := _DEFAULT_REGISTERS.search(source):
        given = option_value(flags, _REGISTERS_OPTION) or ""
        sizes["PerLiveRangeShape"] = int(given if given.isdecimal() else default[1]) + 1
    wanted = {each.name: math.prod(each.shape) for each in inputs}
    return {
        name: np.zeros(sizes.get(shape, wanted.get(name, 1)), numpy_type(kind))
        for name, (kind, shape) in declared.items()
    }


def _run(what: str, argv: list[StrPath]) -> str:
    try:
        output = process.capture(argv, env={"TF_CPP_MIN_LOG_LEVEL": "2"})
    except OptbenchError as error:
        raise UsageError(f"{what} failed: {error}. Install TensorFlow again.") from None
    if not output.ok:
        tail = "\n".join(output.text.splitlines()[-3:])
        raise UsageError(f"{what} failed. Check the model and TensorFlow, which says:\n{tail}")
    return output.text
