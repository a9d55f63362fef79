"""What is known of the code behind the counts: where it is the same, and where it calls out."""

import numpy as np

from compiler_opt.analysis.cases import Matching
from compiler_opt.analysis.side import Mask, Side
from compiler_opt.results.fields import EXTERNAL_CALLS
from compiler_opt.results.model import Row


def same_code(sides: tuple[Side, Side], matching: Matching) -> tuple[Mask, Mask]:
    """The cases whose two executables have the same code, and those measured only once for it."""
    base, exp = (side.ours for side in sides)
    pairs = list(zip(*matching.executables, strict=True))
    same, copied = set(), set()
    for pair in set(pairs):
        a, b = _executable(base, pair[0]), _executable(exp, pair[1])
        sources = a.get("same_code_as"), b.get("same_code_as")
        origins = sources[0] or base.get("variant"), sources[1] or exp.get("variant")
        if any(sources) and origins[0] == origins[1] and base.get("run") == exp.get("run"):
            copied.add(pair)
        if pair in copied or (a.get("code_sha256") and a["code_sha256"] == b.get("code_sha256")):
            same.add(pair)
    return (
        np.array([pair in same for pair in pairs], dtype=bool),
        np.array([pair in copied for pair in pairs], dtype=bool),
    )


def external_calls(sides: tuple[Side, Side], matching: Matching) -> list[Row]:
    """The cases that leave instrumented code more often on one side, the largest gap first."""
    base, exp = (
        side.ranges(side.values(EXTERNAL_CALLS), cases, len(matching.names))
        for side, cases in zip(sides, matching.case_of_sample, strict=True)
    )
    gap = np.maximum(base[0] - exp[1], exp[0] - base[1])  # Counts that vary must not overlap.
    differing = np.flatnonzero(gap > 0)
    executables = matching.shown_executables
    of_base, of_exp = (np.sum(bounds / 2, axis=0).tolist() for bounds in (base, exp))
    return [
        {
            "executable": executables[case],
            "name": matching.names[case],
            "base": of_base[case],
            "exp": of_exp[case],
        }
        for case in differing[np.argsort(-gap[differing], kind="stable")].tolist()
    ]


def _executable(ours: Row, name: str) -> Row:
    return (ours.get("executables") or {}).get(name) or {}
