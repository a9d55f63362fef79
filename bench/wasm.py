"""The ready wasm experiment from an empty folder, and kernels that push against the peaks."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from compiler_opt.api.commands import run_config
from compiler_opt.errors import OptbenchError
from compiler_opt.report.kernels import data as kernel_data

_READY = Path(__file__).parents[1] / "benchmark_configs" / "wasm.toml"

_AT_THE_LIMIT = """
repetitions = 5
[suite]
kind = "wasm"
kernels = ["fused.c", "copy.c"]
runtimes = ["node"]
[variants.best]
flags = ["-march=native", "-msimd128", "-ffp-contract=fast"]
"""
_KERNELS = {
    "fused.c": """
        static double x[48];
        void optbench_prepare(void) {
          optbench_input(x, sizeof x);
          optbench_output_doubles(x, 48, 1e-9);
          optbench_flops(2 * 48 * 5000, 64);
        }
        void optbench_run(void) {
          for (int step = 0; step < 5000; ++step)
            for (int i = 0; i < 48; ++i) x[i] = x[i] * 0.999 + 0.5;
        }""",
    "copy.c": """
        static _Alignas(4096) int from[2048], to[2048];
        void optbench_prepare(void) {
          optbench_input(from, sizeof from);
          optbench_output(to, sizeof to);
          optbench_bytes(sizeof from + sizeof to);
        }
        void optbench_run(void) {
          for (int i = 0; i < 2048; ++i) to[i] = from[i] + 1;
        }""",
}


def run(folder: Path) -> Iterator[Figure]:
    started = time.monotonic()
    figures = _figures(_READY, folder / "ready")
    yield Figure("ready experiment, wall time", time.monotonic() - started, "s", at_most=180)
    highest = max(max(each.arithmetic or 0, each.bandwidth or 0) for each in figures)
    yield Figure("its highest efficiency", 100 * highest, "%", at_most=100)

    for name, source in _KERNELS.items():
        (folder / name).write_text(f'#include "optbench_kernel.h"\n{source}')
    (folder / "limit.toml").write_text(_AT_THE_LIMIT)
    figures = _figures(folder / "limit.toml", folder / "limit")
    for title, shares in (
        ("efficiency of a loop of fused multiply-adds", [each.arithmetic for each in figures]),
        ("efficiency of a copy within the cache", [each.bandwidth for each in figures]),
    ):
        # Far below 100%, it would be the peak that is wrong.
        yield Figure(title, 100 * max(filter(None, shares)), "%", at_most=105, at_least=35)


def _figures(config: Path, folder: Path) -> list[kernel_data.Figures]:
    results = run_config(config, folder)
    if failures := [failure for result in results.values() for failure in result.failures]:
        raise OptbenchError(f"A kernel failed: {failures[0]}")
    return [each for own in kernel_data.collect(results).values() for each in own]
