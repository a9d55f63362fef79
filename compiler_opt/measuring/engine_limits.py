"""Why an engine that works on this machine cannot be used on some code, by the engine's name."""

from collections.abc import Callable, Sequence

from compiler_opt.engines.base import Engine
from compiler_opt.engines.choose import engines
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.suites.base import Suite
from compiler_opt.toolchain import emulation
from compiler_opt.toolchain.installed import Toolchain

_EMULATED = "is for AArch64 and runs under qemu, where only exact counts are true"


def unusable_engines(why_not: Callable[[Engine], str | None]) -> dict[str, str]:
    return {engine.name: why for engine in engines() if (why := why_not(engine))}


def unusable_for_suite(suite: Suite | None) -> dict[str, str]:
    kind = suite.kind if suite else ""
    own = [name for each in engines() if each.suite == kind for name in each.own_counters]

    def why_not(engine: Engine) -> str | None:
        if engine.suite:
            return (
                None if engine.suite == kind else f'it needs a suite with kind = "{engine.suite}"'
            )
        return f"the {kind} suite has only {', '.join(own)}" if own else None

    return {**unusable_engines(why_not), **(suite.barred_engines if suite else {})}


def unusable_for_compiler(
    variant: str, toolchain: Toolchain | None, flags: Sequence[str]
) -> dict[str, str]:
    """`clang` is None for one that has yet to be built."""
    emulated = emulation.is_needed_for(flags)

    def why_not(engine: Engine) -> str | None:
        if emulated and not engine.true_under_qemu:
            return f"the variant '{variant}' {_EMULATED}"
        why = toolchain and engine.why_not_with(toolchain)
        return f"{why}, and '{variant}' has {toolchain.cc}" if toolchain and why else None

    return unusable_engines(why_not)


def why_not_on(engine: Engine, program: Program) -> str | None:
    if program.emulator and not engine.true_under_qemu:
        return f"{program.name} {_EMULATED}"
    why = engine.why_not_on(program)
    return why or (harness_of(program).why_not_countable(program) if engine.needs_region else None)


def unusable_for_program(program: Program) -> dict[str, str]:
    """For an executable that comes without its other build."""

    def why_not(engine: Engine) -> str | None:
        if engine.instrumented in (None, program.instrumented):
            return why_not_on(engine, program)
        if engine.instrumented:
            return f"{program.name} is not instrumented. Build it with `optbench run`"
        return (
            f"{program.name} is instrumented, and the counters would count too. Use the plain build"
        )

    return unusable_engines(why_not) | unusable_for_suite(None)
