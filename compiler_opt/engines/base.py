"""What an engine is: the way a counter gets counted."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from compiler_opt import _core
from compiler_opt.model.program import Program


@dataclasses.dataclass(frozen=True)
class Counter:
    name: str  # As the user typed it.
    source: str  # What the engine counts for it.
    substitute: bool = False  # `source` stands in for an event that this machine lacks.
    # Goes into the result's description of it: `unit`, `higher_is_better`, `noisy`.
    traits: Mapping[str, Any] = dataclasses.field(default_factory=dict)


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
    # Whether a second run should give the same values, whatever else the machine is doing.
    deterministic: bool = False
    # For counters of the executable itself, by source. No case runs, and each gets these values.
    of_executable: Callable[[Program], Mapping[str, float]] | None = None


class Engine(abc.ABC):
    name: str
    own_counters: Sequence[str] = ()  # No other engine has them, so `engine` has no say.

    @abc.abstractmethod
    def why_not(self, counter: str) -> str | None:
        """Why this engine cannot count that here, with the fix if there is one."""

    @abc.abstractmethod
    def passes(self, counters: Sequence[Counter]) -> list[Pass]: ...
