"""What report.html says in words: how the run was made."""

import json
import shlex
from collections.abc import Iterator, Sequence

from compiler_opt.results.model import Row
from compiler_opt.results.table import Table

_FIRST = ("compiler", "flags", "advisor", "suite", "settings", "cpu", "busy_sibling")
_TOLD_ELSEWHERE = ("variant", "counters", "executables", "format_version", "outputs")


def provenance(sides: Sequence[Table]) -> dict[str, list[str]]:
    """Each fact of the results' contexts, with every side's value, or the one that all share."""
    facts = []
    for side in sides:
        ours = dict.fromkeys(_FIRST) | _ours(side) | {"hosts": side.hosts}
        ours["optbench"] = ours.pop("version", None)
        facts.append(dict(_flattened(ours | side.context | ours)))  # Ours come first, and win.
    return _side_by_side(facts)


def executables(sides: Sequence[Table]) -> dict[str, list[str]]:
    listed = (_ours(side).get("executables") or {} for side in sides)
    return _side_by_side([{name: _lines(own[name] or {}) for name in own} for own in listed])


def _side_by_side(facts: list[dict[str, str]]) -> dict[str, list[str]]:
    table = {key: [own.get(key, "") for own in facts] for each in facts for key in each}
    return {key: row[:1] if len(set(row)) == 1 else row for key, row in table.items() if any(row)}


def _ours(side: Table) -> Row:
    return side.context.get("optbench") or {}


def _lines(fields: Row) -> str:
    return "\n".join(f"{key}: {value}" for key, value in _flattened(fields))


def _flattened(fields: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if value is None or prefix + key in _TOLD_ELSEWHERE:
            continue
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield prefix + key, shlex.join(value)
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
