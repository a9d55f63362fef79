"""Cases that work until a time is up. Slower code does less, so no figure of them means anything.

Some libraries are known to do so. Any other case shows it when it is slowed down.
"""

from collections.abc import Iterable, Sequence

from compiler_opt.harnesses.base import Harness
from compiler_opt.harnesses.outcome import WALL_TIME, Reading
from compiler_opt.harnesses.program import Program
from compiler_opt.results.model import Failure

OWN_CLOCK = (
    "{} picks its iterations by the clock, so these figures say nothing about the code. "
    "Mark the work with optbench.h instead"
)
SEEN_TO_BE_PACED = Failure(status="missing", message=OWN_CLOCK.format("it"))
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


def does_less_when_sharing(alone: Sequence[Reading], sharing: Sequence[Reading]) -> bool:
    """Whether one variant ended on time in every run, although it had far less of its CPU."""

    def wall(reading: Reading) -> float:
        return reading.times.get(WALL_TIME, reading.times["real_time"])

    usual_cpu, usual_wall = min(each.times["cpu_time"] for each in alone), min(map(wall, alone))
    return all(
        each.times["cpu_time"] < 0.7 * usual_cpu
        and 0.9 * usual_wall < wall(each) < 1.2 * usual_wall
        for each in sharing
    )


def clock_warnings(warnings: Iterable[str]) -> dict[str, str]:
    """The OWN_CLOCK among a program's warnings, by the case or the executable that it names."""
    own = (each.rpartition(": ") for each in warnings if each.endswith(OWN_CLOCK.format("")))
    return {subject: text for subject, _, text in own}
