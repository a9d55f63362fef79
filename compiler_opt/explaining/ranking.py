"""Ranks functions by their share of the change in a counter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from compiler_opt.explaining.counts import Weights, weighted
from compiler_opt.explaining.functions import Match

Item = TypeVar("Item")


def difference(base: float, exp: float, iterations: Sequence[int]) -> float:
    """The change per iteration, times both sides' iterations: whole counts keep sums exact."""
    return exp * iterations[0] - base * iterations[1]


def rank(
    matches: Sequence[Match], weights: Weights, iterations: Sequence[int], top: int | None
) -> dict[str, Any]:
    """The functions past `top`, and those that did not change, are summed as `others`."""
    counts = {m: (weighted(m.counts[0], weights), weighted(m.counts[1], weights)) for m in matches}
    totals = _sums(counts.values())
    whole = difference(*totals, iterations)

    def figures(base: float, exp: float) -> dict[str, Any]:
        part = difference(base, exp, iterations)
        return {
            "base": base / iterations[0],
            "exp": exp / iterations[1],
            "difference": part / (iterations[0] * iterations[1]),
            "change": part / (base * iterations[1]) if base else None if exp else 0.0,
            "share": part / whole + 0.0 if whole else None,  # Adding 0 turns -0 into 0.
            "base_count": base,
            "exp_count": exp,
        }

    parts = {match: difference(*pair, iterations) for match, pair in counts.items()}
    # Of two equal changes, the one in the total's direction explains it.
    changed = sorted(
        filter(parts.__getitem__, matches), key=lambda m: (-abs(parts[m]), -parts[m] * whole)
    )
    shown = changed[:top]
    functions = [match.describe() | figures(*counts.pop(match)) for match in shown]
    others = {"functions": len(counts), "changed": len(changed) - len(shown)}
    return figures(*totals) | {
        "functions": functions,
        "others": others | figures(*_sums(counts.values())),
    }


def most_changed(differences: Mapping[Item, Sequence[float]]) -> list[Item]:
    """Those that changed, by their part of all movement in each counter, added over counters."""
    movement = [sum(map(abs, column)) for column in zip(*differences.values(), strict=True)]
    scores = {
        item: sum(abs(part) / whole for part, whole in zip(parts, movement, strict=True) if part)
        for item, parts in differences.items()
        if any(parts)
    }
    return sorted(scores, key=lambda item: -scores[item])


def _sums(pairs: Iterable[tuple[float, float]]) -> tuple[float, float]:
    listed = list(pairs)
    return sum(pair[0] for pair in listed), sum(pair[1] for pair in listed)
