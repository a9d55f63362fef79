"""Results and comparisons as DataFrames."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from compiler_opt.analysis.comparison import compare_sides
from compiler_opt.errors import UsageError
from compiler_opt.report import records
from compiler_opt.report.headline import headline
from compiler_opt.report.wording import words
from compiler_opt.results.model import BOOKKEEPING, Result
from compiler_opt.results.read import read_table
from compiler_opt.results.remarks import remark
from compiler_opt.results.table import Floats, Labels, Table, Values, tabulate
from compiler_opt.support.files import StrPath, user_path


def load(path: StrPath) -> pd.DataFrame:
    """A result file with a row a sample and a column a counter; `time` is in nanoseconds.

    `attrs` holds `context`, `failures` and `warnings`.
    """
    return _frame(read_table(user_path(path)))


def samples(result: Result) -> pd.DataFrame:
    """Gives the same frame as `load`, for a result in memory."""
    return _frame(tabulate(result))


def compare(
    base: StrPath | pd.DataFrame, exp: StrPath | pd.DataFrame, counters: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row for each case and counter. Each side is a path, or a DataFrame from `load`.

    `attrs` holds `headline`, `summary`, `failures`, `unmatched`, `warnings` and `external_calls`.
    """
    comparison = compare_sides((_table(base), _table(exp)), counters)
    rows = pd.DataFrame(records.columns(comparison))
    rows = rows.astype(dict.fromkeys(["verdict", "reason"], object))
    if rows.empty:
        rows = rows.astype(dict.fromkeys(["executable", "name", "counter"], object))
    rows.attrs = {name: _SharedList(part) for name, part in records.other_parts(comparison).items()}
    rows.attrs["headline"] = "\n".join(headline(comparison))
    return rows


class _Shared:
    """pandas deep-copies attrs in nearly every operation, which is slow for long lists."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _SharedList(_Shared, list[Any]):
    pass


class _SharedDict(_Shared, dict[str, Any]):
    pass


def _frame(table: Table) -> pd.DataFrame:
    def column(labels: Labels) -> "pd.Series[Any]":
        return pd.Series(np.fromiter(labels.names, object)[labels.numbers], dtype=object)

    cases = table.case
    columns: dict[str, Any] = {
        "executable": column(cases._replace(names=[case[0] for case in cases.names])),
        "name": column(cases._replace(names=[case[1] for case in cases.names])),
        "run": column(table.run),
        "pair": pd.Series(table.pair).astype("Int64"),
        "iterations": table.iterations,
    }
    for name, own in table.counters.items():
        columns[name] = np.full(len(table.pair), np.nan)
        columns[name][own.samples] = own.values
    if table.hosts:
        columns["host"] = column(table.host)
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs = {
        "context": _SharedDict(table.context),
        "failures": _SharedList(table.failures),
        "warnings": _SharedList(map(words, table.warnings)),
    }
    return frame


def _table(source: StrPath | pd.DataFrame) -> Table:
    if not isinstance(source, pd.DataFrame):
        return read_table(user_path(source))
    if "name" not in source:
        raise UsageError("The DataFrame has no 'name' column. Pass one from load(), or a path.")

    def cells(name: str, absent: str | None) -> list[Any]:
        column = source.reindex(columns=[name])[name].astype(object)
        return column.where(column.notna(), absent).tolist()

    def numbers(name: str) -> Floats:
        return source.reindex(columns=[name])[name].to_numpy(dtype=float, na_value=np.nan)

    everyone = np.arange(len(source))
    return Table(
        source.attrs.get("context", {}),
        source.attrs.get("failures", []),
        [remark("as_given", text) for text in source.attrs.get("warnings", [])],
        Labels.of(zip(cells("executable", ""), cells("name", ""), strict=True)),
        Labels.of(cells("run", None)),
        Labels.of(host if type(host) is str else None for host in cells("host", None)),
        numbers("pair"),
        numbers("iterations"),
        {
            name: Values(everyone, numbers(name)).finite()
            for name in source.select_dtypes("number").columns
            if name not in BOOKKEEPING
        },
    )
