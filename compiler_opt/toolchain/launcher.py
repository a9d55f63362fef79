"""Sets up optbench-launcher, through which a variant's flags and advisor reach the compiler."""

import json
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.support.cache import remembered_hash
from compiler_opt.support.files import data_hash, file_hash, write_if_changed
from compiler_opt.support.process import native_file
from compiler_opt.toolchain.clang import Clang

ADVISOR_VARIABLE = "OPTBENCH_ADVISOR"

_QUIET = "-Qunused-arguments"
# The compiler under test is often newer than a project that uses -Werror, and warns of more.
_LENIENT = "-Wno-error"
# Sources beside these files are Google Benchmark, GoogleTest and the test suite's output checker.
# They are built alike in every variant, and without counters.
# gtest-all.cc would not do: projects copy its fused form in among their own sources.
HARNESS_MARKERS = [
    "benchmark_api_internal.cc",
    "gtest-internal-inl.h",
    "gmock-spec-builders.cc",
    "fpcmp.c",
]
# Without these flags a harness would not link with the code that it measures.
_ABI_FLAGS = (
    "-stdlib=",
    "--target=",
    "--sysroot=",
    "-fsanitize",
    "-m32",
    "-D_GLIBCXX",
    "-D_LIBCPP",
)


def write_launcher(
    folder: Path, clang: Clang, flags: Sequence[str], *, instrument: bool, model_hash: str | None
) -> list[str]:
    """The words that go before the compiler. `model_hash` is that of a model to be served.

    A build tool reruns a command whose words changed, so the settings' file name covers all that
    every compile depends on. The launcher lists the file itself as a dependency of the rest.
    """
    launcher = native_file("optbench-launcher")
    # One list serves compiles and links.
    flags = [_LENIENT, *flags] if clang.is_gcc else [_LENIENT, *flags, _QUIET]
    harness_flags = [flag for flag in flags if flag.startswith((*_ABI_FLAGS, _LENIENT, _QUIET))]
    linker = clang.lld and remembered_hash(clang.lld.resolve())
    name = data_hash([clang.sha256, linker, file_hash(launcher), harness_flags])[:12]
    path = folder / f"launcher-{name}.json"
    settings = {
        "c_flags": [flag for flag in flags if language_of(flag) != "c++"],
        "cxx_flags": [flag for flag in flags if language_of(flag) != "c"],
        "link_flags": flags,
        "harness_flags": harness_flags,
        "harness_markers": HARNESS_MARKERS,
        "instrument": instrument,
        "served": model_hash is not None,
        "is_clang": not clang.is_gcc,
        "has_lld": clang.lld is not None,
        "nm": str(clang.cc.with_name("llvm-nm")),
        "model": model_hash,
        "path": str(path),
    }
    write_if_changed(path, json.dumps(settings, indent=1).encode())
    return [str(launcher), str(path)]


def language_of(flag: str) -> str | None:
    if flag.startswith("-std="):
        return "c++" if "++" in flag else "c"
    return None
