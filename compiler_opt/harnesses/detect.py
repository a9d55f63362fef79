"""Every harness, in the order in which they get to claim a program."""

from compiler_opt.harnesses.base import Harness
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.google_benchmark import GoogleBenchmark
from compiler_opt.harnesses.gtest import GoogleTest
from compiler_opt.harnesses.marks import Marks
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.unit_tests import Catch2, Doctest
from compiler_opt.support.plugins import plugged_in

_MARKS = Marks()
HARNESSES: tuple[Harness, ...] = (
    _MARKS,
    GoogleTest(),
    GoogleBenchmark(),
    Catch2(),
    Doctest(),
    Command(),
)


def harness_of(program: Program) -> Harness:
    known: tuple[Harness, ...] = (*plugged_in("harnesses"), *HARNESSES)
    if program.harness == Command.name and _MARKS.recognises(program):
        return _MARKS
    if program.harness:
        return next(harness for harness in known if harness.name == program.harness)
    return next(harness for harness in known if harness.recognises(program))


def has_cases(program: Program) -> bool:
    return harness_of(program).has_cases
