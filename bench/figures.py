"""A figure with its target, and timing that a noisy machine disturbs little."""

import dataclasses
import resource
import statistics
from collections.abc import Callable, Sequence


@dataclasses.dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)

    def __str__(self) -> str:
        text = f"{self.name:48}{self.value:9.2f} {self.unit:3}"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        if given := [f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None]:
            text += f" target {' and '.join(given)}: {'MISSED' if self.missed else 'met'}"
        return text.rstrip()


def cpu_seconds(action: Callable[[], object]) -> float:
    """Of this process's threads, and of the processes that the action starts and waits for."""

    def used() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = used()
    action()
    return used() - before


def least_of(rounds: int, timings: Sequence[Callable[[], float]]) -> list[float]:
    """Each one's minimum. They take turns, so that a busy spell hits them alike."""
    table = [[timing() for timing in timings] for _ in range(rounds)]
    return [min(column) for column in zip(*table, strict=True)]


def in_pairs(
    rounds: int, peer: Callable[[], float], ours: Callable[[], float]
) -> tuple[float, float]:
    """The median of the peer's timings, and of ours divided by the peer's next to it.

    A VM can be fast for a moment, which a minimum would credit to one side alone.
    """
    pairs = [(peer(), ours()) for _ in range(rounds)]
    return statistics.median(a for a, _ in pairs), statistics.median(b / a for a, b in pairs)
