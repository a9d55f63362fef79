"""What report.html says in words: unmatched cases, and how the run was made."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from compiler_opt.analysis.comparison import Comparison
from compiler_opt.report.text import case_label
from compiler_opt.results.model import Row, case_of
from compiler_opt.results.table import Table

_FIRST = ("compiler", "flags", "advisor", "suite", "settings", "cpu", "busy_sibling")
_TOLD_ELSEWHERE = ("variant", "counters", "executables", "format_version")


def unmatched(comparisons: Sequence[Comparison]) -> dict[tuple[str, str], list[str]]:
    """By the variant that has the cases, and the one that lacks them."""
    cases = defaultdict(list)
    for comparison in comparisons:
        base, exp = comparison.variants
        for row in comparison.matching.unmatched:
            key = (base, exp) if row["side"] == "base" else (exp, base)
            cases[key].append(case_label(*case_of(row)))
    return cases


def provenance(sides: Sequence[Table]) -> dict[str, list[str]]:
    """Each fact of the results' contexts, with every side's value, or the one that all share."""
    facts = [dict(_flattened(_context(side), "")) for side in sides]
    return _side_by_side(facts)


def executables(sides: Sequence[Table]) -> dict[str, list[str]]:
    def described(entry: Row | None) -> str:
        fields = {
            key: value for key, value in (entry or {}).items() if key not in ("counters", "outputs")
        }
        return "\n".join(f"{key}: {value}" for key, value in _flattened(fields, ""))

    listed = (_ours(side).get("executables") or {} for side in sides)
    return _side_by_side([{name: described(own[name]) for name in own} for own in listed])


def _side_by_side(facts: list[dict[str, str]]) -> dict[str, list[str]]:
    table = {key: [own.get(key, "") for own in facts] for each in facts for key in each}
    return {key: row[:1] if len(set(row)) == 1 else row for key, row in table.items() if any(row)}


def _ours(side: Table) -> Row:
    return side.context.get("optbench") or {}


def _context(side: Table) -> Row:
    ours = dict.fromkeys(_FIRST) | _ours(side) | {"hosts": side.hosts}
    ours["optbench"] = ours.pop("version", None)
    fields = side.context | ours
    return {key: fields[key] for key in ours | side.context if key not in _TOLD_ELSEWHERE}


def _flattened(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield prefix + key, shlex.join(value)
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
