"""Every harness, in the order in which they get to claim a program."""

from compiler_opt.harnesses.base import Harness
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.google_benchmark import GoogleBenchmark
from compiler_opt.harnesses.gtest import GoogleTest
from compiler_opt.model.program import Program
from compiler_opt.suites.wasm.harness import Kernel

HARNESSES: tuple[Harness, ...] = (GoogleTest(), GoogleBenchmark(), Kernel(), Command())


def harness_of(program: Program) -> Harness:
    if program.harness:
        return next(harness for harness in HARNESSES if harness.name == program.harness)
    return next(harness for harness in HARNESSES if harness.recognises(program))


def has_cases(program: Program) -> bool:
    """Whether it is a benchmark or a test, rather than a tool that may do anything when run."""
    return not isinstance(harness_of(program), Command)
