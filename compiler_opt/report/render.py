"""A comparison in each output format."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
import pydantic_core

from compiler_opt.analysis.comparison import Comparison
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
    def cells(column: "pd.Series[Any]") -> list[Any]:
        if column.dtype.kind == "f":
            return column.astype(object).where(column.notna(), undefined).tolist()
        safe = {text: spreadsheet_text(text) for text in column.unique()}
        return [safe[text] for text in column.tolist()]

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(frame.columns)
    writer.writerows(zip(*(cells(frame[name]) for name in frame), strict=True))
    return text.getvalue()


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
