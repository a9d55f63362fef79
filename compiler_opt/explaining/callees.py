"""Breaks external calls down by the function that they go to, and then by who makes them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.functions import Match, demangled
from compiler_opt.explaining.ranking import Scale, Tally
from compiler_opt.results.fields import EXTERNAL_CALLS

_Calls = dict[Match, Tally]  # By the calling function.


def rank_callees(
    sides: Sequence[Counts], matches: Sequence[Match], scale: Scale, top: int | None
) -> list[dict[str, Any]]:
    """Those that changed most come first, and then those that are called most."""
    counter = next((name for name, own in scale.counters.items() if EXTERNAL_CALLS in own), None)
    if counter is None:
        return []
    callees = defaultdict[str, _Calls](lambda: defaultdict(lambda: [Counter(), Counter()]))
    for match in matches:
        for number, (side, functions) in enumerate(zip(sides, match.functions, strict=True)):
            for function in functions:
                for symbol, times in side.calls[function].items():
                    callees[symbol][match][number][EXTERNAL_CALLS] += times

    def ranked(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return sorted(rows, key=lambda row: (-abs(row["difference"]), -row["exp"]))[:top]

    def describe(symbol: str, calls: _Calls) -> dict[str, Any]:
        callers = [each.describe() | scale.figures(counter, calls[each]) for each in calls]
        named = {"function": demangled(symbol), "symbol": symbol, "callers": ranked(callers)}
        return named | scale.figures(counter, *calls.values())

    return ranked([describe(symbol, callees[symbol]) for symbol in sorted(callees)])
