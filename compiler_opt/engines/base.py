"""What an engine is: the way a counter gets counted."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence

from compiler_opt import _core


@dataclasses.dataclass(frozen=True)
class Counter:
    name: str  # As the user typed it.
    source: str  # What the engine counts for it.
    substitute: bool = False  # `source` stands in for an event that this machine lacks.


@dataclasses.dataclass(frozen=True)
class Pass:
    """Counters that one run of a program gives together."""

    engine: str
    counters: Sequence[Counter] = ()
    instrumented: bool = False
    timed: bool = False
    events: Mapping[str, _core.Event] = dataclasses.field(default_factory=dict)
    cpus: Sequence[int] = ()
    default_repetitions: int = 10


class Engine(abc.ABC):
    name: str

    @abc.abstractmethod
    def why_not(self, counter: str) -> str | None:
        """Why this engine cannot count that here, with the fix if there is one."""

    @abc.abstractmethod
    def passes(self, counters: Sequence[Counter]) -> list[Pass]: ...
