"""Prints each figure with its target, and exits 1 if one is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.support.exits import exit_status

# Each module's `run` gets a scratch folder, and yields figures.
BENCHMARKS = (
    "exact",
    "instrument",
    "demo",
    "one_line",
    "served",
    "loop",
    "gtest",
    "verdicts",
    "harness_kinds",
    "hidden_time",
    "lua",
    "agreement",
    "compare",
    "embed",
    "wasm",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    for name in names:
        if name not in BENCHMARKS:
            raise UsageError(f"Unknown benchmark '{name}'.{did_you_mean(name, BENCHMARKS)}")
    if "verdicts" in names:  # These are parts of it, which can also run alone.
        names = list(dict.fromkeys([*names, "harness_kinds", "hidden_time"]))
    missed = False
    for name in names:
        # These two time the same compiles again and again.
        os.environ["OPTBENCH_REPLAY"] = "0" if name in ("instrument", "served") else "1"
        with tempfile.TemporaryDirectory(prefix="optbench-bench-") as scratch:
            for figure in importlib.import_module(f"bench.{name}").run(Path(scratch)):
                print(f"{name:14}{figure}", flush=True)
                missed |= figure.missed
    return int(missed)


sys.exit(exit_status(main))
