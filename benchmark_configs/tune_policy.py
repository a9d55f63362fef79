"""Tunes tuned_policy.py on programs of llvm-test-suite, and judges it on others.

    pip install cmaes
    python tune_policy.py ~/llvm-test-suite

The policy, its new weights and the results go to optbench-out/tuned.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
import tuned_policy
from cmaes import CMA

import compiler_opt

SEEN = [
    "Applications/ALAC/encode",
    "Applications/d",
    "Applications/sgefa",
    "Benchmarks/FreeBench/fourinarow",
    "Benchmarks/FreeBench/pifft",
    "Benchmarks/MallocBench/espresso",
    "Benchmarks/McCat/18-imp",
    "Benchmarks/MiBench/automotive-susan",
    "Benchmarks/MiBench/consumer-jpeg",
    "Benchmarks/MiBench/security-rijndael",
    "Benchmarks/MiBench/telecomm-gsm",
    "Benchmarks/Prolangs-C/agrep",
    "Benchmarks/Prolangs-C/bison",
    "Benchmarks/Ptrdist/bc",
    "Benchmarks/mediabench/mpeg2/mpeg2dec",
]
# These were chosen before any tuning. To choose among policies by them would make them seen.
UNSEEN = [
    "Applications/minisat",
    "Applications/oggenc",
    "Applications/spiff",
    "Benchmarks/DOE-ProxyApps-C/miniAMR",
    "Benchmarks/FreeBench/neural",
    "Benchmarks/MallocBench/cfrac",
    "Benchmarks/MiBench/consumer-lame",
    "Benchmarks/Olden/bh",
    "Benchmarks/PAQ8p",
    "Benchmarks/Prolangs-C/gnugo",
    "Benchmarks/Ptrdist/yacr2",
    "Benchmarks/mediabench/g721/g721encode",
]
COUNTERS = ["spills", "reloads", "instructions", "cost"]
POPULATION, FIRST_STEP = 12, 0.25
COST_WEIGHT = 4  # Or copies and recomputation would be a free way to avoid spills.
FLOOR = 0.001  # Of a program's instructions. Fewer spills and reloads than that matter little.
BEST_GAIN = -0.2  # A program's luck counts only so far.


def write_config(file: Path, source: Path, programs: list[str], **keys: object) -> Path:
    suite = {
        "kind": "llvm-test-suite",
        "source": str(source.resolve()),
        "targets": [f"MultiSource/{each}" for each in programs],
        "pgo": False,
        "cmake_options": ["-DSMALL_PROBLEM_SIZE=ON"],
    }
    file.write_text(tomli_w.dumps({**keys, "suite": suite}))
    return file


def traffic(rows: pd.DataFrame) -> pd.Series:
    return rows["spills"] + rows["reloads"]


def loss(rows: pd.DataFrame | None, base: pd.DataFrame) -> float:
    if rows is None:
        return np.inf
    floor = FLOOR * base["instructions"]
    change = np.log((traffic(rows) + floor) / (traffic(base) + floor))
    change += COST_WEIGHT * np.log(rows["cost"] / base["cost"])
    return float(change.clip(lower=BEST_GAIN).mean())


def summary(rows: pd.DataFrame, base: pd.DataFrame) -> str:
    ratios = {"spills and reloads": (traffic(rows) + 1) / (traffic(base) + 1)}
    ratios |= {name: rows[name] / base[name] for name in ("instructions", "cost")}
    return ", ".join(f"{name} {np.expm1(np.log(x).mean()):+.2%}" for name, x in ratios.items())


def as_weights(point: np.ndarray) -> np.ndarray:
    return np.append(point, np.zeros(len(tuned_policy.SHARED))).reshape(2, -1).round(4)


def tune(source: Path, folder: Path, minutes: float, scheduler: str | None) -> None:
    keys = {"counters": COUNTERS, "variants": {"base": {}}}
    config = write_config(folder / "seen.toml", source, SEEN, **keys)
    score = compiler_opt.scorer(config, folder / "seen", fast=True)
    base, start = score(), np.zeros(2 * len(tuned_policy.TERMS) - len(tuned_policy.SHARED))
    print("The imitation:", summary(score(tuned_policy.decide, weights=as_weights(start)), base))
    optimiser = CMA(start, FIRST_STEP, population_size=POPULATION, seed=1)
    means, deadline = [], time.monotonic() + 60 * minutes
    while not means or time.monotonic() < deadline:
        points = [optimiser.ask() for _ in range(POPULATION)]
        population = [{"weights": as_weights(point)} for point in points]
        scores = score.map(tuned_policy.decide, population, scheduler=scheduler)
        losses = [loss(rows, base) for rows in scores]
        optimiser.tell(list(zip(points, losses, strict=True)))
        means.append(optimiser.mean.copy())
        print(f"Generation {len(means)}: median loss {np.median(losses):+.4f}", flush=True)

    # The best single point is mostly the luckiest. The search's recent centre carries over better.
    weights = as_weights(np.mean(means[len(means) * 3 // 4 :], axis=0))
    table = pd.DataFrame(weights.T, index=tuned_policy.TERMS, columns=["worth", "rank"])
    table.to_csv(folder / "tuned_policy.csv", index_label="term")
    shutil.copy(tuned_policy.__file__, folder)
    print("Seen, estimated:", summary(score(tuned_policy.decide, weights=weights), base))
    print("Seen, counted:", summary(score.exact(tuned_policy.decide, weights=weights), base))


def judge(source: Path, folder: Path) -> None:
    variants = {"base": {}, "tuned": {"advisor": "release", "model": "tuned_policy.py"}}
    keys = {"counters": [*COUNTERS, "time"], "time_budget": 1800, "simulation_budget": 0}
    config = write_config(folder / "unseen.toml", source, UNSEEN, variants=variants, **keys)
    results = compiler_opt.run(config, folder)
    base, tuned = (results[name].groupby("name")[COUNTERS].median() for name in variants)
    print("Unseen:", summary(tuned, base))
    print(compiler_opt.compare(results["base"], results["tuned"], ["time"]).attrs["headline"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="your checkout of llvm-test-suite")
    parser.add_argument("--minutes", type=float, default=30, help="how long to search")
    parser.add_argument("--scheduler", help="the address of a Dask cluster")
    arguments = parser.parse_args()
    folder = Path("optbench-out/tuned")
    folder.mkdir(parents=True, exist_ok=True)
    tune(arguments.source, folder, arguments.minutes, arguments.scheduler)
    judge(arguments.source, folder)


if __name__ == "__main__":
    main()
