"""What a plain build asks of the heap, and how much memory its process holds."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.harnesses.program import Program

_STANDARD_LIBRARIES = ("libc.so", "libc-", "ld-", "libstdc++.so", "libc++.so", "libc++abi.so")
_NEW = ("_Znwm", "_Znam")
# A C++ library that is linked in brings this along with its operator new, which calls malloc.
_OF_STANDARD_NEW = "_ZSt15get_new_handlerv"


class Heap(Engine):
    name = "heap"
    instrumented = False
    own_counters = ("allocations", "allocated_bytes")

    def why_not(self, counter: str) -> str | None:
        return None if counter in self.own_counters else "it has no such counter"

    def why_not_on(self, program: Program) -> str | None:
        if program.facts[0].elf and not program.takes_runtime:
            return f"{program.name} is linked with -static; link it without"
        for module, facts in zip(program.modules, program.facts, strict=True):
            if facts.elf and (function := _own_allocator(module)):
                return (
                    f"{module.name} has its own {function}, whose calls cannot be seen. Link "
                    "without that allocator, or measure peak_memory"
                )
        return None

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        counters = [
            _in_bytes(each) if each.source == "allocated_bytes" else each for each in counters
        ]
        return [
            Pass(
                self.name,
                counters,
                default_repetitions=2,
                deterministic=True,
                runtime="optbench-allocations.so",
            )
        ]


class Memory(Engine):
    name = "memory"
    instrumented = False
    own_counters = ("peak_memory",)

    def why_not(self, counter: str) -> str | None:
        return None if counter in self.own_counters else "it has no such counter"

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        return [Pass(self.name, list(map(_in_bytes, counters)), of_process=True)]


def _in_bytes(counter: Counter) -> Counter:
    return dataclasses.replace(counter, traits={**counter.traits, "unit": "bytes"})


def _own_allocator(module: Path) -> str | None:
    if module.name.startswith(_STANDARD_LIBRARIES):
        return None
    names = {name for name, *_ in _core.ElfFile(module).functions()}
    if "malloc" in names:
        return "malloc"
    return "operator new" if names.intersection(_NEW) and _OF_STANDARD_NEW not in names else None
