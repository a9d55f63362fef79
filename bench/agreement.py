"""How often each count moves the same way as time, and the weights of `cost` that do so best.

The builds, results and block counts stay in optbench-out/agreement, for a model of cycles to be
tried on. Its table.csv has each case's counts and time in each variant.
"""

import itertools
import statistics
from collections.abc import Iterator, Sequence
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
_MOVED = 0.03
_WEIGHTS = (0, 0.5, 1, 2, 4)


def run(_: Path) -> Iterator[Figure]:
    table = _measure()
    table.to_csv(FOLDER / "table.csv", float_format="%.6g")
    programs = sorted({name.split()[0] for name in table.index.get_level_values("case")})
    fitted_on, judged_on = programs[::2], programs[1::2]

    everything, allocation = _moves(table, programs), _moves(table, programs, list(_ALLOCATION))
    for title, moves in (("all", everything), ("allocation only", allocation)):
        yield Figure(f"{title}: pairs whose time moved by over 3%", len(moves), "")
        for counter in _COUNTERS:
            yield Figure(
                f"{title}: {counter} has time's sign", _agreement(moves, {counter: 1}), "%"
            )
        yield Figure(f"{title}: cost has time's sign", _agreement(moves, COST_WEIGHTS), "%")

    best, unseen = _fit(_moves(table, fitted_on)), _moves(table, judged_on)
    for counter, weight in best.items():
        yield Figure(f"fitted on every other program: weight of {counter}", weight, "")
    sums = {"instructions": {"instructions": 1}, "loads": {"loads": 1}, "that fit": best}
    for title, weights in {**sums, "cost": COST_WEIGHTS}.items():
        yield Figure(f"on the rest: {title} has time's sign", _agreement(unseen, weights), "%")


def _measure() -> pd.DataFrame:
    source = FOLDER / "source"
    debian.write_programs(source)
    whole = {"kind": "commands", "source": source, "commands": debian.commands(source)}
    variants, rows = _ALLOCATION | _OTHERS, {}
    for name, suite, seconds in (("kernels", {"kind": "builtin"}, 60), ("programs", whole, 150)):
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


def _moves(
    table: pd.DataFrame, programs: Sequence[str], variants: Sequence[str] = ()
) -> pd.DataFrame:
    """For each two variants of a case, the slower one's counts less the faster one's."""
    moves = []
    for case, own in table.groupby(level="case"):
        own = own.droplevel("case").loc[list(variants) or slice(None)].sort_values("time_ratio")
        for (_, fast), (_, slow) in itertools.combinations(own.iterrows(), 2):
            if case.split()[0] in programs and slow.time_ratio > (1 + _MOVED) * fast.time_ratio:
                moves.append((slow - fast)[_COUNTERS])
    return pd.DataFrame(moves)


def _agreement(moves: pd.DataFrame, weights: dict[str, float]) -> float:
    """A count that did not move does not agree."""
    return 100 * statistics.fmean(
        (moves[list(weights)].to_numpy() @ np.array([*weights.values()])) > 0
    )


def _fit(moves: pd.DataFrame) -> dict[str, float]:
    """The simplest sum that is within half a point of the best."""
    sums = [
        {name: weight for name, weight in zip(_COUNTERS, (1, *rest), strict=True) if weight}
        for rest in itertools.product(_WEIGHTS, repeat=len(_COUNTERS) - 1)
    ]
    scores = [_agreement(moves, weights) for weights in sums]
    good = [
        (len(each), -score, number)
        for number, (each, score) in enumerate(zip(sums, scores, strict=True))
        if score >= max(scores) - 0.5
    ]
    return sums[min(good)[-1]]
