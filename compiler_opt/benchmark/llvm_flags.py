"""The flags that say which compiler and advisor a classic script measures."""

from typing import Any

from absl import flags

from compiler_opt.errors import UsageError
from compiler_opt.support import console


def define(values: flags.FlagValues) -> None:
    def text(name: str, about: str) -> None:
        flags.DEFINE_string(name, None, about, flag_values=values)

    def texts(name: str, about: str) -> None:
        flags.DEFINE_multi_string(name, [], about, flag_values=values)

    def switch(name: str, about: str) -> None:
        flags.DEFINE_boolean(name, True, about, flag_values=values)

    flags.DEFINE_enum(
        "advisor",
        "default",
        ["default", "release"],
        "Who decides evictions: 'default' is LLVM's heuristic, and 'release' is a model.",
        flag_values=values,
        case_sensitive=False,
    )
    switch("compile_llvm", "Build LLVM first, with --model_path embedded.")
    switch(
        "llvm_use_incremental",
        "Keep the earlier builds of LLVM and llvm-test-suite.",
    )
    text("llvm_source_path", "The root of llvm-project, or its llvm folder.")
    text(
        "llvm_build_path",
        "Where to build LLVM. With --nocompile_llvm: an LLVM build, an installed prefix or a "
        "clang; by default the newest clang.",
    )
    text(
        "model_path",
        "A model's folder, archive or URL, a Python policy, or 'download'. Empty or "
        "'autogenerate' means a mock. With --nocompile_llvm it is served to the compiler.",
    )
    texts("llvm_cmake_option", "An extra option for configuring LLVM.")
    texts("llvm_target", "Build this target of LLVM in place of the usual ones.")
    text("tensorflow_path", "The TensorFlow that embeds the model, if not this Python's.")
    text("tensorflow_c_lib_path", "Accepted and ignored: LLVM no longer uses it.")
    texts("compiler_flag", "An extra flag for the measured code, one word at a time.")


def variant(values: flags.FlagValues) -> dict[str, Any]:
    """Turns the flags into what a table under [variants] in a config would hold."""
    if values.tensorflow_c_lib_path:
        console.note("--tensorflow_c_lib_path is ignored: LLVM no longer uses that library.")
    table = {"advisor": values.advisor, "flags": values.compiler_flag, "model": values.model_path}
    if not values.compile_llvm:
        # Scripts pass an empty path to the default advisor too, and then mean no model.
        model = values.model_path if values.advisor == "release" else values.model_path or None
        return {**table, "compiler": values.llvm_build_path, "model": model}
    for name in ("llvm_source_path", "llvm_build_path"):
        if not values[name].value:
            raise UsageError(
                f"Building LLVM needs --{name}. To use a compiler that is already built, pass "
                "--nocompile_llvm."
            )
    if values.advisor == "release" and values.model_path is None:
        table["model"] = "autogenerate"
    llvm = {
        "source": values.llvm_source_path,
        "build": values.llvm_build_path,
        "incremental": values.llvm_use_incremental,
        "cmake_options": values.llvm_cmake_option,
        "targets": values.llvm_target,
        "tensorflow": values.tensorflow_path,
    }
    return {**table, "llvm": llvm}
