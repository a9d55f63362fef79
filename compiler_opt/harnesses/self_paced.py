"""Benchmark libraries that choose their own iterations, so that no count of them means anything."""

from collections.abc import Iterable

from compiler_opt.harnesses.base import Harness
from compiler_opt.harnesses.program import Program

OWN_CLOCK = (
    "{} picks its iterations by the clock, so these figures say nothing about the code. "
    "Mark the work with optbench.h instead"
)
CATCH_BENCHMARK = "Catch2's BENCHMARK"
_SIGNS = {  # A part of a symbol or of a type's name.
    CATCH_BENCHMARK: b"16ChronometerModel",
    "nanobench": b"N6ankerl9nanobench",
    "Celero": b"N6celero",
    "nonius": b"N6nonius",
    "ubench.h": b"ubench_state",
}


def self_paced_in(program: Program, harness: Harness) -> list[str]:
    """The libraries that may run inside what is counted."""
    if harness.region(program) not in ("process", "test"):
        return []
    # Catch2's own harness sees which of the tests have a benchmark.
    names = [name for name in _SIGNS if (name, harness.name) != (CATCH_BENCHMARK, "catch2")]
    return [name for name in names if program.contains(_SIGNS[name])]


def clock_warnings(warnings: Iterable[str]) -> dict[str, str]:
    """The OWN_CLOCK among a program's warnings, by the case or the executable that it names."""
    own = (each.rpartition(": ") for each in warnings if each.endswith(OWN_CLOCK.format("")))
    return {subject: text for subject, _, text in own}
