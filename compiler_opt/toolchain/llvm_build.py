"""Builds clang, lld and the profile runtime from source, with or without embedded models."""

import dataclasses
import itertools
import json
import re
import shutil
from pathlib import Path
from typing import Any, Self

import msgspec
from pydantic import Field, InstanceOf

from compiler_opt.advisors import embedding
from compiler_opt.advisors.inputs import ModelInput
from compiler_opt.advisors.kinds import EVICTION, KINDS, Kind
from compiler_opt.advisors.models import Model
from compiler_opt.errors import UsageError
from compiler_opt.model.variant import Llvm
from compiler_opt.support import build_dirs, console, process
from compiler_opt.support.files import file_hash, write_atomically
from compiler_opt.support.settings import UserPath
from compiler_opt.toolchain.installed import Toolchain, find_toolchain

DEFAULT_TARGETS = ("clang", "lld", "llvm-profdata", "runtimes")

_UNUSED_RUNTIMES = ("SANITIZERS", "XRAY", "LIBFUZZER", "MEMPROF", "ORC", "CTX_PROFILE", "GWP_ASAN")
_BASE_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DLLVM_ENABLE_PROJECTS=clang;lld",
    "-DLLVM_ENABLE_RUNTIMES=compiler-rt",
    "-DLLVM_TARGETS_TO_BUILD=Native",
    *(f"-DLLVM_INCLUDE_{part}=OFF" for part in ("TESTS", "BENCHMARKS", "EXAMPLES", "DOCS")),
    *(f"-DCOMPILER_RT_BUILD_{part}=OFF" for part in _UNUSED_RUNTIMES),
)
_SLOTS = {key: kind.slot for key, kind in KINDS.items() if kind.slot}
_STATE_FILE = Path(build_dirs.MARKER, "llvm.json")


class LlvmBuild(Llvm):
    """A config's table, with its folder settled and the variant's models that it embeds."""

    build: UserPath
    model: InstanceOf[Model] | None = None
    inliner: InstanceOf[Model] | None = None
    flags: list[str] = Field(default_factory=list)  # The variant's, which can change the features.

    @property
    def models(self) -> dict[str, Model]:
        return {key: model.for_flags(self.flags) for key in _SLOTS if (model := getattr(self, key))}


