"""Tries out this machine's engines, compilers and tools."""

import dataclasses
import importlib.util
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from compiler_opt import process
from compiler_opt.engines import exact, valgrind
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.engines.perf import Perf
from compiler_opt.errors import OptbenchError
from compiler_opt.toolchain.advisor import choose_advisor
from compiler_opt.toolchain.clang import Clang, find_clang, installed_clangs
from compiler_opt.toolchain.launcher import write_launcher
from compiler_opt.toolchain.models import MOCK

_PERF_COUNTERS = (
    "instructions",
    "loads",
    "stores",
    "branches",
    "cycles",
    "page-faults",
    "task-clock",
)
_BENCHMARK = "#include <benchmark/benchmark.h>\nBENCHMARK_MAIN();"
_EMPTY = "int main() {}"


@dataclasses.dataclass(frozen=True)
class Finding:
    subject: str
    problem: str | None
    needed: bool = False  # For the built-in experiment.


def checkup() -> Iterator[tuple[str, list[Finding]]]:
    yield f"Engines on {this_cpu().name}", _engines()
    clangs = installed_clangs()
    tools = [
        _attempt("cmake", lambda: process.require_program("cmake", "cmake"), needed=True),
        _attempt("ninja", lambda: process.require_program("ninja", "ninja-build"), needed=True),
        _attempt("clang", lambda: find_clang(None), needed=True),
    ]
    if clangs:
        problem = _try_build(clangs[0], _BENCHMARK, ["-lbenchmark"], "libbenchmark-dev")
        tools.append(Finding("Google Benchmark", problem, needed=True))
    for module, extra, what in (
        ("ai_edge_litert", "litert", "LiteRT, to serve a model.tflite"),
        ("tensorflow", "tensorflow", "TensorFlow, to embed or serve a SavedModel"),
    ):
        found = importlib.util.find_spec(module)
        tools.append(Finding(what, None if found else f"pip install 'optbench[{extra}]'"))
    yield "Tools", tools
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
        Finding(f"valgrind ({', '.join(valgrind.COUNTERS)})", valgrind.Valgrind().why_not("loads")),
        Finding("time", None),
    ]


def _compiler(clang: Clang) -> list[Finding]:
    runtime = f"libclang-rt-{clang.major}-dev"
    return [
        Finding("builds C++", _try_build(clang, _EMPTY, [], "g++")),
        Finding("exact", _try_build(clang, _EMPTY, [], "clang-19", instrument=True)),
        Finding("PGO runtime", _try_build(clang, _EMPTY, ["-fprofile-instr-generate"], runtime)),
        _attempt("llvm-profdata", lambda: clang.tool("llvm-profdata")),
        _attempt("lld, for LTO", lambda: clang.tool("ld.lld")),
        _attempt("served advisor", lambda: choose_advisor(clang, "release", MOCK)),
    ]


def _attempt(subject: str, action: Callable[[], object], needed: bool = False) -> Finding:
    try:
        action()
    except OptbenchError as error:
        return Finding(subject, str(error).splitlines()[0], needed)
    return Finding(subject, None)


def _try_build(
    clang: Clang, source: str, flags: list[str], package: str, instrument: bool = False
) -> str | None:
    with tempfile.TemporaryDirectory(prefix="optbench-") as scratch:
        folder = Path(scratch)
        (folder / "try.cpp").write_text(source)
        launcher = write_launcher(folder, clang, flags, instrument=instrument, model_hash=None)
        for step in (["-c", "try.cpp", "-o", "try.o"], ["try.o", "-o", "try"]):
            output = process.capture([*launcher, clang.cxx, *step], cwd=folder)
            if not output.ok:
                said = output.text.strip().partition("\n")[0]
                return f"{said}. Try: sudo apt-get install {package}"
    return None
