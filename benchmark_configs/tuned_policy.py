"""An eviction policy: an imitation of LLVM's heuristic, with a linear correction from all features.

tune_policy.py found the weights in tuned_policy.csv. With all of them 0, it is the imitation.
On unseen programs it does not beat the heuristic: docs/figures.md has the figures.
"""

import functools
from pathlib import Path

import numpy as np

# LLVM scales these anew for each decision, so they count as ratios to the range that is asking.
RATIOS = (
    "use_def_density",
    "weighed_reads_by_max",
    "weighed_writes_by_max",
    "weighed_read_writes_by_max",
    "weighed_indvars_by_max",
    "hint_weights_by_max",
    "start_bb_freq_by_max",
    "end_bb_freq_by_max",
    "hottest_bb_freq_by_max",
    "liverange_size",
    "nr_defs_and_uses",
)
PLAIN = ("nr_broken_hints", "nr_urgent", "nr_rematerializable", "is_hint", "is_free", "is_local")
STAGES = ("min_stage", "max_stage")
# These are the same for all columns, and so cannot rank them.
SHARED = ("own_stage", "own_rematerializable", "progress", "constant")
TERMS = (*RATIOS, *PLAIN, *STAGES, *SHARED)

_USES, _SIZE = slice(1, 4), RATIOS.index("liverange_size")
_BROKEN, _URGENT, _REMATERIALIZABLE = range(len(RATIOS), len(RATIOS) + 3)
_SCALES = np.c_[[0.5] * len(RATIOS) + [1] * len(PLAIN) + [0.25] * len(STAGES)]


def decide(features: dict[str, np.ndarray], weights: np.ndarray) -> int:
    """`weights` has a column for each of TERMS.

    Its first row corrects whether a register is worth taking, and its second which is best.
    """
    terms = np.array([features[name] for name in (*RATIOS, *PLAIN, *STAGES)], dtype=float)
    ratios, plain = terms[: len(RATIOS)], terms[len(RATIOS) : -len(STAGES)]
    if ratios[0].min() < 0:  # Beside a range that cannot be spilled, LLVM scales all weights to 0.
        uses = ratios[_USES].sum(axis=0) / (ratios[_SIZE] + 0.05)
        ratios[0] = np.where(ratios[0] < 0, 1e6, uses)
    weight = np.log(ratios[0] + 1e-9)
    np.log(ratios + 0.01, out=ratios)
    ratios -= ratios[:, -1:]
    np.minimum(plain, 1, out=plain)
    terms *= _SCALES
    worth, rank = weights[:, : len(terms)] @ terms
    shared = terms[-1, -1], terms[_REMATERIALIZABLE, -1], features["progress"][0], 1

    # LLVM evicts only lighter ranges, unless the one that asks must have a register.
    allowed = features["mask"] != 0
    if allowed[-1]:
        lighter = weight - weight[-1] + worth + weights[0, len(terms) :] @ shared < 0
        allowed &= lighter | (terms[_URGENT] > 0)
        allowed[-1] = not allowed[:-1].any()
    # Of those, it takes the lightest, and is loath to break a hint.
    rank += weight + terms[_BROKEN]
    return int(np.where(allowed, rank, np.inf).argmin())


@functools.cache
def _tuned() -> np.ndarray:
    file = Path(__file__).with_suffix(".csv")
    return np.loadtxt(file, delimiter=",", skiprows=1, usecols=(1, 2), unpack=True)


def policy(features: dict[str, np.ndarray]) -> int:
    return decide(features, _tuned())
