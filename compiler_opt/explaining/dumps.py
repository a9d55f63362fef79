"""Reads the dumps that LLVM prints after its passes, and finds where two compiles part."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

FRONT_END = "the front end"
_LINKING = "LTO's linking of modules"

_BANNER = re.compile(r"^[;# ]*\*\*\* IR (.*) \*\*\*:?$", re.MULTILINE)
_AFTER = re.compile(r"Dump After (.+?)(?: on .*?)?( omitted because no change| filtered out)?")
_MACHINE_CODE = "# Machine code for function"
# Debug information, and numbers that depend on the rest of the module.
_INCIDENTAL = re.compile(
    r"^ *(?:#dbg_|.*@llvm\.dbg\.|; Function Attrs).*\n|^.*\tDBG_.*\n|^ *DBG_.*\n"
    r"|,? !dbg !\d+|,? debug-(?:location !|instr-number )\d+|; \S+:\d+.*$|(?<=[!#])\d+|<0x\w+>"
    r"|\.llvm\.\d+",
    re.MULTILINE,
)


class PassDump(NamedTuple):
    name: str  # The name of the pass.
    state: bytes | None  # A digest of what it left; None if it changed nothing.
    whole: bool = False  # The state is the function's, and not that of one loop.


class Parting(NamedTuple):
    name: str
    only_in: int | None = None  # The side that alone has this pass here, or alone is changed by it.
    instead: str | None = None  # What the second side runs in its place.


def dumps_in(printed: str, symbol: str) -> list[PassDump]:
    """Reads a function's steps from what -print-changed and -print-after print."""
    steps = []
    for banner, text in _dumps(printed):
        if banner == "Dump At Start":
            steps.append(dump_of(FRONT_END, text, symbol))
        elif (after := _AFTER.fullmatch(banner)) and after[2] != " filtered out":
            steps.append(PassDump(after[1], None) if after[2] else dump_of(after[1], text, symbol))
    return _marked_unchanged(steps)


def joined(compile: Sequence[PassDump], link: Sequence[PassDump]) -> list[PassDump]:
    """A function's steps through a compile and then the link's optimiser."""
    later = [step._replace(name=_LINKING) if step.name == FRONT_END else step for step in link]
    return [*compile, *later]


def parting(base: Sequence[PassDump], exp: Sequence[PassDump]) -> Parting | None:
    """The pass after which the function differs for good. None if it ends up the same."""
    in_exp = {step.state: at for at, step in enumerate(exp) if step.whole}
    common = [(at, in_exp[s.state]) for at, s in enumerate(base) if s.whole and s.state in in_exp]
    starts = [at + 1 for at in common[-1]] if common else [0, 0]
    while True:
        (ran_a, a), (ran_b, b) = _next_change(base[starts[0] :]), _next_change(exp[starts[1] :])
        if a is None or b is None or a.state != b.state:
            break
        starts = [starts[0] + len(ran_a) + 1, starts[1] + len(ran_b) + 1]  # A loop, changed alike.
    if a is None or b is None:
        return Parting(a.name, 0) if a else Parting(b.name, 1) if b else None
    if a.name == b.name and len(ran_a) == len(ran_b):
        return Parting(a.name)
    # A pass that one side ran in vain, or never runs, is where the other side went its own way.
    a_alone = all(step.name != a.name for step in exp)
    b_alone = all(step.name != b.name for step in base)
    if a_alone and b_alone:
        return Parting(a.name, instead=b.name)
    if a.name == b.name:
        return Parting(a.name)
    base_is_first = len(ran_a) <= len(ran_b) if a_alone == b_alone else a_alone
    if (a.name in ran_b) != (b.name in ran_a):
        base_is_first = a.name in ran_b
    return Parting(a.name, 0) if base_is_first else Parting(b.name, 1)


def _next_change(steps: Sequence[PassDump]) -> tuple[list[str], PassDump | None]:
    """Gives the names of the passes that change nothing, and then the first step that does."""
    at = next((at for at, step in enumerate(steps) if step.state), len(steps))
    return [step.name for step in steps[:at]], steps[at] if at < len(steps) else None


def _dumps(printed: str) -> list[tuple[str, str]]:
    parts = _BANNER.split(printed)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def dump_of(name: str, text: str, symbol: str) -> PassDump:
    spelled = re.escape("".join(map(_in_ir, symbol.encode(errors="surrogateescape"))))
    start = re.search(rf'^define [^@\n]*@"?(\\01)?{spelled}"?\(', text, re.MULTILINE)
    if start:
        text = text[start.start() : text.find("\n}\n", start.start())]
    state = hashlib.sha1(_INCIDENTAL.sub("", text).strip().encode()).digest()
    return PassDump(name, state, bool(start) or _MACHINE_CODE in text)


def _in_ir(byte: int) -> str:
    """Spells one byte of a name as LLVM's IR does."""
    if chr(byte) == "\\":
        return "\\\\"
    return chr(byte) if " " <= chr(byte) <= "~" and chr(byte) != '"' else f"\\{byte:02X}"


def _marked_unchanged(steps: list[PassDump]) -> list[PassDump]:
    """A pass over a module prints the function even if only another one changed."""
    marked, current = [], None
    for step in steps:
        marked.append(PassDump(step.name, None) if step.state == current else step)
        current = step.state if step.whole else current
    return marked
