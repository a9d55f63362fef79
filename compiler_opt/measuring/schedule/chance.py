"""What could make two counts of a program differ, beyond what its counted code shows.

The session reports the rest: that code's own calls, its threads, and random addresses.
"""

import re
from pathlib import Path

from compiler_opt import _core
from compiler_opt.cache.trace import Trace
from compiler_opt.harnesses.outcome import (
    Chance,
)
from compiler_opt.harnesses.program import Program, contains

NEW_SECOND = 1.02  # time() lags behind the exact clock by up to a tick of the kernel.

# These offer clocks and random numbers, but use none unless they are asked to.
_RUNTIME_LIBRARY = re.compile(
    r"ld-|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind|gtest\w*|gmock\w*)\.so"
)


def chance_in_code(program: Program, traced: bool) -> Chance:
    """The chance in code without counters, which may make any call that it is linked for."""
    if not program.takes_runtime:  # A static executable does not say what it calls.
        return Chance.EACH_SECOND
    found = [Chance.NONE]
    for module, facts in zip(program.modules, program.facts, strict=True):
        if _RUNTIME_LIBRARY.match(module.name):
            continue
        if not traced and contains(module, b"/dev/urandom"):
            found.append(Chance.EACH_RUN)
        has_harness = facts.loop_hooks or facts.test_hooks or facts.unit_test_hooks
        # A harness reads the clock for its report. Only counters can tell that from other calls.
        if not (has_harness and (facts.instrumented or module != program.path)):
            found += _unseen_calls(module, facts.instrumented)
    return max(found)


def chance_in_files(trace: Trace) -> Chance:
    """Runs may differ if one read random bytes, or changed a file that the next will read."""
    trace.update()
    rereads = any(path in trace.inputs and trace.inputs[path].opened for path in trace.changed)
    return Chance.EACH_RUN if trace.reads_random or rereads else Chance.NONE


def _unseen_calls(module: Path, instrumented: bool) -> list[Chance]:
    imports = _core.ElfFile(module).imports_by_chance()
    table = _core.BlockTable(module) if imports and instrumented else None
    return [Chance(each) for name, each in imports.items() if not (table and table.calls(name))]
