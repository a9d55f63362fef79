"""Ranks the functions of two call graphs, and follows the callers of those that changed most."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from compiler_opt.explaining.graphs import CALLS, Callee, Graphs
from compiler_opt.explaining.ranking import Scale, Tally

_FOLLOWED = 3  # Functions, and direct callers of each.
_DEEPEST = 5
_SMALLEST = 0.05  # Of the largest change.


def scale_of(graphs: Graphs, counters: Sequence[str]) -> Scale:
    return Scale({name: {name: 1} for name in counters}, graphs.iterations)


def rank_graphs(graphs: Graphs, counter: str, top: int | None) -> dict[str, Any]:
    """Ranks by own cost. That of a library's function has all the library code that it ran."""
    scale = scale_of(graphs, [counter])

    def describe(function: Callee) -> dict[str, Any]:
        # Several functions without a symbol may have called each other.
        is_one = function.symbol or all(len(nodes) < 2 for nodes in function.nodes)
        inclusive = scale.figures(counter, function.inclusive) if is_one else None
        return function.describe() | {"inclusive": inclusive}

    tallies = {function: function.own for function in graphs.functions}
    hidden = [Counter(side.counts(side.stored.hidden)) for side in graphs.sides]
    return scale.rank(counter, tallies, top, describe, rest=[hidden]) | {"simulated": True}


def callers_of_changes(
    graphs: Graphs, counter: str, top: int | None, only_libraries: bool
) -> list[dict[str, Any]]:
    scale = scale_of(graphs, [counter])
    sizes = {each: abs(scale.differences(each.own)[counter]) for each in graphs.functions}
    least = _SMALLEST * max(sizes.values())
    changed = sorted((each for each in sizes if sizes[each] > least), key=lambda each: -sizes[each])
    return [
        each.describe() | {"counter": counter, "callers": list(_callers([each], scale, counter))}
        for each in changed[:top][:_FOLLOWED]
        if each.callers and each.symbol and (each.library or not only_libraries)
    ]


def _callers(path: list[Callee], scale: Scale, counter: str) -> Iterator[dict[str, Any]]:
    """Yields callers of the path's last function, each followed by its own."""
    calls: Mapping[Callee, Tally] = {
        caller: tally for caller, tally in path[-1].callers.items() if caller not in path
    }
    for caller in scale.most_changed(calls)[: _FOLLOWED if len(path) == 1 else 1]:
        if caller.library and not caller.callers:
            continue  # It started the program, the thread or the region.
        counts = [own[CALLS] / n for own, n in zip(calls[caller], scale.iterations, strict=True)]
        yield {
            **caller.describe(),
            "depth": len(path),
            **scale.figures(counter, calls[caller]),
            "base_calls": counts[0],
            "exp_calls": counts[1],
        }
        # All functions without a symbol are one here, so their callers say nothing of this one.
        if len(path) < _DEEPEST and caller.symbol not in ("main", ""):
            yield from _callers([*path, caller], scale, counter)
