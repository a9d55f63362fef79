"""Callgrind's simulated counts. Slow, but it needs neither a PMU nor a build of ours."""

import dataclasses
import functools
import re
from collections.abc import Sequence

from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.errors import UsageError
from compiler_opt.support import process

COUNTERS = ("instructions", "loads", "stores", "branches")
OWN_COUNTERS = (
    "total_instructions",
    "cache_misses",
    "data_cache_misses",
    "instruction_cache_misses",
    "branch_misses",
)


class Valgrind(Engine):
    name = "valgrind"
    instrumented = False
    own_counters = OWN_COUNTERS
    shared_counters = COUNTERS

    def why_not(self, counter: str) -> str | None:
        if counter not in (*COUNTERS, *OWN_COUNTERS):
            return f"it counts only {', '.join((*COUNTERS, *OWN_COUNTERS))}"
        try:
            find_callgrind()
        except UsageError as error:
            return str(error)
        return None

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        # The first definition took in the loader's work.
        counters = [
            dataclasses.replace(each, traits={**each.traits, "definition": 2})
            if each.source in COUNTERS
            else each
            for each in counters
        ]
        return [
            Pass(self.name, counters, default_repetitions=2, deterministic=True, simulated=True)
        ]


def find_callgrind() -> str:
    """The executable that `valgrind --tool=callgrind` starts."""
    return _tool_of(process.require_program("valgrind", "valgrind"))


@functools.cache
def _tool_of(valgrind: str) -> str:
    said = process.capture([valgrind, "-d", "--tool=callgrind", "--version"])
    tool = re.search(r"launching (/.*/callgrind-[\w-]+)$", said.text, re.MULTILINE)
    if not tool or not said.ok:
        raise UsageError(
            f"{valgrind} cannot start Callgrind. Install it: sudo apt-get install valgrind"
        )
    return tool[1]
