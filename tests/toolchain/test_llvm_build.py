"""Drives a small CMake project that has LLVM's interface, and its missing dependency."""

import json
import subprocess
from pathlib import Path

import pytest

from compiler_opt.advisors.kinds import EVICTION, INLINER
from compiler_opt.advisors.models import MOCK, resolve_model
from compiler_opt.building.compilers import prepare_compilers
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.model.variant import Llvm, Variant
from compiler_opt.support.build_dirs import alias
from compiler_opt.toolchain.installed import find_toolchain
from compiler_opt.toolchain.llvm_build import (
    LlvmBuild,
    build_llvm,
    check_llvm_build,
    embedded_inputs,
    embedded_model,
)

PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(LLVM NONE)
option(EXTRA "" OFF)
file(CONFIGURE OUTPUT settings CONTENT "EXTRA=${EXTRA} TF=${TENSORFLOW_AOT_PATH}")
add_custom_command(OUTPUT rest COMMAND ${CMAKE_COMMAND} -E touch rest)
if(TENSORFLOW_AOT_PATH)
  set(options RAEVICT INLINER)
  set(classes RegAllocEvictModel InlinerSizeModel)
  foreach(option class IN ZIP_LISTS options classes)
    if(NOT LLVM_${option}_MODEL_PATH STREQUAL none)
      list(APPEND model ${class}.o)
      add_custom_command(OUTPUT ${class}.o VERBATIM
        COMMAND ${TENSORFLOW_AOT_PATH}/../../../../bin/saved_model_cli aot_compile_cpu
          --dir ${LLVM_${option}_MODEL_PATH} --output_prefix ${class})
    endif()
  endforeach()
endif()
add_custom_command(OUTPUT bin/clang bin/clang++ DEPENDS rest ${model} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_SOURCE_DIR}/clang.sh ${model} > bin/clang
  COMMAND chmod +x bin/clang
  COMMAND ${CMAKE_COMMAND} -E create_symlink clang bin/clang++)
add_custom_target(clang DEPENDS bin/clang++)
foreach(name lld llvm-profdata runtimes)
  add_custom_target(${name})
endforeach()
add_custom_target(broken COMMAND ${CMAKE_COMMAND} -E false)
"""
FEATURES = """
static const int64_t MaxInterferences = 32;
  M(int64_t, mask, PerLiveRangeShape, "") M(float, progress, {1}, "")
"""
INLINER_FEATURES = 'M(int64_t, {1}, depth, "") enum { callee_embedding, caller_embedding };'
# Here a saved_model.pb holds what the real tool prints for a model.
SAVED_MODEL_CLI = """#!/bin/sh
command=$1
while [ $# -gt 0 ]; do
  case $1 in --dir) model=$2 ;; --output_prefix) prefix=$2 ;; esac
  shift
