"""Results and comparisons as DataFrames."""

from collections.abc import Sequence
from typing import Any, Self

import pandas as pd

from compiler_opt.analysis.comparison import compare_sides
from compiler_opt.analysis.side import Side, read_side, tabulate
from compiler_opt.errors import UsageError
from compiler_opt.results.model import Result
from compiler_opt.support.files import StrPath, user_path


def load(path: StrPath) -> pd.DataFrame:
    """A result file with a row a sample and a column a counter; `time` is in nanoseconds.

    `attrs` holds `context`, `failures` and `warnings`.
    """
    return _frame(read_side(user_path(path)))


def samples(result: Result) -> pd.DataFrame:
    """What `load` gives, for a result in memory."""
    return _frame(tabulate(result))


def compare(
    base: StrPath | pd.DataFrame, exp: StrPath | pd.DataFrame, counters: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row for each case and counter. Each side is a path, or a DataFrame from `load`.

    `attrs` holds `summary`, `failures`, `unmatched`, `warnings` and `external_calls`.
    """
    comparison = compare_sides(_side(base), _side(exp), counters)
    comparison.rows.attrs = {
        part: _SharedList(getattr(comparison, part))
        for part in ("summary", "failures", "unmatched", "warnings", "external_calls")
    }
    return comparison.rows


class _Shared:
    """pandas deep-copies attrs in nearly every operation, which is slow for long lists."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _SharedList(_Shared, list[Any]):
    pass


class _SharedDict(_Shared, dict[str, Any]):
    pass


def _frame(side: Side) -> pd.DataFrame:
    side.samples.attrs = {
        "context": _SharedDict(side.context),
        "failures": _SharedList(side.failures),
        "warnings": _SharedList(side.warnings),
    }
    return side.samples


def _side(source: StrPath | pd.DataFrame) -> Side:
    if not isinstance(source, pd.DataFrame):
        return read_side(user_path(source))
    if "name" not in source:
        raise UsageError("The DataFrame has no 'name' column. Pass one from load(), or a path.")
    frame = source if "executable" in source else source.assign(executable="")
    attrs = source.attrs
    return Side(
        frame, attrs.get("context", {}), attrs.get("failures", []), attrs.get("warnings", [])
    )
