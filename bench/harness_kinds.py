"""The precision of time in each kind of harness, on the built-in kernels and one steady loop."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import compiler_opt
from bench.experiments import experiment
from bench.figures import Figure
from compiler_opt.analysis.comparison import compare_results

_KERNELS = Path(compiler_opt.__file__).parent / "suites" / "kernels"
_NAMES = [
    *("Bignum", "Chacha20", "EditDistance", "Fft", "Interpreter", "LiveAcrossCalls"),
    *("MatrixTile", "Nbody", "Parser", "Sha256", "SortingNetwork", "Stencil", "Chain"),
]
_COMMON = """
#include "kernel.h"
namespace kernels { extern const Kernel kChain; }
constexpr int kRuns = %d;
[[maybe_unused]] static void Work(const kernels::Kernel& kernel) {
  for (int run = 0; run < kRuns; ++run) kernel.run();
}
"""
# Each step waits for the last, so the time is in proportion to their number.
_CHAIN = """
#include "kernel.h"
static volatile unsigned long value = 1;
static void Run() {
  unsigned long x = value;
  for (int i = 0; i < 10 * STEPS; ++i) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
  value = x;
}
namespace kernels { extern const Kernel kChain{"chain", [] {}, Run, nullptr}; }
"""
_BODY = "{ kernels::k@.prepare(); Work(kernels::k@); }"
# For each kind: what comes first, a line for each kernel with @ for its name, the end, libraries.
KINDS = {
    "fixed iterations": (
        "#include <benchmark/benchmark.h>",
        "static void @(benchmark::State& state) { kernels::k@.prepare();"
        " for (auto _ : state) kernels::k@.run(); } BENCHMARK(@)->Iterations(kRuns);",
        "BENCHMARK_MAIN();",
        "benchmark",
    ),
    "gtest": ("#include <gtest/gtest.h>", f"TEST(Kernel, @) {_BODY}", "", "gtest gtest_main"),
    "Catch2": (
        "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>",
        f'TEST_CASE("@") {_BODY}',
        "",
        "",
    ),
    "doctest": (
        "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>",
        f'TEST_CASE("@") {_BODY}',
        "",
        "",
    ),
    "marked regions": (
        "#include <optbench.h>\nint main() {",
        'kernels::k@.prepare(); optbench_begin("@"); Work(kernels::k@); optbench_end();',
        "}",
        "",
    ),
    "short programs": (
        "#include <cstring>\nint main(int, char** words) {",
        f'if (!std::strcmp(words[1], "@")) {_BODY}',
        "}",
        "",
    ),
}


def run(folder: Path) -> Iterator[Figure]:
    variants = {"base": ["-DSTEPS=2000"], "slow": ["-DSTEPS=2020"]}
    for number, kind in enumerate(KINDS):
        for runs, length in ((100, "about 1 ms"), (2000, "about 20 ms")):
            suite = write_project(kind, folder / f"source-{number}-{runs}", runs)
            rows = compare_results(*experiment(folder / "out", variants, suite=suite).values()).rows
            median = statistics.median(50 * (row.ci_high - row.ci_low) for row in rows)
            found = any(row.verdict == "worse" for row in rows if "Chain" in row.case[1])
            yield Figure(f"{kind}, {length}: median half-width", median, "%", at_most=0.5)
            yield Figure(f"{kind}, {length}: planted 1% found", found, "", at_least=1)


def write_project(kind: str, source: Path, runs: int) -> dict[str, Any]:
    """Gives its suite. The case whose name has `Chain` takes time in proportion to -DSTEPS."""
    start, line, end, libraries = KINDS[kind]
    shutil.copytree(_KERNELS, source)
    lines = [_COMMON % runs, start, *(line.replace("@", name) for name in _NAMES), end]
    (source / "main.cpp").write_text("\n".join(lines))
    (source / "chain.cpp").write_text(_CHAIN)
    lists = (source / "CMakeLists.txt").read_text()
    (source / "CMakeLists.txt").write_text(
        lists.replace("benchmark::benchmark", libraries)
        + "target_sources(kernels PRIVATE chain.cpp)\n"
        + "set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)\n"  # It compiles sooner.
    )
    if kind != "short programs":
        return {"kind": "cmake", "source": source, "targets": ["kernels"]}
    commands = [{"name": name, "target": "kernels", "arguments": [name]} for name in _NAMES]
    return {"kind": "commands", "source": source, "commands": commands}
