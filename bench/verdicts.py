"""Verdicts on time for the built-in kernels, ours and those of Google Benchmark's compare.py.

Each short experiment has three variants: a baseline, the same code at other addresses, and one with
a planted change. Both tools get the same budget for the three. Our trials come on top of it, and
take several times as long.
"""

import itertools
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import compiler_opt
from bench.experiments import BASIC, experiment
from bench.figures import Figure
from compiler_opt.analysis.comparison import compare_results
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.results.model import Result
from compiler_opt.support import process

_COMPARE_PY = Path("/usr/share/benchmark/compare.py")
_KERNELS = Path(compiler_opt.__file__).parent / "suites" / "kernels"
_EXPERIMENTS, _SECONDS = 20, 10
_CASES, _THEIR_REPETITIONS = 13, 10

_PLANTED = """
#include <benchmark/benchmark.h>

// Each step waits for the last, so the time is in proportion to their number.
static void Chain(benchmark::State& state) {
  unsigned long x = 1;
  for (auto _ : state) {
    for (int i = 0; i < STEPS; ++i) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
    benchmark::DoNotOptimize(x);
  }
}
BENCHMARK(Chain);
"""
_DEAD_CODE = '[[gnu::used]] static void Dead() { asm(".skip 23"); }\n'
_USUAL, _SLOW = ["-DSTEPS=2000", "-fuse-ld=lld"], ["-DSTEPS=2020", "-fuse-ld=lld"]
# Spells of copying memory and of rest, of up to a second each. It ends when its parent does.
NEIGHBOUR = """
import os, random, time
random.seed(1)
parent, data = os.getppid(), bytearray(32 << 20)
while os.getppid() == parent:
    end = time.monotonic() + random.random()
    while time.monotonic() < end:
        bytes(data)
    time.sleep(random.random() / 2)
"""


def run(folder: Path) -> Iterator[Figure]:
    source = folder / "source"
    shutil.copytree(_KERNELS, source)
    (source / "chain.cpp").write_text(_PLANTED)
    (source / "dead.h").write_text(_DEAD_CODE)
    with (source / "CMakeLists.txt").open("a") as project:
        project.write("target_sources(kernels PRIVATE chain.cpp)\n")
    yield from with_defaults(folder)
    yield from verdicts(folder, "quiet")
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as neighbour:
        try:
            yield from verdicts(folder, "busy")
        finally:
            neighbour.kill()


def with_defaults(folder: Path) -> Iterator[Figure]:
    """They stop at 0.5% or 30 s."""
    source = folder / "source"
    for name, flags in (("dead code", ["-include", str(source / "dead.h")]), ("basic", BASIC)):
        results = experiment(folder / "precision", {"base": [], name: flags})
        rows = compare_results(*results.values()).rows
        median = statistics.median(
            50 * (row.ci_high - row.ci_low) / (1 + row.change) for row in rows
        )
        yield Figure(f"median half-width, against {name}", median, "%", at_most=0.5)
    found = false = 0
    for _, flags in _moves(source):  # The other cases differ only in their addresses.
        variants, suite = (
            {"base": _USUAL, "slow": [*_SLOW, *flags]},
            {"kind": "cmake", "source": source},
        )
        base, slow = experiment(folder / "planted", variants, suite=suite).values()
        found += _finds_planted(base, slow)
        others = (row for row in compare_results(base, slow).rows if row.case[1] != "Chain")
        false += any(row.verdict != "inconclusive" for row in others)
    yield Figure("planted 1% slowdown found in 30 s, of 20", found, "", at_least=18)
    yield Figure("those with a false verdict on another case", false, "", at_most=2)


def _moves(source: Path) -> list[tuple[str, list[str]]]:
    """For each experiment, a name and flags that change only addresses."""
    moves = {
        "dead code": ["-include", str(source / "dead.h")],
        "seed": ["-Wl,--shuffle-sections=.text*=7"],
        "link order": ["-Wl,--shuffle-sections=.text*=-1"],
    }
    return list(itertools.islice(itertools.cycle(moves.items()), _EXPERIMENTS))


def verdicts(folder: Path, machine: str) -> Iterator[Figure]:
    if not _COMPARE_PY.exists():
        raise UsageError(f"There is no {_COMPARE_PY}: sudo apt-get install libbenchmark-tools")
    outcomes = []
    for name, flags in _moves(folder / "source"):
        variants = {"base": _USUAL, name: [*_USUAL, *flags], "slow": _SLOW}
        outcomes.append((*_ours(folder, variants), *_theirs(folder, list(variants))))
    false, found, their_false, they_found = map(sum, zip(*outcomes, strict=True))
    yield Figure(f"{machine}: experiments with a false verdict, of 20", false, "", at_most=2)
    yield Figure(f"{machine}: the same for compare.py", their_false, "")
    yield Figure(f"{machine}: planted 1% slowdown found in {_SECONDS} s, of 20", found, "")
    yield Figure(f"{machine}: the same for compare.py", they_found, "")


def _ours(folder: Path, variants: dict[str, list[str]]) -> tuple[bool, bool]:
    """Whether a case or the geomean of the same code has a verdict, and the change is found."""
    suite = {"kind": "cmake", "source": folder / "source"}
    base, same, slow = experiment(
        folder / "out", variants, suite=suite, time_budget=_SECONDS
    ).values()
    alike = compare_results(base, same)
    verdicts = {row.verdict for row in alike.rows} | {entry["verdict"] for entry in alike.summary}
    return verdicts != {"inconclusive"}, _finds_planted(base, slow)


def _finds_planted(base: Result, slow: Result) -> bool:
    (row,) = (row for row in compare_results(base, slow).rows if row.case[1] == "Chain")
    return row.verdict == "worse"


def _theirs(folder: Path, variants: list[str]) -> tuple[bool, bool]:
    """The same, by its U test of wall time at its default level of 5%."""
    # The library overshoots its minimum by 40%.
    min_time = _SECONDS / (len(variants) * _CASES * _THEIR_REPETITIONS * 1.4)
    flags = [f"--benchmark_repetitions={_THEIR_REPETITIONS}", f"--benchmark_min_time={min_time}"]
    files = [folder / f"{name}.json" for name in variants]
    for name, file in zip(variants, files, strict=True):
        _check(
            [
                folder / "out" / "builds" / f"{name}-plain" / "kernels",
                *flags,
                f"--benchmark_out={file}",
            ]
        )

    def changes(file: Path) -> dict[str, float]:
        dump = folder / "theirs.json"
        _check([sys.executable, "-B", _COMPARE_PY, "-d", dump, "benchmarks", files[0], file])
        return {
            row["name"]: statistics.median(each["time"] for each in row["measurements"])
            for row in json.loads(dump.read_bytes())
            if row["utest"] and row["utest"]["time_pvalue"] < 0.05
        }

    return bool(changes(files[1])), changes(files[2]).get("Chain", 0) > 0


def _check(argv: list[str | Path]) -> None:
    if not (output := process.capture(argv)).ok:
        raise OptbenchError(f"{argv[0]} failed:\n{output.text[-2000:]}")
