"""What an engine is: the way a counter gets counted, and which counters share a run."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from compiler_opt import _core
from compiler_opt.harnesses.program import Program
from compiler_opt.toolchain.installed import Toolchain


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
    # Gives counters of the executable itself, by source. No case runs, and each gets these values.
    of_executable: Callable[[Program], Mapping[str, float]] | None = None
    simulated: bool = False  # Whether it runs under Callgrind.
    # Its harness warms up and chooses the iterations, within each process.
    self_paced: bool = False
    runtime: str = "optbench-runtime.so"  # The library that follows the regions.
    of_process: bool = False  # Its values belong to a process, so each case gets its own.
    braked: bool = False  # The program is slowed down, as cpp/runtime/brake.h describes.

    @property
    def role(self) -> Literal["plain", "instrumented"]:
        """Which build it measures."""
        return "instrumented" if self.instrumented else "plain"

    @property
    def traced(self) -> bool:
        """Whether its counts are steady and of the program's own code, which tracing leaves be."""
        return self.deterministic and (self.instrumented or self.simulated)

    @property
    def goes_by_a_clock(self) -> bool:
        """Whether its values can change with the machine's speed."""
        return self.timed or (self.noisy and (self.self_paced or bool(self.events)))

    @property
    def noisy(self) -> bool:
        """Whether its cases' samples depend on their layout and on what else the machine does."""
        return bool(self.counters) and not self.deterministic and not self.of_executable


class Engine(abc.ABC):
    name: str
    own_counters: Sequence[str] = ()  # No other engine has them, so `engine` has no say.
    shared_counters: Sequence[str] = ()  # `auto` takes the first engine that can count one.
    counts_events = False  # Whether it takes the names of the CPU's and the kernel's events.
    instrumented: bool | None = None  # Which build it measures, if only one will do.
    needs_region = True  # Whether the harness has to mark what counts.
    true_under_qemu = False
    suite: str | None = None  # A kind of suite that has this engine alone, as no other has it.

    @abc.abstractmethod
    def why_not(self, counter: str) -> str | None:
        """Why this engine cannot count that here, with the fix if there is one."""

    def why_not_with(self, compiler: Toolchain) -> str | None:
        """Why it cannot count that compiler's code."""
        return None

    def why_not_on(self, program: Program) -> str | None:
        """Why it cannot count that program."""
        return None

    @abc.abstractmethod
    def passes(self, counters: Sequence[Counter]) -> list[Pass]: ...
