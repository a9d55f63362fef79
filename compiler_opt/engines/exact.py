"""Multiplies block counts by static weights. This needs no PMU, but a build of its own."""

import dataclasses
import functools
import platform
from collections.abc import Sequence

from compiler_opt import _core
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.engines.costs import own_modules
from compiler_opt.harnesses.program import Program
from compiler_opt.results.functions import (
    MARKED_COUNTERS,
    STATIC_COUNTERS,
    marks_spills,
    noted_functions,
)
from compiler_opt.support.console import some_of
from compiler_opt.support.sandbox import sandbox
from compiler_opt.toolchain.installed import Toolchain

COUNTERS = (
    "instructions",
    "loads",
    "stores",
    "branches",
    "spills",
    "reloads",
    "external_calls",
    "cost",
)
# `./dev bench agreement` judges these. Other weights are another definition of `cost`.
COST_WEIGHTS = {"instructions": 1, "loads": 2, "stores": 0.5, "reloads": 0.5, "branches": 4}
# Results that were counted with block tables before version 3 have another definition of these.
_CORRECTED = ("spills", "reloads", "external_calls")

_OLDEST_CLANG = 14
_GCC_TARGET = "it counts GCC's code for x86-64 only"
# Only an executable in which an earlier optbench replaced unexecuted functions by traps has this.
_TRAP_MESSAGE = b"optbench: this build leaves out code"
_NEED_MARKS = (*MARKED_COUNTERS, *STATIC_COUNTERS, "cost")


class Exact(Engine):
    name = "exact"
    own_counters = STATIC_COUNTERS
    shared_counters = COUNTERS
    instrumented = True
    true_under_qemu = True

    def why_not(self, counter: str) -> str | None:
        if platform.machine() not in ("x86_64", "aarch64"):
            return "it works on x86-64 and AArch64 only"
        if not sandbox().watches_tasks:
            return (
                "this sandbox has neither seccomp's listener nor ptrace, so threads and children "
                "could escape the count. Allow ptrace"
            )
        known = counter in (*COUNTERS, *STATIC_COUNTERS)
        return None if known else f"it counts only {', '.join(COUNTERS)}"

    def why_not_with(self, compiler: Toolchain) -> str | None:
        if compiler.is_gcc:
            # A cross compiler's name starts with its target.
            native = compiler.cc.name.startswith(("gcc", "x86_64"))
            return None if native and platform.machine() == "x86_64" else _GCC_TARGET
        usable = compiler.major >= _OLDEST_CLANG
        return None if usable else f"it needs clang {_OLDEST_CLANG} or later"

    def why_not_on(self, program: Program) -> str | None:
        if program.contains(_TRAP_MESSAGE):
            return (
                f"an earlier optbench left code out of {program.name}. Build it again with "
                "`optbench run`"
            )
        names = [_core.demangle(name) for name in _core.dropped_functions(program.modules)]
        if not names:
            return None
        return (
            f"{program.name} takes {some_of(names, 5)} from code without counters, in place of the "
            "instrumented copy. Link that code last, build it with the project, or use the "
            "valgrind engine"
        )

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        def described(counter: Counter) -> Counter:
            traits: dict[str, object] = {"blind_to_prebuilt": True}
            traits |= {"definition": 2} if counter.source in _CORRECTED else {}
            traits |= {"weights": COST_WEIGHTS, "definition": 2} if counter.source == "cost" else {}
            return dataclasses.replace(counter, traits=traits)

        executed = [described(each) for each in counters if each.source not in STATIC_COUNTERS]
        static = [
            dataclasses.replace(each, traits={"blind_to_prebuilt": False})
            for each in counters
            if each.source in STATIC_COUNTERS
        ]
        ours = functools.partial(Pass, self.name, instrumented=True, deterministic=True)
        passes = [
            # The second run shows whether the program itself is deterministic.
            ours(executed, default_repetitions=2),
            ours(static, default_repetitions=1, of_executable=_static_counts),
        ]
        return [each for each in passes if each.counters]


def as_counted(counting: Pass, program: Program) -> Pass:
    """The pass without the counters of spills, if GCC built the program and so marked none."""
    if not counting.instrumented or all(map(marks_spills, program.modules)):
        return counting
    counters = [each for each in counting.counters if each.source not in _NEED_MARKS]
    return dataclasses.replace(counting, counters=counters)


def _static_counts(program: Program) -> dict[str, float]:
    """Sums the static counts of the instrumented functions, whether they run or not."""
    noted = [each for module in own_modules(program) for each in noted_functions(module).values()]
    return {
        name: sum(each.static[name] for each in noted)
        for name in STATIC_COUNTERS
        if noted and all(name in each.static for each in noted)
    }