done
if [ "$command" != aot_compile_cpu ]; then cat "$model/saved_model.pb"; exit; fi
cp "$model/saved_model.pb" "$prefix.o"
"""


def signature(name="mask", dtype="DT_INT64", shape="(1, 33)", output="index_to_evict"):
    return (
        f"  inputs['{name}'] tensor_info:\n      dtype: {dtype}\n      shape: {shape}\n"
        f"  outputs['{output}'] tensor_info:\n"
    )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    root = tmp_path / "a b"
    llvm = root / "llvm-project" / "llvm"
    write(llvm / "CMakeLists.txt", PROJECT)
    write(llvm / "clang.sh", "#!/bin/sh\necho clang version 99.0.0; exit\n")
    write(llvm / "lib/CodeGen/MLRegAllocEvictAdvisor.cpp", FEATURES)
    write(llvm / "include/llvm/Analysis/InlineModelFeatureMaps.h", INLINER_FEATURES)
    write(
        llvm / "lib/Analysis/models/gen-regalloc-eviction-test-model.py",
        "import os, sys\nos.mkdir(sys.argv[1])\n"
        f"open(sys.argv[1] + '/saved_model.pb', 'w').write({signature() + 'mock'!r})",
    )
    write(root / "tf/bin/saved_model_cli", SAVED_MODEL_CLI)
    (root / "tf/lib/python3.11/site-packages/tensorflow/xla_aot_runtime_src").mkdir(parents=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return LlvmBuild(source=llvm.parent, build=root / "build", tensorflow=root / "tf")


def changed(plan, **changes):
    return LlvmBuild(**{**dict(plan), **changes})


def with_model(plan, text):
    write(Path("model/saved_model.pb"), text)
    return changed(plan, model=resolve_model("model"))


def stamp(plan, name):
    return (plan.build / name).stat().st_mtime_ns


def test_without_a_model_no_tensorflow_is_needed(plan):
    build = build_llvm(changed(plan, source=plan.source / "llvm", tensorflow=None))
    assert find_toolchain(str(build)).major == 99
    assert embedded_model(find_toolchain(str(build))) is None
    before = stamp(plan, "bin/clang")
    build_llvm(plan)
    assert stamp(plan, "bin/clang") == before
    assert (build / ".optbench/llvm.log").read_text().count("$ cmake") == 1


def test_a_model_replaced_in_place_rebuilds_only_what_holds_it(plan):
    build_llvm(with_model(plan, signature() + "first"))
    rest = stamp(plan, "rest")
    second = with_model(plan, signature() + "second")
    for other, text in [(second, "second"), (changed(plan, model=MOCK), "mock")]:
        clang = find_toolchain(str(build_llvm(other)))
        assert clang.cc.read_text().endswith(text)
        assert embedded_model(clang).sha256 == other.model.sha256
    assert embedded_model(clang).mock
    assert stamp(plan, "rest") == rest


def with_inliner(plan, text, feature="depth"):
    shown = signature(feature, shape="(-1)", output="inlining_decision")
    write(Path("inliner/saved_model.pb"), shown + text)
    return changed(plan, inliner=resolve_model("inliner", kind=INLINER))


def test_an_inliner_is_embedded_alone_or_beside_an_eviction_model(plan):
    alone = find_toolchain(str(build_llvm(with_inliner(plan, "first"))))
    assert alone.cc.read_text().endswith("first")
    assert embedded_model(alone) is None
    both = with_inliner(changed(plan, model=MOCK), "second")
    clang = find_toolchain(str(build_llvm(both)))
    assert "mock" in clang.cc.read_text()
    assert clang.cc.read_text().endswith("second")
    assert embedded_model(clang).mock
    assert embedded_model(clang, INLINER).sha256 == both.inliner.sha256
    with pytest.raises(UsageError, match="Did you mean 'depth'"):
        check_llvm_build(with_inliner(plan, "", feature="dept"))


def test_a_build_of_the_first_release_is_made_again_with_its_model(plan):
    plan = changed(plan, model=MOCK)
    file = build_llvm(plan) / ".optbench/llvm.json"
    stored = json.loads(file.read_text())
    stored |= zip(("model", "model_sha256", "mock"), stored.pop("models")["model"], strict=True)
    file.write_text(json.dumps(stored))
    assert embedded_model(find_toolchain(str(plan.build))) is None
    assert embedded_model(find_toolchain(str(build_llvm(plan)))) == MOCK


def test_no_clang_with_the_old_model_survives_a_failed_build(plan):
    build_llvm(with_model(plan, signature() + "first"))
    second = with_model(plan, signature() + "second")
    with pytest.raises(OptbenchError, match=r"llvm\.log"):
        build_llvm(changed(second, targets=["broken"]))
    assert not (plan.build / "bin/clang").exists()
    assert find_toolchain(str(build_llvm(second))).cc.read_text().endswith("second")


def test_removed_options_and_models_are_forgotten(plan):
    build_llvm(changed(plan, model=MOCK, cmake_options=["-DEXTRA=ON"]))
    assert "EXTRA=ON TF=/" in (plan.build / "settings").read_text()
    rest = stamp(plan, "rest")
    clang = find_toolchain(str(build_llvm(plan)))
    assert (plan.build / "settings").read_text().strip() == "EXTRA=OFF TF="
    assert "mock" not in clang.cc.read_text()
    assert stamp(plan, "rest") == rest


def test_settings_made_by_hand_are_set_aside(plan):
    build_llvm(plan)
    subprocess.run(["cmake", "-DEXTRA=ON", plan.build], check=True, capture_output=True)
    build_llvm(plan)
    assert "EXTRA=OFF" in (plan.build / "settings").read_text()
    assert "EXTRA:BOOL=ON" in (plan.build / ".optbench/CMakeCache.before.txt").read_text()


def test_a_clean_build_starts_empty(plan):
    (build_llvm(plan) / "leftover").touch()
    build_llvm(changed(plan, incremental=False))
    assert (plan.build / "bin/clang").exists()
    assert not (plan.build / "leftover").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": Path("tf")}, "not LLVM's source"),
        ({"build": Path("llvm-project"), "incremental": False}, "holds LLVM's source"),
        ({"build": Path("tf"), "incremental": False}, "not empty"),
        ({"cmake_options": ["EXTRA=ON"]}, "-DNAME=VALUE"),
        ({"cmake_options": ["-GXcode"]}, "sets the generator"),
        ({"model": MOCK, "cmake_options": ["-DLLVM_RAEVICT_MODEL_PATH=x"]}, "sets that itself"),
        ({"model": MOCK, "tensorflow": Path("nothing")}, "pip install"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_built(plan, change, message):
    with pytest.raises(UsageError, match=message):
        build_llvm(changed(plan, **change))
    assert not plan.build.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (signature(name="msk"), "Did you mean 'mask'"),
        (signature(dtype="DT_FLOAT"), "33 of int64"),
        (signature(shape="(1, 17)"), "33 of int64"),
        (signature(output="inlining_decision"), "Name a model for regalloc eviction"),
    ],
)
def test_a_model_that_llvm_would_misfeed_is_refused(plan, text, message):
    with pytest.raises(UsageError, match=message):
        check_llvm_build(with_model(plan, text))


def test_the_width_is_checked_where_an_option_sets_it(plan):
    option = """static cl::opt<unsigned> Registers(
        "mlregalloc-num-allocatable-regs", cl::Hidden, cl::desc("One less"), cl::init(32));"""
    source = FEATURES.replace("static const int64_t MaxInterferences = 32;", option)
    write(plan.source / "llvm/lib/CodeGen/MLRegAllocEvictAdvisor.cpp", source)
    narrower = ["-mllvm", "-mlregalloc-num-allocatable-regs=16"]
    for flags, right, wrong in [([], 33, 17), (narrower, 17, 33)]:
        flagged = changed(plan, flags=flags)
        check_llvm_build(with_model(flagged, signature(shape=f"(1, {right})")))
        with pytest.raises(UsageError, match=f"sends {right} of int64"):
            check_llvm_build(with_model(flagged, signature(shape=f"(1, {wrong})")))


def test_the_inputs_are_kept_for_a_check_on_the_finished_compiler(plan):
    clang = find_toolchain(str(build_llvm(with_model(plan, signature(shape="(-1, 33)")))))
    assert embedded_inputs(clang, EVICTION) == [("mask", "int64", (1, 33))]


@pytest.mark.parametrize(
    ("wanted", "option"),
    [
        (("callee_embedding", "DT_FLOAT", "(1, 75)"), "-ml-inliner-ir2vec-vocab-file="),
        (("model_selector", "DT_UINT64", "(1, 2)"), "-ml-inliner-model-selector="),
    ],
)
def test_an_inliner_that_needs_a_flag_is_embedded_only_with_it(plan, wanted, option):
    plan = with_inliner(plan, signature(*wanted))
    check_llvm_build(changed(plan, flags=["-mllvm", f"{option}x"]))
    with pytest.raises(UsageError, match=option):
        check_llvm_build(plan)


def test_a_tensorflow_whose_objects_llvm_would_not_link_is_refused(plan):
    write(Path("tf/bin/saved_model_cli"), SAVED_MODEL_CLI + 'touch "${prefix}_constants.o"')
    write(plan.source / "llvm/cmake/modules/TensorFlowCompile.cmake", "set(obj_file ${prefix}.o)")
    with pytest.raises(UsageError, match=r"too new.*<2\.20"):
        check_llvm_build(with_model(plan, signature()))


def test_a_python_policy_cannot_be_embedded(plan):
    Path("p.py").touch()
    with pytest.raises(UsageError, match="Only a SavedModel"):
        check_llvm_build(changed(plan, model=resolve_model("p.py")))


def test_a_default_folder_hides_the_variants_name_and_an_older_one_stays(plan):
    builds = plan.build.parent
    build_llvm(changed(plan, build=builds / "old-llvm"))
    variants = dict.fromkeys(["old", "new"], Variant(llvm=Llvm(source=plan.source)))
    for _ in range(2):
        compilers = prepare_compilers(variants, Path(), builds)
        assert compilers["old"].toolchain.cc == builds / "old-llvm/bin/clang"
        assert compilers["new"].toolchain.cc == builds / f"{alias('new')}-llvm/bin/clang"
        assert (builds / "new-llvm/bin/clang").samefile(compilers["new"].toolchain.cc)
