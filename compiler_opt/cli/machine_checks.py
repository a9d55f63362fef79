"""Tries out this machine's engines, compilers and tools."""

import dataclasses
import importlib.util
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from compiler_opt.advisors.models import MOCK
from compiler_opt.cache.trace import Trace
from compiler_opt.engines import exact
from compiler_opt.engines.base import Engine
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.engines.memory import Heap, Memory
from compiler_opt.engines.perf import Perf
from compiler_opt.engines.valgrind import Valgrind
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import Limits
from compiler_opt.harnesses.command_steps import CommandStep, first_complaint
from compiler_opt.suites.corpus import corpus_libraries
from compiler_opt.suites.wasm import wasm_tools
from compiler_opt.suites.wasm.suite import WasmSuite
from compiler_opt.support import process
from compiler_opt.support.files import scratch_folder
from compiler_opt.support.sandbox import sandbox
from compiler_opt.toolchain.advisor_choice import choose_advisor
from compiler_opt.toolchain.installed import Toolchain, find_toolchain, installed_clangs
from compiler_opt.toolchain.launcher import write_launcher

_PERF_COUNTERS = (*Perf.shared_counters, "page-faults", "task-clock")
_BENCHMARK = "#include <benchmark/benchmark.h>\nBENCHMARK_MAIN();"
_GTEST = "#include <gtest/gtest_prod.h>\nint main() {}"  # gtest.h takes a second to compile.
_EMPTY = "int main() {}"
_APT = "sudo apt-get install "
_PROGRAMS = (
    ("node", "nodejs", "to run WebAssembly"),
    ("chromium", "chromium", "to run WebAssembly in a browser"),
    ("gn", "generate-ninja", "for the chromium suite without depot_tools"),
    ("qemu-aarch64", "qemu-user", "to count AArch64 code on x86-64"),
    ("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu", "to build AArch64 code on x86-64"),
)
_MODULES = (
    ("ai_edge_litert", "litert", "LiteRT, to serve a model.tflite"),
    ("tensorflow", "tensorflow", "TensorFlow, to embed or serve a SavedModel"),
    ("distributed", "dask", "Dask, for --scheduler"),
)


@dataclasses.dataclass(frozen=True)
class Finding:
    subject: str
    problem: str | None
    needed: bool = False  # Whether the built-in experiment needs it.


def check_machine() -> Iterator[tuple[str, list[Finding]]]:
    yield f"Engines on {this_cpu().name}", _engines()
    yield "What a container may take away", _sandbox()
    clangs = installed_clangs()
    tools = [
        _attempt("cmake", lambda: process.require_program("cmake", "cmake"), needed=True),
        _attempt("ninja", lambda: process.require_program("ninja", "ninja-build"), needed=True),
        _attempt("clang", lambda: find_toolchain(None), needed=True),
    ]
    if clangs:
        problem = _try_build(clangs[0], _BENCHMARK, ["-lbenchmark"], "libbenchmark-dev")
        tools.append(Finding("Google Benchmark", problem, needed=True))
    yield "Tools", tools
    yield "Optional", _optional(clangs)
    for clang in clangs:
        default = ", the default" if clang is clangs[0] else ""
        yield f"{clang.version} ({clang.cc}{default})", _compiler(clang)


def _engines() -> list[Finding]:
    by_problem: dict[str | None, list[str]] = {}
    for counter in _PERF_COUNTERS:
        by_problem.setdefault(Perf().why_not(counter), []).append(counter)
    return [
        Finding(f"exact ({', '.join(exact.COUNTERS)})", exact.Exact().why_not("instructions")),
        *(Finding(f"perf ({', '.join(names)})", why) for why, names in by_problem.items()),
        *map(_with_counters, (Valgrind(), Heap(), Memory())),
        Finding("time", None),
    ]


def _with_counters(engine: Engine) -> Finding:
    names = (*engine.shared_counters, *engine.own_counters)
    return Finding(f"{engine.name} ({', '.join(names)})", engine.why_not(names[0]))


