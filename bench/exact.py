"""The exact engine against a native run and against Callgrind, on the built-in kernels."""

import functools
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure, cpu_seconds, least_of
from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.engines.exact import Exact
from compiler_opt.engines.valgrind import Valgrind
from compiler_opt.errors import OptbenchError
from compiler_opt.harnesses.base import Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import Role
from compiler_opt.suites.builtin import BuiltinSuite
from compiler_opt.support import process
from compiler_opt.toolchain.installed import find_toolchain

_ROUNDS = 5
_SECONDS = 0.3  # A run, so that starting the process is a few percent of it.


def run(folder: Path) -> Iterator[Figure]:
    valgrind = process.require_program("valgrind", "valgrind")
    callgrind = [valgrind, "--tool=callgrind", "--cache-sim=yes"]
    plain, instrumented = _build("plain", folder), _build("instrumented", folder)
    estimates = _own_timing(plain, [])
    cases = list(estimates)
    simulations = [_own_timing(plain, callgrind) for _ in range(2)]
    costs, leads = [], []
    for index, case in enumerate(cases):
        limits = Limits(iterations=round(_SECONDS / estimates[case]))
        timings = [
            functools.partial(_counted_run, program, cases, index, limits)
            for program in (plain, instrumented)
        ]
        native, exact = least_of(_ROUNDS, timings)
        costs.append(exact / native)
        leads.append(min(simulated[case] for simulated in simulations) / exact)
        yield Figure(f"{case}: exact / native", costs[-1], "x")
        yield Figure(f"{case}: Callgrind / exact", leads[-1], "x")
    yield Figure("geomean: exact / native", statistics.geometric_mean(costs), "x", at_most=1.25)
    yield Figure("geomean: Callgrind / exact", statistics.geometric_mean(leads), "x", at_least=20)

    exact, simulated = (
        _whole_run(program, cases, engine)
        for program, engine in ((instrumented, Exact()), (plain, Valgrind()))
    )
    yield Figure("all kernels: valgrind engine / exact engine", simulated / exact, "x")


def _whole_run(program: Program, cases: list[str], engine: Engine) -> float:
    """CPU seconds to count every case once, with the default iterations."""
    (counting,) = engine.passes([Counter("instructions", "instructions")])
    log = program.directory / "samples"
    request = Request(program, cases, range(len(cases)), counting, Limits(), log, lambda: None)
    return cpu_seconds(lambda: harness_of(program).run(request))


def _build(role: Role, folder: Path) -> Program:
    compiler = Compiler(find_toolchain(None))
    build = make_build(
        BuiltinSuite(), compiler, role, folder / role, title=role, profiles={}, jobs=None
    )
    return build.programs[0]


def _counted_run(program: Program, cases: list[str], index: int, limits: Limits) -> float:
    """CPU seconds an iteration under the runtime, with the start and the tool's own share."""
    log = program.directory / "samples"
    log.write_text("")
    counting = Pass("bench", instrumented=program.instrumented)
    harness = harness_of(program)
    request = Request(program, cases, [index], counting, limits, log, lambda: None)
    seconds = cpu_seconds(lambda: harness.run(request))
    sample = json.loads(log.read_text())
    if "status" in sample:
        raise OptbenchError(f"{cases[index]}: {sample['message']}")
    return float(seconds / sample["iterations"])


def _own_timing(program: Program, wrapper: list[str]) -> dict[str, float]:
    """CPU seconds an iteration as Google Benchmark sees them, so without Callgrind's slow start."""
    report = program.directory / "report.json"
    flags = ["--benchmark_min_time=0.1", f"--benchmark_out={report}"]
    output = process.capture([*wrapper, program.path, *flags], cwd=program.directory)
    if not output.ok:
        raise OptbenchError(f"{program.name} failed:\n{output.text}")
    rows = json.loads(report.read_text())["benchmarks"]
    return {row["name"]: row["cpu_time"] / 1e9 for row in rows}
