"""How precisely a whole program is timed in three minutes."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench import debian
from bench.experiments import BASIC, experiment
from bench.figures import Figure
from compiler_opt.analysis.comparison import compare_results


def run(folder: Path) -> Iterator[Figure]:
    debian.write_programs(folder / "source")
    suite = {"kind": "commands", "source": folder / "source", "commands": [debian.lua("all")]}
    variants = {"greedy": [], "basic": BASIC}
    experiment(folder / "out", variants, suite=suite, repetitions=2)  # For the builds.
    started = time.monotonic()
    results = experiment(folder / "out", variants, suite=suite, precision=0.9, time_budget=170)
    yield Figure(
        "Lua, greedy against basic: seconds", time.monotonic() - started, " s", at_most=180
    )
    (row,) = compare_results(*results.values()).rows
    yield Figure("change", 100 * row.change, "%")
    yield Figure("half-width", 50 * (row.ci_high - row.ci_low) / (1 + row.change), "%", at_most=1)
