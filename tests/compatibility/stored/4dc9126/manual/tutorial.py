# policy.py
import numpy as np


def policy(features):
    density = features["use_def_density"]
    cost = np.where(density < 0, np.inf, density)  # -1 marks a range that cannot be spilled.
    allowed = np.flatnonzero(features["mask"])
    return allowed[cost[allowed].argmin()]
