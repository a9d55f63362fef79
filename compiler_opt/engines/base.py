"""What an engine is: the way a counter gets counted."""

import abc
from collections.abc import Sequence

from compiler_opt.model.counters import Counter, Pass
from compiler_opt.model.program import Program
from compiler_opt.toolchain.clang import Clang

__all__ = ["Counter", "Engine", "Pass"]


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

    def why_not_with(self, compiler: Clang) -> str | None:
        """Why it cannot count that compiler's code."""
        return None

    def why_not_on(self, program: Program) -> str | None:
        """Why it cannot count that program."""
        return None

    @abc.abstractmethod
    def passes(self, counters: Sequence[Counter]) -> list[Pass]: ...
