"""Pairs a function's blocks across the variants, and picks the pairs that hold its change."""

import itertools
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.function_code import FunctionCode, Stretch
from compiler_opt.explaining.functions import Match
from compiler_opt.explaining.ranking import Scale

Pair = tuple[Stretch | None, Stretch | None]


def listing(match: Match, sides: Sequence[Counts], scale: Scale, blocks: int) -> dict[str, Any]:
    codes: list[FunctionCode] = []
    stretches: list[list[Stretch]] = [[], []]
    for functions, counts, found in zip(match.functions, sides, stretches, strict=True):
        for function in functions:
            codes.append(FunctionCode(function, counts, len(found) + 1))
            found += codes[-1].stretches
    pairs = _pair(stretches[0], stretches[1], scale.iterations)
    tallies = {pair: [*map(_counts, pair)] for pair in pairs}
    shown = scale.most_changed(tallies)[:blocks]
    others = [tally for pair, tally in tallies.items() if pair not in shown]
    wanted = set(itertools.chain(*shown))
    described = ChainMap(*(code.describe(wanted) for code in codes))
    return match.describe() | {
        "difference": scale.differences(*tallies.values()),
        "blocks": [
            {
                "base": described.get(pair[0]),
                "exp": described.get(pair[1]),
                "corresponding": pairs[pair],
                "difference": scale.differences(tallies[pair]),
            }
            for pair in shown
        ],
        "others": {"blocks": len(others), "difference": scale.differences(*others)},
        "problems": list(dict.fromkeys(code.problem for code in codes if code.problem)),
        "lacks_debug_info": any(code.lacks_lines for code in codes),
    }


def _counts(stretch: Stretch | None) -> Counter[str]:
    if stretch is None:
        return Counter()
    return Counter({name: each * stretch.executions for name, each in stretch.weights.items()})


def _pair(base: list[Stretch], exp: list[Stretch], iterations: Sequence[int]) -> dict[Pair, bool]:
    """Pairs up the blocks, and says of each pair whether it looks like one piece of the program.

    Both variants do the same work, so such blocks run equally often, wherever they were laid out.
    """
    pairs: dict[Pair, bool] = {}
    runs = {each: each.executions * iterations[1] for each in base}
    runs |= {each: each.executions * iterations[0] for each in exp}
    work = {each: _work(each) for each in runs}
    likenesses: list[Callable[[Stretch], Hashable]] = [  # The surest signs come first.
        lambda each: (runs[each], work[each], frozenset(each.weights.items())),
        lambda each: (runs[each], work[each]),
        lambda each: (runs[each], _ending(each), len(each.loops), bool(work[each])),
        lambda each: (runs[each], bool(work[each])),
        lambda each: work[each] if len(work[each]) > 2 else each,
    ]
    for likeness in likenesses:
        waiting = defaultdict[Hashable, list[Stretch]](list)
        for each in reversed(exp):
            waiting[likeness(each)].append(each)
        found = {each: alike.pop() for each in base if (alike := waiting[likeness(each)])}
        pairs |= dict.fromkeys(found.items(), True)
        taken = set(found.values())
        base = [each for each in base if each not in found]
        exp = [each for each in exp if each not in taken]

    # What is left was restructured, as by unrolling. The hottest are most likely counterparts.
    def by_heat(stretches: list[Stretch]) -> list[Stretch]:
        return sorted(stretches, key=lambda each: -_counts(each)["instructions"])

    return pairs | dict.fromkeys(itertools.zip_longest(by_heat(base), by_heat(exp)), False)


def _work(stretch: Stretch) -> tuple[str, ...]:
    """Sums up what a stretch computes, whatever the registers and the schedule."""
    return tuple(
        sorted(
            each.target_name if each.calls else each.mnemonic
            for each in stretch.instructions
            if not each.moves and not each.jumps
        )
    )


def _ending(stretch: Stretch) -> str:
    return stretch.instructions[-1].mnemonic if stretch.instructions else ""