@dataclasses.dataclass
class LlvmBuildState:
    """Says how far a build of LLVM has come.

    A field is cleared before its step starts and set after it ends, so a kill loses nothing.
    """

    options: list[str] | None = None
    cache_sha256: str | None = None  # Tells that someone else ran CMake here.
    # Each one's name, hash and whether it is a mock, by its kind's key.
    models: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    clang_sha256: str | None = None  # Tells that someone else rebuilt clang.
    inputs: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # Each model's inputs.

    @classmethod
    def load(cls, build: Path) -> Self:
        try:
            return cls(**json.loads((build / _STATE_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()

    def sha256(self, key: str) -> str | None:
        return self.models[key][1] if key in self.models else None

    def save(self, build: Path) -> None:
        write_atomically(build / _STATE_FILE, json.dumps(dataclasses.asdict(self), indent=2) + "\n")


def embedded_model(toolchain: Toolchain, kind: Kind = EVICTION) -> Model | None:
    """The name and hash of the model that we built into this very binary."""
    state = LlvmBuildState.load(toolchain.cc.parent.parent)
    if state.clang_sha256 == toolchain.sha256 and kind.key in state.models:
        name, sha256, mock = state.models[kind.key]
        return Model(name, sha256, mock, kind=kind)
    return None


def embedded_inputs(toolchain: Toolchain, kind: Kind) -> list[ModelInput]:
    """Gives the inputs of the model that embedded_model() finds."""
    stored = LlvmBuildState.load(toolchain.cc.parent.parent).inputs.get(kind.key, [])
    return msgspec.convert(stored, list[ModelInput])


def check_llvm_build(plan: LlvmBuild) -> None:
    """Refuses what would fail, or mislead, after a long build. It changes nothing."""
    llvm, build = _llvm_folder(plan), plan.build
    process.require_program("cmake", "cmake")
    process.require_program("ninja", "ninja-build")
    if llvm.resolve().is_relative_to(build.resolve()):
        raise UsageError(f"The build directory {build} holds LLVM's source. Name another folder.")
    build_dirs.check_build_dir(build)
    _check_options(plan)
    for model in plan.models.values():
        if not model.mock and not model.saved_model:
            raise UsageError(
                f"Only a SavedModel can be embedded, and {model.name} has no saved_model.pb. To "
                "serve it instead, name a built compiler (compiler = ..., or --nocompile_llvm)."
            )
        embedding.check_model(model, embedding.find_tensorflow(plan.tensorflow), llvm, plan.flags)


def build_llvm(plan: LlvmBuild) -> Path:
    """Brings the build up to date and returns its folder, which find_toolchain() accepts."""
    check_llvm_build(plan)
    build = plan.build
    if not plan.incremental:
        build_dirs.empty_build_dir(build)
    build_dirs.claim(build)
    log = build / build_dirs.MARKER / "llvm.log"
    cache = build / "CMakeCache.txt"
    options = _options(plan)

    state = LlvmBuildState.load(build)
    if cache.exists() and file_hash(cache) != state.cache_sha256:
        kept = shutil.copyfile(cache, log.with_name("CMakeCache.before.txt"))
        console.note(f"Configuring {build} anew. Its former CMake settings are in {kept}")
        state = LlvmBuildState()
    state.clang_sha256 = None
    state.save(build)

    for key in _SLOTS:
        _update_model(plan, key, state)
    try:
        if state.options != options or not (cache.exists() and (build / "build.ninja").exists()):
            state.options = None
            state.save(build)
            build_dirs.forget_configuration(build)
            # compiler-rt is configured apart, with caches of its own.
            for folder in [*build.glob("runtimes/*-bins"), *build.glob("runtimes/*-stamps")]:
                shutil.rmtree(folder)
            process.run_logged(["cmake", *options], title="Configuring LLVM", log=log, cwd=build)
            state.options, state.cache_sha256 = options, file_hash(cache)
            state.save(build)
        targets = plan.targets or DEFAULT_TARGETS
        process.run_logged(["ninja", "--", *targets], title="Building LLVM", log=log, cwd=build)
        if (build / "bin" / "clang").exists():
            state.clang_sha256 = find_toolchain(str(build)).sha256
    finally:
        # Ninja runs CMake again when LLVM's own CMake files change.
        state.cache_sha256 = file_hash(cache) if cache.exists() else None
        state.save(build)
    return build


def _llvm_folder(plan: LlvmBuild) -> Path:
    for folder in (plan.source / "llvm", plan.source):
        if (folder / "CMakeLists.txt").is_file():
            return folder
    raise UsageError(
        f"{plan.source} is not LLVM's source: it has neither CMakeLists.txt nor "
        "llvm/CMakeLists.txt. Name a checkout of llvm-project, or its llvm folder."
    )


def _check_options(plan: LlvmBuild) -> None:
    ours = ["TENSORFLOW_AOT_PATH"]
    for slot in map(_SLOTS.__getitem__, plan.models):
        ours += [slot.cmake_option, rf"LLVM_OVERRIDE_MODEL_\w+_{slot.cpp_class.upper()}"]
    for previous, option in itertools.pairwise(["", *plan.cmake_options]):
        if not option.startswith("-") and previous not in ("-C", "-D", "-U", "--toolchain"):
            raise UsageError(f"'{option}' is not a CMake option. Write it as -DNAME=VALUE.")
        if option.startswith(("-G", "-S", "-B")):
            raise UsageError(f"Remove '{option}': optbench sets the generator and both folders.")
        if plan.models and re.match(rf"(-D)?({'|'.join(ours)})\b", option):
            raise UsageError(
                f"Remove '{option}': with a model, optbench sets that itself. TensorFlow is "
                "named with tensorflow = ... or --tensorflow_path."
            )


def _options(plan: LlvmBuild) -> list[str]:
    options = ["-G", "Ninja", "-S", str(_llvm_folder(plan)), "-B", str(plan.build), *_BASE_OPTIONS]
    if plan.models:
        options += [f"-DTENSORFLOW_AOT_PATH={embedding.find_tensorflow(plan.tensorflow).package}"]
        options += [
            f"-D{slot.cmake_option}={_staged(plan, key) if key in plan.models else 'none'}"
            for key, slot in _SLOTS.items()
        ]
    return [*options, *plan.cmake_options]


def _staged(plan: LlvmBuild, key: str) -> Path:
    """One path for every model of a kind, so that another model needs no other configuration."""
    return plan.build / build_dirs.MARKER / key


def _update_model(plan: LlvmBuild, key: str, state: LlvmBuildState) -> None:
    build, model = plan.build, plan.models.get(key)
    if state.sha256(key) != (model.sha256 if model else None):
        state.models.pop(key, None)
        state.save(build)
        # LLVM's rule for the compiled model depends on no file, so Ninja reruns it only if its
        # outputs are gone. The tools go too: the targets may not include them.
        tools = [(build / "bin" / name).resolve() for name in ("clang", "lld")]
        for stale in [*build.rglob(f"{_SLOTS[key].cpp_class}.[oh]"), *tools]:
            if stale.resolve().is_relative_to(build.resolve()):
                stale.unlink(missing_ok=True)
        shutil.rmtree(_staged(plan, key), ignore_errors=True)
    if model:
        tensorflow, llvm = embedding.find_tensorflow(plan.tensorflow), _llvm_folder(plan)
        if key not in state.models:
            embedding.stage_model(model, tensorflow, llvm, _staged(plan, key))
        state.inputs[key] = embedding.compiled_inputs(model, tensorflow, llvm)
        state.models[key] = [model.name, model.sha256, model.mock]
