"""An eviction heuristic to start from. docs/advisors.md lists the features."""

import numpy as np


def policy(
    features: dict[str, np.ndarray], broken_hints: float = 0.01, hint: float = 0.01, size: float = 0
) -> int:
    """Evicts the ranges that are cheapest to spill.

    Each column is a register and the live ranges that hold it. The last column is the range that
    needs a register: choosing it evicts nothing.
    """
    density = features["use_def_density"]
    cost = np.where(density < 0, np.inf, density)  # -1 marks a range that cannot be spilled.
    cost = cost + broken_hints * features["nr_broken_hints"] - hint * features["is_hint"]
    cost = cost - size * features["liverange_size"]
    allowed = np.flatnonzero(features["mask"])
    return int(allowed[cost[allowed].argmin()])
