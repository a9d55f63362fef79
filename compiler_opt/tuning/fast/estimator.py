"""Estimates a policy's counts: a real count of LLVM's heuristic, plus the server's differences."""

import dataclasses
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from compiler_opt.advisors.models import Model
from compiler_opt.engines.exact import COST_WEIGHTS
from compiler_opt.errors import OptbenchError
from compiler_opt.tuning.fast.server import COUNTERS, Counts, Server
from compiler_opt.tuning.fast.workers import score_on_cluster, try_score

_CAVEAT = "The fast scorer estimated these counts, and never ran the code. Confirm them with a run."
# What one more of each of the server's counters adds to each of the exact engine's.
EFFECTS = {
    **{name: np.array([name == each for each in COUNTERS], dtype=float) for name in COUNTERS},
    "cost": np.array([COST_WEIGHTS.get(each, 0) for each in COUNTERS], dtype=float),
    "external_calls": np.zeros(len(COUNTERS)),
}


@dataclasses.dataclass(frozen=True)
class Estimator:
    server: Server
    others: Sequence[Model]  # The variant's other served advisors.
    anchor: pd.DataFrame  # The exact scorer's rows for LLVM's heuristic.
    cases: Sequence[int]  # Each row's.
    iterations: Sequence[int]  # By case.
    origin: Counts  # What the server would give for a policy that counts as the anchor does.
    counters: Sequence[str]

    def __call__(self, model: Model) -> pd.DataFrame:
        return self.rows(self.server.score([*self.others, model]))

    def map(
        self, models: Sequence[Model], scheduler: str | None, jobs: int | None
    ) -> list[pd.DataFrame | OptbenchError]:
        population = [[*self.others, model] for model in models]
        if scheduler is not None:
            scores = score_on_cluster(scheduler, self.server.plan, population)
        else:
            with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
                scores = list(pool.map(lambda each: try_score(self.server, each), population))
        return [
            OptbenchError(each) if isinstance(each, str) else self.rows(each) for each in scores
        ]

    def rows(self, counts: Counts) -> pd.DataFrame:
        changes = ((counts - self.origin).round() / np.c_[self.iterations])[list(self.cases)]
        columns = {name: self.anchor[name] for name in self.anchor}
        for name in self.counters:
            estimates = columns[name].to_numpy() + changes @ EFFECTS[name.lower()]
            columns[name] = pd.Series(estimates.clip(min=0))
        rows = pd.DataFrame({**columns, "estimated": True})
        rows.attrs = {"warnings": [_CAVEAT]}  # The anchor's context is another policy's.
        return rows
