"""Sets up optbench-launcher, through which a variant's flags and advisor reach the compiler."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.cache.store import cache_dir, remembered_hash
from compiler_opt.support.files import data_hash, write_if_changed
from compiler_opt.support.process import native_file
from compiler_opt.toolchain.arguments import Role, parse_flags, words_of
from compiler_opt.toolchain.installed import Toolchain, without_backend_flags

ADVISOR_VARIABLE = "OPTBENCH_ADVISOR"

COMMANDS = "commands"  # A folder beside the settings, with what it takes to repeat each command.
INCLUDE = Path(__file__).parents[1] / "include"  # Has optbench.h.

_VARIABLES = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
    *("GNUTARGET", "LDEMULATION", "LD_RUN_PATH", "SOURCE_DATE_EPOCH"),
)
_TOOLS = ("as", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")
_QUIET = "-Qunused-arguments"
_WITH_OUR_HEADER = f"-idirafter{INCLUDE}"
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
    folder: Path,
    toolchain: Toolchain,
    flags: Sequence[str],
    *,
    instrument: bool,
    served: bool = False,
) -> list[str]:
    """Writes the launcher's settings, and gives the words that go before the compiler."""
    launcher = native_file("optbench-launcher")
    flags = [*flags, _WITH_OUR_HEADER]
    # One list serves compiles and links.
    flags = flags if toolchain.is_gcc else [*flags, _QUIET]
    harness_flags = [
        flag for flag in flags if flag.startswith((*_ABI_FLAGS, "-Wno-")) or flag in ("-w", _QUIET)
    ]
    # clang reads a config file beside it unasked.
    programs = [
        launcher,
        *filter(None, [toolchain.lld]),
        *sorted(toolchain.cc.parent.glob("*.cfg")),
    ]
    identity = data_hash(
        [
            [toolchain.sha256, *(remembered_hash(each.resolve()) for each in programs)],
            surroundings(),
            harness_flags,
        ]
    )
    path = folder / f"launcher-{identity[:12]}.json"  # A new name has CMake probe again.
    settings = {
        "c_flags": _for_language("c", flags),
        "cxx_flags": _for_language("c++", flags),
        "link_flags": flags,
        "harness_flags": harness_flags,
        "harness_markers": HARNESS_MARKERS,
        "instrument": instrument,
        "served": served,
        "is_clang": not toolchain.is_gcc,
        "chooses_syntax": not toolchain.is_gcc and toolchain.major >= 20,
        "lld": str(toolchain.lld or ""),
        "nm": str(toolchain.cc.with_name("llvm-nm")),
        "launcher": remembered_hash(launcher),
        "path": str(path),
        "links": str(folder / COMMANDS),
        "cache": {
            "compiler": str(toolchain.cc),
            "toolchain": identity,
            "build": str(folder.parent.resolve()),
        },
    }
    write_if_changed(path, json.dumps(settings, indent=1).encode())
    return [str(launcher), str(path)]


def probe_flags(toolchain: Toolchain, flags: Sequence[str]) -> dict[str, list[str]]:
    """Gives the flags for a build's feature tests, and for its queries such as -v.

    No test can see a backend option, but many of those fail at -O0, where tests are compiled.
    """
    flags = without_backend_flags(flags)
    if toolchain.lld and any(flag.startswith("-flto") for flag in flags):
        flags.append("-fuse-ld=lld")  # The launcher links with lld too.
    asking = [each for each in parse_flags(flags) if each.role not in (Role.LINKER, Role.LIBRARY)]
    flags.append(_WITH_OUR_HEADER)
    lists = {
        "c_probe_flags": _for_language("c", flags),
        "cxx_probe_flags": _for_language("c++", flags),
        "question_flags": words_of(asking),
    }
    if toolchain.is_gcc:
        return lists
    # Ours may go unused, but a test may be asking whether one of its own does.
    start, end = "--start-no-unused-arguments", "--end-no-unused-arguments"
    if toolchain.major < 14:
        start = end = _QUIET
    return {key: [start, *own, end] for key, own in lists.items()}


def compile_cache_environment() -> dict[str, str]:
    """With these variables the launcher keeps bitcode and objects in the cache."""
    if os.environ.get("OPTBENCH_REPLAY") == "0":
        return {}
    return {"OPTBENCH_COMPILE_CACHE": str(cache_dir())}


def surroundings() -> str:
    """A hash of what the environment tells a compiler and a linker."""
    tools = [os.path.realpath(shutil.which(name) or "/") for name in _TOOLS]
    return data_hash([*map(os.environ.get, _VARIABLES), *tools])


def _for_language(language: str, flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if language_of(flag) in (None, language)]


def language_of(flag: str) -> str | None:
    if flag.startswith("-std="):
        return "c++" if "++" in flag else "c"
    return None
