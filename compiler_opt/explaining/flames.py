"""Unfolds two call graphs into the one tree of a differential flame graph.

Callgrind knows what each caller's calls cost, and no whole stacks. So below a function that has
several callers, each gets the same mix of callees, in proportion to its calls' cost. Functions that
call each other in a circle appear once, below the one that was entered first.
"""

import dataclasses
import functools
import heapq
import itertools
from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from compiler_opt.explaining.graphs import Callee, Graphs
from compiler_opt.explaining.ranking import Tally

MOST_FRAMES = 200
_DEEPEST = 30
_NARROWEST = 0.002  # Of the whole.

Both = np.ndarray  # Each side's cost, per iteration.


@dataclasses.dataclass(eq=False)
class Frame:
    function: Callee | None  # None for the whole case.
    own: Both
    cost: Both  # With all below it.
    children: list["Frame"] = dataclasses.field(default_factory=list)


def flame(graphs: Graphs, counter: str) -> Frame:
    """Gives the widest frames."""
    circles = _Circles(graphs, counter)
    totals = [side.counts(side.stored.totals())[counter] for side in graphs.sides]
    root = Frame(None, np.zeros(2), np.array(totals) / graphs.iterations)
    waiting: list[tuple[float, int, int, Frame, Frame, Both]] = []
    numbers = itertools.count()

    def offer(parent: Frame, depth: int, part: Frame, share: Both) -> None:
        """`part` is of a circle's tree, and `share` of that ran below `parent`."""
        width = float((part.cost * share).sum())
        if depth <= _DEEPEST and width > _NARROWEST * root.cost.sum():
            heapq.heappush(waiting, (-width, next(numbers), depth, parent, part, share))

    for function, cost in circles.roots():
        offer(root, 1, *circles.entered(function, cost))
    for _ in range(MOST_FRAMES):
        if not waiting:
            break
        *_, depth, parent, part, share = heapq.heappop(waiting)
        parent.children.append(frame := Frame(part.function, part.own * share, part.cost * share))
        for child in part.children:
            offer(frame, depth + 1, child, share)
        assert part.function
        for callee, cost in circles.leaving[part.function].items():
            offer(frame, depth + 1, *circles.entered(callee, cost * share))
    return root


class _Circles:
    """The graph's strongly connected components. Most are a single function."""

    def __init__(self, graphs: Graphs, counter: str) -> None:
        def both(tally: Tally) -> Both:
            return np.array(
                [own[counter] / n for own, n in zip(tally, graphs.iterations, strict=True)]
            )

        functions = graphs.functions
        numbers = {function: number for number, function in enumerate(functions)}
        self._calls = {
            caller: {callee: both(tally) for callee, tally in caller.callees.items()}
            for caller in functions
        }
        ends = [(numbers[a], numbers[b]) for a in functions for b in (a, *a.callees)]
        edges = coo_array(
            (np.ones(len(ends)), np.reshape(ends, (-1, 2)).T.astype(np.int32)),
            (len(functions),) * 2,
        )
        self._circle = dict(
            zip(
                functions, connected_components(edges, connection="strong")[1].tolist(), strict=True
            )
        )
        self.leaving = {
            caller: {
                b: cost for b, cost in calls.items() if self._circle[b] != self._circle[caller]
            }
            for caller, calls in self._calls.items()
        }
        self._own = {each: both(each.own) for each in functions}
        self._cost = {each: sum(self.leaving[each].values(), self._own[each]) for each in functions}
        self._outermost = {
            each: both(each.inclusive) - sum(map(both, each.callers.values())) for each in functions
        }
        self._tree = functools.cache(self._make_tree)

    def roots(self) -> list[tuple[Callee, Both]]:
        """The cost that no call accounts for, by the function in which it started."""
        uncalled = defaultdict[int, Both](lambda: np.zeros(2))
        first: dict[int, Callee] = {}
        for function in sorted(self._cost, key=lambda each: -self._outermost[each].sum()):
            first.setdefault(self._circle[function], function)
            uncalled[self._circle[function]] += self._cost[function]
            for callee, cost in self.leaving[function].items():
                uncalled[self._circle[callee]] -= cost
        return [(function, uncalled[circle].clip(0)) for circle, function in first.items()]

    def entered(self, function: Callee, cost: Both) -> tuple[Frame, Both]:
        """The tree of the function's circle, and the share of it that calls of this cost are."""
        tree = self._tree(function)
        return tree, np.divide(cost, tree.cost, out=np.zeros(2), where=tree.cost > 0)

    def _make_tree(self, first: Callee) -> Frame:
        frames = {first: Frame(first, self._own[first], self._cost[first])}
        order = [first]
        for caller in order:  # It grows.
            for callee in self._calls[caller]:
                if callee not in frames and callee not in self.leaving[caller]:
                    frames[callee] = Frame(callee, self._own[callee], self._cost[callee])
                    frames[caller].children.append(frames[callee])
                    order.append(callee)
        for frame in reversed(frames.values()):
            frame.cost = sum((child.cost for child in frame.children), frame.cost)
        return frames[first]
