"""LLVM's optimisation remarks on a function, and those that only one side has."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from compiler_opt.analysis.cases import SIDES
from compiler_opt.explaining.functions import demangled
from compiler_opt.explaining.llvm_remarks import parse_remarks
from compiler_opt.support.files import read_leniently

_KINDS = ("passed", "failure", "missed", "analysis")  # In the order of their interest.
# These passes' remarks are sizes and listings, which differ whenever anything does.
_BOOKKEEPING = ("size-info", "asm-printer", "stack-frame-layout", "annotation-remarks")
# Costs move with every other decision, even where this one stays.
_COSTS = re.compile(r"(?: with)? \(cost=[^)]*\)| \S+ total [a-z ]+? cost")


class Note(NamedTuple):
    kind: str
    file: str
    line: int
    column: int
    pass_name: str
    message: str


def read_remarks(record: Path, symbol: str) -> set[Note]:
    """Gives the remarks on one function, without the figures that differ between any two builds."""
    notes = set[Note]()
    for remark in parse_remarks(read_leniently(record) if record.exists() else "", symbol):
        if remark.function != symbol or remark.pass_name in _BOOKKEEPING:
            continue
        kind = next((each for each in _KINDS if remark.kind.lower() == each), "analysis")
        message = "".join(demangled(value) for _, value in remark.arguments)
        message = " ".join(_COSTS.sub("", message).split())
        file = Path(remark.file).name  # A generated source lies in its build.
        notes.add(Note(kind, file, remark.line, remark.column, remark.pass_name, message))
    return notes


def differing(base: set[Note], exp: set[Note]) -> list[dict[str, Any]]:
    alone = [
        (note, side)
        for side, own, other in zip(SIDES, (base, exp), (exp, base), strict=True)
        for note in own
        if note not in other
    ]
    alone.sort(key=lambda each: (_KINDS.index(each[0].kind), each[0][1:5], each[1], each[0]))
    return [
        {
            "only_in": side,
            "kind": note.kind,
            "pass": note.pass_name,
            "file": note.file,
            "line": note.line,
            "column": note.column,
            "message": note.message,
        }
        for note, side in alone
    ]
