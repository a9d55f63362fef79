"""Why an engine that works on this machine cannot be used on some code. Keyed by engine."""

import itertools
import platform
import shutil
from collections.abc import Sequence

from compiler_opt.engines.valgrind import reads_clangs_dwarf_5
from compiler_opt.model.program import Program
from compiler_opt.toolchain.clang import Clang

_NATIVE_ONLY = ("perf", "time", "valgrind")
_OLDEST_CLANG = 14
_NAMES_SHOWN = 5


def barred_by_compiler(variant: str, clang: Clang | None, flags: Sequence[str]) -> dict[str, str]:
    """`clang` is None for one that has yet to be built."""
    barred = {}
    if clang and (clang.is_gcc or clang.major < _OLDEST_CLANG):
        barred["exact"] = f"it needs clang {_OLDEST_CLANG} or later, and '{variant}' has {clang.cc}"
    named = [value for flag, value in itertools.pairwise(flags) if flag == "-target"]
    named += [flag.partition("=")[2] for flag in flags if flag.startswith("--target=")]
    if named and named[-1].startswith("aarch64") and platform.machine() != "aarch64":
        barred |= _emulated(f"the variant '{variant}'")
    return barred


def barred_for(program: Program) -> dict[str, str]:
    barred = _emulated(program.name) if program.emulator else {}
    if program.instrumented and (names := program.dropped_functions):
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        barred["exact"] = (
            f"{program.name} takes {', '.join(names[:_NAMES_SHOWN])}{more} from code without "
            "counters, in place of the instrumented copy. Link that code last, build it with the "
            "project, or use the valgrind engine"
        )
    unreadable = (
        module
        for module, facts in zip(program.modules, program.facts, strict=True)
        if facts.indexed_debug_strings
    )
    if (
        (module := next(unreadable, None))
        and shutil.which("valgrind")
        and not reads_clangs_dwarf_5()
    ):
        barred["valgrind"] = (
            f"Valgrind before 3.20 cannot read the debug information of {module.name}. Compile "
            "it with -gdwarf-4, or run strip --strip-debug on it"
        )
    return barred


def _emulated(what: str) -> dict[str, str]:
    why = f"{what} is for AArch64 and runs under qemu, where only exact counts are true"
    return dict.fromkeys(_NATIVE_ONLY, why)
