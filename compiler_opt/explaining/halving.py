"""Halves the code that differs until it finds the pieces that carry a change in time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")

# A half is followed if it carries _SOME of the whole change. If it carries _MOST of its parent's,
# the other half is not tried.
_SOME, _MOST = 0.25, 0.75


class Effect(NamedTuple):
    """The change in time against the baseline, as a fraction, and its interval."""

    change: float
    ci_low: float
    ci_high: float

    @property
    def is_certain(self) -> bool:
        return self.ci_low > 0 or self.ci_high < 0

    def carries(self, whole: float) -> bool:
        return self.is_certain and self.change / whole >= _SOME


def carriers(
    items: Sequence[Item],
    effect: Effect,
    whole: float,
    measure: Callable[[Sequence[Item]], Effect],
) -> list[tuple[Sequence[Item], Effect]]:
    """Finds the items that carry a change.

    `effect` is that of all the items. They stay together where neither half does much alone.
    """
    found = []
    middle = len(items) // 2
    for half in (items[:middle], items[middle:]) if middle else ():
        own = measure(half)
        if own.carries(whole):
            found += carriers(half, own, whole, measure)
            if own.change / effect.change > _MOST:
                break
    return found or [(items, effect)]
