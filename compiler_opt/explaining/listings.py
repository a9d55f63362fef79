"""Pairs a function's blocks across the variants, and picks the pairs that hold its change."""

import collections
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from compiler_opt.explaining.code import Code, Stretch
from compiler_opt.explaining.counts import Counts, Weights, weighted
from compiler_opt.explaining.functions import Match
from compiler_opt.explaining.ranking import difference, most_changed

Pair = tuple[Stretch | None, Stretch | None]


def listing(
    match: Match, sides: Sequence[Counts], counters: Mapping[str, Weights], blocks: int
) -> dict[str, Any]:
    codes: list[Code] = []
    stretches: list[list[Stretch]] = [[], []]
    for functions, counts, found in zip(match.functions, sides, stretches, strict=True):
        for function in functions:
            codes.append(Code(function, counts, len(found) + 1))
            found += codes[-1].stretches
    iterations = [side.iterations for side in sides]
    pairs = _pair(stretches[0], stretches[1], iterations)
    parts = {
        pair: [
            difference(_count(pair[0], weight), _count(pair[1], weight), iterations)
            for weight in counters.values()
        ]
        for pair in pairs
    }

    def per_iteration(some: Sequence[Pair]) -> dict[str, float]:
        return {
            name: sum(parts[pair][index] for pair in some) / (iterations[0] * iterations[1])
            for index, name in enumerate(counters)
        }

    shown = most_changed(parts)[:blocks]
    others = list(set(pairs) - set(shown))
    described: dict[Stretch | None, Any] = {None: None}
    for code in codes:
        wanted = [each for pair in shown for each in pair if each and each.code is code]
        described.update(code.describe(wanted).items())
    return match.describe() | {
        "difference": per_iteration(list(pairs)),
        "blocks": [
            {
                "base": described[pair[0]],
                "exp": described[pair[1]],
                "corresponding": pairs[pair],
                "difference": per_iteration([pair]),
            }
            for pair in shown
        ],
        "others": {"blocks": len(others), "difference": per_iteration(others)},
        "problems": list(dict.fromkeys(code.problem for code in codes if code.problem)),
        "lacks_debug_info": any(code.lacks_lines for code in codes),
    }


def _count(stretch: Stretch | None, weights: Weights) -> float:
    return stretch.executions * weighted(stretch.weights, weights) if stretch else 0


def _pair(base: list[Stretch], exp: list[Stretch], iterations: Sequence[int]) -> dict[Pair, bool]:
    """With whether the two look like the same piece of the program.

    Both variants do the same work, so such blocks run equally often, wherever they were laid out.
    """
    pairs: dict[Pair, bool] = {}
    runs = {each: each.executions * iterations[1] for each in base}
    runs |= {each: each.executions * iterations[0] for each in exp}
    work = {each: _work(each) for each in runs}
    likenesses: list[Callable[[Stretch], Hashable]] = [  # From the surest down.
        lambda each: (runs[each], work[each], frozenset(each.weights.items())),
        lambda each: (runs[each], work[each]),
        lambda each: (runs[each], _ending(each), len(each.loops), bool(work[each])),
        lambda each: (runs[each], bool(work[each])),
        lambda each: work[each] if len(work[each]) > 2 else each,
    ]
    for likeness in likenesses:
        waiting = collections.defaultdict[Hashable, list[Stretch]](list)
        for each in reversed(exp):
            waiting[likeness(each)].append(each)
        found = {each: alike.pop() for each in base if (alike := waiting[likeness(each)])}
        pairs |= dict.fromkeys(found.items(), True)
        taken = set(found.values())
        base = [each for each in base if each not in found]
        exp = [each for each in exp if each not in taken]

    # What is left was restructured, as by unrolling. The hottest are most likely counterparts.
    def by_heat(stretches: list[Stretch]) -> list[Stretch]:
        return sorted(stretches, key=lambda each: -_count(each, {"instructions": 1}))

    return pairs | dict.fromkeys(itertools.zip_longest(by_heat(base), by_heat(exp)), False)


def _work(stretch: Stretch) -> tuple[str, ...]:
    """What it computes, whatever the registers and the schedule."""
    return tuple(
        sorted(
            each.target_name if each.calls else each.mnemonic
            for each in stretch.instructions
            if not each.moves and not each.jumps
        )
    )


def _ending(stretch: Stretch) -> str:
    return stretch.instructions[-1].mnemonic if stretch.instructions else ""
