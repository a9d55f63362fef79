"""One case's time in each variant, from short slices that they ran by turns on one CPU.

A matrix has a row a variant and a column a slice. Each turn has two: the first wins the caches back
from the other variants, and the second counts.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def typical(times: Floats) -> Floats:
    """Gives each variant's typical time for a slice.

    Neighbouring slices share the machine's speed, and a median drops those that were hit.
    """
    logs = np.log(times[:, 1::2])
    speed = np.median(logs, axis=0)
    result: Floats = np.exp(np.median(speed) + np.median(logs - speed, axis=1))
    return result


def cold_cost(times: Floats) -> float:
    """How much longer a slice takes after another variant's than after its own, at worst."""
    return float(np.median(times[:, ::2] / times[:, 1::2], axis=1).max() - 1)
