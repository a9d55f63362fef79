"""How often each count moves the same way as time, and whether a fitted sum would beat `cost`.

The builds, results and block counts stay in optbench-out/agreement, for a model of cycles to be
tried on. Its table.csv has each case's counts and time in each variant.
"""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import compiler_opt
from bench import debian
from bench.experiments import BASIC, experiment
from bench.figures import Figure
from compiler_opt.engines.exact import COST_WEIGHTS

FOLDER = Path("optbench-out", "agreement").absolute()
_COUNTERS = ["instructions", "loads", "stores", "branches", "spills", "reloads"]
_ALLOCATION = {
    "greedy": [],
    "basic": BASIC,
    "pbqp": ["-mllvm", "-regalloc=pbqp"],
    "no-coalescing": ["-mllvm", "-join-liveintervals=false"],
    "split-for-size": [
        "-mllvm",
        "-split-spill-mode=size",
        "-mllvm",
        "-greedy-reverse-local-assignment",
    ],
    "frame-pointer": ["-fno-omit-frame-pointer"],
}
_OTHERS = {
    "O1": ["-O1"],
    "O2": ["-O2"],
    "Os": ["-Os"],
    "no-vectors": ["-fno-vectorize", "-fno-slp-vectorize"],
    "no-unrolling": ["-fno-unroll-loops"],
    "no-scheduling": ["-mllvm", "-enable-misched=false"],
}
# The weights of `cost` were fitted without these.
_UNSEEN = ["expat", "gsm", "jpeg", "picosat", "resize"]
_MOVED = 0.03
_WEIGHTS = (0, 0.5, 1, 2, 4)


def run(_: Path) -> Iterator[Figure]:
    table = _measure()
    table.to_csv(FOLDER / "table.csv", float_format="%.6g")
    yield from _figures(table)


def _figures(table: pd.DataFrame) -> Iterator[Figure]:
    moves = _moves(table)
    right = moves[_COUNTERS] > 0  # A count that did not move does not agree.
    right["cost"] = _agrees(moves, COST_WEIGHTS)
    # Each program is judged by a sum that was fitted without it.
    right["a fit on the others"] = pd.concat(
        _agrees(own, _fit(moves.drop(own.index))) for _, own in moves.groupby("program")
    )
    whole = moves.program.isin([each["target"] for each in debian.commands(FOLDER)])
    groups = {
        "all": right,
        "allocation": right[moves.allocation],
        "programs": right[whole],
        "unseen": right[moves.program.isin(_UNSEEN)],
    }
    for title, own in groups.items():
        yield Figure(f"{title}: pairs whose time moved by over 3%", len(own), "")
        for name, agrees in own.items():
            yield Figure(f"{title}: {name} has time's sign", 100 * agrees.mean(), "%")
    for counter, weight in _fit(moves).items():
        yield Figure(f"fitted on every program: weight of {counter}", weight, "")


def _measure() -> pd.DataFrame:
    source = FOLDER / "source"
    debian.write_programs(source)
    whole = {"kind": "commands", "source": source, "commands": debian.commands(source)}
    variants, rows = _ALLOCATION | _OTHERS, {}
    for name, suite, seconds in (("kernels", {"kind": "builtin"}, 125), ("programs", whole, 360)):
        keys = {"counters": [*_COUNTERS, "time"], "time_budget": seconds, "suite": suite}
        experiment(FOLDER / name, variants, **keys)
        # Each against the baseline, as that is what was interleaved.
        paths = [FOLDER / name / f"{variant}.json" for variant in variants]
        for variant, path in zip(variants, paths, strict=True):
            for row in compiler_opt.compare(paths[0], path, [*_COUNTERS, "time"]).itertuples():
                rows.setdefault((row.name, variant), {})[row.counter] = row.exp
                if row.counter == "time":
                    rows[row.name, variant]["time_ratio"] = 1 + row.change
    return pd.DataFrame(rows).T.rename_axis(["case", "variant"]).sort_index()


def _moves(table: pd.DataFrame) -> pd.DataFrame:
    """For each two variants of a case, the slower one's counts less the faster one's."""
    moves = []
    for case, own in table.groupby(level="case"):
        own = own.droplevel("case").sort_values("time_ratio")
        for (one, fast), (other, slow) in itertools.combinations(own.iterrows(), 2):
            if slow.time_ratio > (1 + _MOVED) * fast.time_ratio:
                kind = {"program": case.split()[0], "allocation": {one, other} <= {*_ALLOCATION}}
                moves.append(dict((slow - fast)[_COUNTERS]) | kind)
    return pd.DataFrame(moves)


def _agrees(moves: pd.DataFrame, weights: Mapping[str, float]) -> pd.Series:
    return moves[list(weights)] @ np.array([*weights.values()]) > 0


def _fit(moves: pd.DataFrame) -> dict[str, float]:
    """The simplest sum that is within half a point of the best."""
    sums = np.array([(1, *rest) for rest in itertools.product(_WEIGHTS, repeat=len(_COUNTERS) - 1)])
    scores = 100 * (moves[_COUNTERS].to_numpy() @ sums.T > 0).mean(axis=0)
    good = np.flatnonzero(scores >= scores.max() - 0.5)
    best = min(good, key=lambda each: (np.count_nonzero(sums[each]), -scores[each]))
    return {name: each for name, each in zip(_COUNTERS, sums[best].tolist(), strict=True) if each}
