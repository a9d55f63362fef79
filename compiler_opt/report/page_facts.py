"""What report.html says in words: how the run was made."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping

from compiler_opt.results.model import Row
from compiler_opt.results.table import Table

_FIRST = ("compiler", "flags", "advisor", "suite", "settings", "cpu", "busy_sibling")
_TOLD_ELSEWHERE = {"variant", "variants", "counters", "executables", "format_version"}
_TOLD_ELSEWHERE |= {"outputs", "written", "in_reps"}

# For each key, its values and the variants that have each.
Facts = dict[str, dict[str, list[str]]]


def provenance(sides: Mapping[str, Table]) -> Facts:
    facts = {}
    for name, side in sides.items():
        ours = dict.fromkeys(_FIRST) | side.ours | {"hosts": side.hosts}
        ours["optbench"] = ours.pop("version", None)
        facts[name] = dict(_flattened(ours | side.context | ours))  # Ours come first, and win.
    return _grouped(facts)


def executables(sides: Mapping[str, Table]) -> Facts:
    listed = {variant: side.ours.get("executables") or {} for variant, side in sides.items()}
    return _grouped(
        {
            variant: {name: _lines(own[name] or {}) for name in own}
            for variant, own in listed.items()
        }
    )


def _grouped(facts: dict[str, dict[str, str]]) -> Facts:
    table: Facts = {key: defaultdict(list) for own in facts.values() for key in own if own[key]}
    for key, values in table.items():
        for variant, own in facts.items():
            values[own.get(key, "")].append(variant)
    return dict(sorted(table.items(), key=lambda row: len(row[1]) == 1))  # What differs first.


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
