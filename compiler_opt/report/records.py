"""A comparison for programs: CSV, JSON, and the columns of a DataFrame."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from compiler_opt.analysis.comparison import Comparison, sides_by_name
from compiler_opt.analysis.ranking import Ranking, rank
from compiler_opt.report.headline import headline
from compiler_opt.report.ranking import ranking_headline
from compiler_opt.report.table import all_warnings
from compiler_opt.report.wording import words
from compiler_opt.support.console import printable

_COPIED = ("counter", "base", "exp", "change", "ci_low", "ci_high", "verdict")


def columns(comparison: Comparison) -> dict[str, list[Any]]:
    rows, reason = comparison.rows, functools.cache(words)
    return {
        "executable": [row.case[0] for row in rows],
        "name": [row.case[1] for row in rows],
        **{field: list(map(operator.attrgetter(field), rows)) for field in _COPIED},
        "reason": [reason(row.reason) for row in rows],
    }


def other_parts(comparison: Comparison) -> dict[str, list[Any]]:
    return {
        "summary": [
            entry
            | {"reason": words(entry["reason"]), "measured_by": [*map(words, entry["measured_by"])]}
            for entry in comparison.summary
        ],
        "failures": comparison.matching.failures,
        "unmatched": comparison.matching.unmatched,
        "warnings": list(map(words, comparison.warnings)),
        "external_calls": comparison.external_calls,
    }


def as_json(comparison: Comparison) -> str:
    parts = other_parts(comparison) | _ranks(rank([comparison]))
    return _json(headline(comparison), columns(comparison), parts)


def ranking_json(ranking: Ranking) -> str:
    """The parts of each comparison, with a `variant` in every entry."""
    parts = defaultdict[str, list[Any]](list)
    for comparison in ranking.comparisons:
        for name, part in other_parts(comparison).items():
            own = {"variant": comparison.variants[1]}
            parts[name] += [own | entry for entry in part if isinstance(entry, dict)]
    parts["warnings"] = all_warnings(ranking.comparisons)
    return _json(ranking_headline(ranking), _all_columns(ranking), parts | _ranks(ranking))


def as_csv(comparison: Comparison) -> str:
    return _csv(columns(comparison))


def ranking_csv(ranking: Ranking) -> str:
    return _csv(_all_columns(ranking))


def _all_columns(ranking: Ranking) -> dict[str, list[Any]]:
    table = defaultdict[str, list[Any]](list)
    for comparison in filter(None, (standing.comparison for standing in ranking.standings)):
        table["variant"] += [comparison.variants[1]] * len(comparison.rows)
        for name, cells in columns(comparison).items():
            table[name] += cells
    return table


def _ranks(ranking: Ranking) -> dict[str, Any]:
    sides = sides_by_name(ranking.comparisons)
    return {
        "baseline": next(iter(sides)),
        "ranking": ranking.names,
        "ranked_by": ranking.counter,
        "ranks": {standing.name: standing.rank for standing in ranking.standings},
        "compilers": {name: side.ours.get("compiler") for name, side in sides.items()},
    }


def _json(opening: list[str], table: dict[str, list[Any]], parts: dict[str, Any]) -> str:
    rows = list(map(msgspec.defstruct("Row", table, gc=False), *table.values()))
    # Several times faster than json.dumps, and it writes NaN as null.
    text = msgspec.json.encode({"headline": "\n".join(opening), "rows": rows, **parts})
    return msgspec.json.format(text, indent=1).decode() + "\n"


def _csv(table: dict[str, list[Any]]) -> str:
    return ",".join(table) + "\n" + csv_lines(table.values(), undefined="")


def csv_lines(columns: Iterable[Sequence[Any]], undefined: str) -> str:
    """csv.writer would take four times as long, mostly to spell the numbers."""
    cells = (
        map(functools.cache(_text), column)
        if isinstance(column[0], str)
        else _spelled(column, undefined)
        for column in filter(None, columns)
    )
    return "".join(",".join(row) + "\n" for row in zip(*cells, strict=True))


def _text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    text = printable(text)
    text = f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def _spelled(numbers: Sequence[float], undefined: str) -> list[str]:
    """Spells numbers as `repr` does. JSON is quicker, and differs only in exponents."""
    texts = msgspec.json.encode(numbers).decode()[1:-1].replace("null", undefined).split(",")
    sizes = np.abs(numbers)
    for index in np.flatnonzero((sizes >= 1e15) | ((sizes < 1e-4) & (sizes > 0))).tolist():
        texts[index] = repr(numbers[index])
    return texts
