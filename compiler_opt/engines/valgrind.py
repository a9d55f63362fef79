"""Callgrind's simulated counts. Slow, but it needs neither a PMU nor a build of ours."""

import functools
import re
import shutil
from collections.abc import Sequence

from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.program import Program
from compiler_opt.support import process

COUNTERS = ("instructions", "loads", "stores", "branches")
OWN_COUNTERS = ("total_instructions",)


class Valgrind(Engine):
    name = "valgrind"
    instrumented = False
    own_counters = OWN_COUNTERS
    shared_counters = COUNTERS

    def why_not(self, counter: str) -> str | None:
        if counter not in (*COUNTERS, *OWN_COUNTERS):
            return f"it counts only {', '.join(COUNTERS)}"
        try:
            find_valgrind()
        except UsageError as error:
            return str(error)
        return None

    def why_not_on(self, program: Program) -> str | None:
        for module, facts in zip(program.modules, program.facts, strict=True):
            if (
                facts.indexed_debug_strings
                and shutil.which("valgrind")
                and not reads_clangs_dwarf_5()
            ):
                return (
                    f"Valgrind before 3.20 cannot read the debug information of {module.name}. "
                    "Compile it with -gdwarf-4, or run strip --strip-debug on it"
                )
        return None

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        return [
            Pass(self.name, counters, default_repetitions=2, deterministic=True, simulated=True)
        ]


def find_valgrind() -> str:
    return process.require_program("valgrind", "valgrind")


@functools.cache
def reads_clangs_dwarf_5() -> bool:
    said = process.capture([find_valgrind(), "--version"]).text
    return [int(number) for number in re.findall(r"\d+", said)[:2]] >= [3, 20]