def _sandbox() -> list[Finding]:
    trace = Trace()
    trace.record(lambda: first_complaint([CommandStep(("true",))], Path("/"), Limits()))
    lacks = {
        "fixed addresses": (
            sandbox().fixes_addresses,
            "each exact count is taken 10 times in place of 2. In Docker, allow the system call "
            "personality, as --security-opt seccomp=unconfined does",
        ),
        "seccomp's listener or ptrace, to check that no work escapes a count": (
            sandbox().watches_tasks,
            "the exact engine is not used",
        ),
        "ptrace, to see which files a program uses": (
            trace.started and trace.complete,
            "counts are not cached, and programs run one at a time, without interleaving",
        ),
    }
    return [_found(subject, works, instead) for subject, (works, instead) in lacks.items()]


def _optional(clangs: list[Toolchain]) -> list[Finding]:
    findings = []
    for clang in clangs[:1]:
        problem = _try_build(clang, _GTEST, ["-lgtest"], "libgtest-dev")
        findings.append(Finding("GoogleTest, for projects that do not bring their own", problem))
    for program, package, purpose in _PROGRAMS:
        findings.append(_found(f"{program}, {purpose}", shutil.which(program), _APT + package))
    spirv = corpus_libraries.spirv_library(corpus_libraries.spirv_prefix(None))
    findings.append(_found("SPIRV-Tools, for the corpus suite", spirv, _APT + "spirv-tools"))
    for module, extra, what in _MODULES:
        fix = f"pip install 'optbench[{extra}]'"
        findings.append(_found(what, importlib.util.find_spec(module), fix))
    return findings


def _compiler(clang: Toolchain) -> list[Finding]:
    runtime = f"libclang-rt-{clang.major}-dev"
    return [
        Finding("builds C++", _try_build(clang, _EMPTY, [], "g++")),
        Finding("exact", _try_build(clang, _EMPTY, [], "clang-19", instrument=True)),
        Finding("PGO runtime", _try_build(clang, _EMPTY, ["-fprofile-instr-generate"], runtime)),
        _attempt("llvm-profdata", lambda: clang.tool("llvm-profdata")),
        _attempt("lld, for LTO", lambda: clang.tool("ld.lld")),
        _attempt("served advisor", lambda: choose_advisor(clang, "release", MOCK)),
        _attempt(
            "linker and C library for WebAssembly", lambda: _find_wasm_tools(clang, needs_cxx=False)
        ),
        _attempt("C++ library for WebAssembly", lambda: _find_wasm_tools(clang, needs_cxx=True)),
        _found(
            "LLVM's libraries, for the corpus suite",
            corpus_libraries.llvm_package(clang),
            f"{_APT}llvm-{clang.major}-dev",
        ),
    ]


def _find_wasm_tools(clang: Toolchain, needs_cxx: bool) -> None:
    sysroot = WasmSuite().sysroot
    wasm_tools.check_sysroot(sysroot)
    wasm_tools.find_libraries(clang, sysroot, needs_cxx)


def _found(subject: str, thing: object, fix: str) -> Finding:
    return Finding(subject, None if thing else fix)


def _attempt(subject: str, action: Callable[[], object], needed: bool = False) -> Finding:
    try:
        action()
    except OptbenchError as error:
        return Finding(subject, str(error).splitlines()[0].removesuffix(" It says:"), needed)
    return Finding(subject, None)


def _try_build(
    clang: Toolchain, source: str, flags: list[str], package: str, instrument: bool = False
) -> str | None:
    with scratch_folder() as folder:
        (folder / "try.cpp").write_text(source)
        launcher = write_launcher(folder, clang, flags, instrument=instrument)
        for step in (["-c", "try.cpp", "-o", "try.o"], ["try.o", "-o", "try"]):
            output = process.capture([*launcher, clang.cxx, *step], cwd=folder)
            if not output.ok:
                said = output.text.strip().partition("\n")[0]
                return f"{said}. Try: {_APT}{package}"
    return None
