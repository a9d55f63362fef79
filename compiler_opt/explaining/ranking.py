"""Ranks functions and blocks by their share of the change in a counter."""

import dataclasses
import operator
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from compiler_opt.explaining.counts import Weights, weighted
from compiler_opt.explaining.functions import Match

Item = TypeVar("Item")
Tally = Sequence[Counter[str]]  # Each side's counts, summed over all iterations.


@dataclasses.dataclass(frozen=True)
class Scale:
    """Puts two sides' counts on one scale, per iteration."""

    counters: Mapping[str, Weights]
    iterations: tuple[int, int]

    def differences(self, *tallies: Tally) -> dict[str, float]:
        return {name: self._difference(*self._sums(name, tallies)) for name in self.counters}

    def most_changed(self, tallies: Mapping[Item, Tally]) -> list[Item]:
        """Lists the items that changed, by their share of all movement summed over the counters."""
        sizes = {item: [*map(abs, self.differences(own).values())] for item, own in tallies.items()}
        movement = [sum(column) or 1 for column in zip(*sizes.values(), strict=True)]
        scores = {item: sum(map(operator.truediv, own, movement)) for item, own in sizes.items()}
        return sorted(filter(scores.__getitem__, scores), key=lambda item: -scores[item])

    def rank(self, counter: str, tallies: Mapping[Match, Tally], top: int | None) -> dict[str, Any]:
        """Ranks the functions by one counter.

        The functions past `top`, and those that did not change, are summed as `others`.
        """
        totals = self._sums(counter, tallies.values())
        whole = self._difference(*totals)

        def figures(base: float, exp: float) -> dict[str, Any]:
            part = self._difference(base, exp)
            return {
                "base": base / self.iterations[0],
                "exp": exp / self.iterations[1],
                "difference": part,
                "change": part * self.iterations[0] / base if base else None if exp else 0.0,
                "share": part / whole + 0.0 if whole else None,  # Adding 0 turns -0 into 0.
                "base_count": base,
                "exp_count": exp,
            }

        counts = {match: self._sums(counter, [own]) for match, own in tallies.items()}
        parts = {match: part for match, own in counts.items() if (part := self._difference(*own))}
        # Of two equal changes, the one in the total's direction explains it.
        shown = sorted(parts, key=lambda match: (-abs(parts[match]), -parts[match] * whole))[:top]
        functions = [match.describe() | figures(*counts.pop(match)) for match in shown]
        others = {"functions": len(counts), "changed": len(parts) - len(shown)}
        others |= figures(*self._sums(counter, [tallies[match] for match in counts]))
        return {"counter": counter, **figures(*totals), "functions": functions, "others": others}

    def _sums(self, counter: str, tallies: Collection[Tally]) -> list[float]:
        weights = self.counters[counter]
        return [sum(weighted(tally[side], weights) for tally in tallies) for side in (0, 1)]

    def _difference(self, base: float, exp: float) -> float:
        """Dividing last keeps equal counts equal."""
        of_base, of_exp = self.iterations
        return (exp * of_base - base * of_exp) / (of_base * of_exp)
