"""A comparison in each output format."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pydantic_core

from compiler_opt.analysis.comparison import Comparison
from compiler_opt.analysis.side import Floats
from compiler_opt.errors import UsageError
from compiler_opt.report.markdown import markdown
from compiler_opt.report.table import table
from compiler_opt.report.text import spreadsheet_text


def render(comparison: Comparison, format: str) -> str:
    """The whole text, with its last newline."""
    if format not in _FORMATS:
        raise UsageError(f"Unknown format '{format}'. Use one of: {', '.join(_FORMATS)}.")
    return _FORMATS[format](comparison)


def csv_text(frame: pd.DataFrame, header: bool, undefined: str) -> str:
    """csv.writer would take four times as long, mostly to spell the numbers."""

    def cells(column: "pd.Series[Any]") -> list[str]:
        if column.dtype.kind == "f":
            return _spelled(column.to_numpy(), undefined)
        texts = column.tolist()
        safe = {text: _quoted(spreadsheet_text(text)) for text in set(texts)}
        return [safe[text] for text in texts]

    lines = [
        ",".join(row) + "\n" for row in zip(*(cells(frame[key]) for key in frame), strict=True)
    ]
    return (",".join(frame.columns) + "\n") * header + "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def _spelled(values: Floats, undefined: str) -> list[str]:
    """As `repr` has them. JSON's spelling is the same, but for exponents."""
    numbers = values.tolist()
    texts = msgspec.json.encode(numbers).decode()[1:-1].replace("null", undefined).split(",")
    sizes = np.abs(values)
    for index in np.flatnonzero((sizes >= 1e15) | ((sizes < 1e-4) & (sizes > 0))).tolist():
        texts[index] = repr(numbers[index])
    return texts[: len(numbers)]


def _json(comparison: Comparison) -> str:
    fields = list(comparison.rows.columns)
    rows = zip(*(comparison.rows[field].tolist() for field in fields), strict=True)
    parts: dict[str, Iterable[Any]] = {
        "rows": map(dict, map(zip, itertools.repeat(fields), rows)),
        "summary": comparison.summary,
        "failures": comparison.failures,
        "unmatched": comparison.unmatched,
        "warnings": comparison.warnings,
        "external_calls": comparison.external_calls,
    }
    # Several times faster than json.dumps, and it writes NaN as null.
    return pydantic_core.to_json(parts, indent=1, inf_nan_mode="null").decode() + "\n"


_FORMATS: dict[str, Callable[[Comparison], str]] = {
    "table": table,
    "csv": lambda comparison: csv_text(comparison.rows, header=True, undefined=""),
    "json": _json,
    "markdown": markdown,
}
