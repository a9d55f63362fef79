"""Callgrind counts each round of x86's `rep`, though a CPU may do a cache line's worth at once."""

import numpy as np

from compiler_opt.analysis.cases import Matching, Sides
from compiler_opt.analysis.code_facts import CodeFacts
from compiler_opt.analysis.counters import SelectedCounter
from compiler_opt.analysis.estimate import Estimates
from compiler_opt.results.table import Floats, Indices

_ROUNDS_AT_ONCE = 64  # At most: a round has a byte or more.


def with_fast_reps(
    sides: Sides,
    matching: Matching,
    code: CodeFacts,
    counter: SelectedCounter,
    cases: Indices,
    estimates: Estimates,
) -> Floats:
    """Each case's change if rounds cost the least that they can, or NaN if it has none.

    What a CPU makes of them lies between this and the change as it was counted.
    """
    rounds = np.zeros((2, len(cases)))
    names = [name for _, name in matching.cases], matching.exp_names
    for side, column in enumerate(counter.columns):
        if any(each and each.in_reps for each in (sides[side].about.executables or {}).values()):
            for at, case in enumerate(cases.tolist()):
                own = (code.executables[case][side].in_reps or {}).get(names[side][case], {})
                rounds[side, at] = own.get(column or counter.name, 0)
    base, exp = [estimates.base, estimates.exp] - rounds * (1 - 1 / _ROUNDS_AT_ONCE)
    return np.where(rounds.any(axis=0), exp / base - 1, np.nan)
