"""Ranks functions and blocks by their share of the change in a counter."""

import dataclasses
import operator
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from compiler_opt.explaining.counts import Weights, weighted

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

    def figures(self, counter: str, *tallies: Tally) -> dict[str, Any]:
        base, exp = self._sums(counter, tallies)
        difference = self._difference(base, exp)
        return {
            "base": base / self.iterations[0],
            "exp": exp / self.iterations[1],
            "difference": difference,
            "change": difference * self.iterations[0] / base if base else None if exp else 0.0,
        }

    def rank(
        self,
        counter: str,
        tallies: Mapping[Item, Tally],
        top: int | None,
        describe: Callable[[Item], dict[str, Any]],
        rest: Sequence[Tally] = (),
    ) -> dict[str, Any]:
        """Ranks the functions by one counter.

        The functions past `top`, those that did not change, and `rest` are summed as `others`.
        """
        whole = self._difference(*self._sums(counter, [*tallies.values(), *rest]))

        def figures(*some: Tally) -> dict[str, Any]:
            base, exp = self._sums(counter, some)
            # Adding 0 turns -0 into 0.
            share = self._difference(base, exp) / whole + 0.0 if whole else None
            return self.figures(counter, *some) | {
                "share": share,
                "base_count": base,
                "exp_count": exp,
            }

        left = dict(tallies)
        differences = (self._difference(*self._sums(counter, [own])) for own in left.values())
        parts = {item: part for item, part in zip(left, differences, strict=True) if part}
        # Of two equal changes, the one in the total's direction explains it.
        shown = sorted(parts, key=lambda item: (-abs(parts[item]), -parts[item] * whole))[:top]
        functions = [describe(item) | figures(left.pop(item)) for item in shown]
        others = {"functions": len(left), "changed": len(parts) - len(shown)}
        others |= figures(*left.values(), *rest)
        totals = figures(*tallies.values(), *rest)
        return {"counter": counter, **totals, "functions": functions, "others": others}

    def _sums(self, counter: str, tallies: Collection[Tally]) -> list[float]:
        weights = self.counters[counter]
        return [sum(weighted(tally[side], weights) for tally in tallies) for side in (0, 1)]

    def _difference(self, base: float, exp: float) -> float:
        """Dividing last keeps equal counts equal."""
        of_base, of_exp = self.iterations
        return (exp * of_base - base * of_exp) / (of_base * of_exp)
