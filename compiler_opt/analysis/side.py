"""One side of a comparison: a result turned into a table of samples."""

import dataclasses
import functools
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.errors import UsageError
from compiler_opt.results.columns import NUMBERS, TEXTS, Columns, read_columns, streaks
from compiler_opt.results.fields import (
    BOOKKEEPING,
    COUNTER_LIMIT,
    EXTERNAL_CALLS,
    NANOSECONDS,
    TIMES,
)
from compiler_opt.results.model import Result, Row
from compiler_opt.results.read import read_result

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_ROWS_IN_CACHE = 256


@dataclasses.dataclass(frozen=True)
class Side:
    samples: pd.DataFrame  # executable, name, run, pair, iterations, then a column a counter.
    context: dict[str, Any]
    failures: list[Row]
    warnings: list[str]

    @property
    def ours(self) -> dict[str, Any]:
        """What optbench recorded about the run; empty for other tools' files."""
        return self.context.get("optbench") or {}

    @property
    def complete(self) -> bool:
        return self.ours.get("complete") is not False

    @functools.cached_property
    def hosts(self) -> list[str]:
        hosts = self.samples["host"].tolist() if "host" in self.samples else []
        return sorted({host for host in hosts if type(host) is str})

    @property
    def counters(self) -> list[str]:
        columns = self.samples.head(0).select_dtypes("number").columns
        # The exact engine always records external_calls, for the warning about them.
        unasked = self.ours and EXTERNAL_CALLS not in (self.ours.get("counters") or {})
        hidden = BOOKKEEPING | {EXTERNAL_CALLS} if unasked else BOOKKEEPING
        return [name for name in columns if name not in hidden]

    def values(self, column: str | None) -> Floats:
        """A number a sample, NaN where there is no finite one."""
        if column is None or column not in self.samples:
            return np.full(len(self.samples), np.nan)
        values = self.samples[column].to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    @staticmethod
    def ranges(values: Floats, cases: Indices, count: int) -> Floats:
        """Each case's least value, and below those its greatest; NaN where it has none."""
        used = (cases >= 0) & ~np.isnan(values)
        bounds = np.full((2, count), np.nan)
        np.fmin.at(bounds[0], cases[used], values[used])
        np.fmax.at(bounds[1], cases[used], values[used])
        return bounds


def numbered(column: "pd.Series[Any] | NDArray[Any]") -> tuple[Indices, list[Any]]:
    """A number for each cell, and the distinct values in order. None stands for every absence."""
    cells = np.asarray(column, dtype=object)
    firsts, lengths = streaks(np.where(pd.isna(cells), np.array(None), cells))
    numbers: dict[Any, int] = {}
    of_streak = [numbers.setdefault(value, len(numbers)) for value in firsts.tolist()]
    return np.array(of_streak, dtype=np.intp).repeat(lengths), list(numbers)


def read_side(path: Path) -> Side:
    columns = read_columns(path)
    return _side(columns) if columns else tabulate(read_result(path), str(path))


def tabulate(result: Result, source: str = "The result") -> Side:
    rows = result.benchmarks
    keys = [key for key in dict.fromkeys(chain.from_iterable(rows)) if key not in BOOKKEEPING]
    if len(keys) > COUNTER_LIMIT:
        raise UsageError(f"{source} has more than the limit of {COUNTER_LIMIT} counters.")
    lists = _transpose(rows, list(dict.fromkeys([*TEXTS, *NUMBERS, *keys])))
    cells: dict[str, NDArray[Any]] = {
        key: np.fromiter(lists[key], object, len(rows)) for key in TEXTS
    }
    try:
        cells |= {key: _numbers(lists[key]) for key in NUMBERS}
        for key in keys:
            if type(next((cell for cell in lists[key] if cell is not None), None)) in (int, float):
                cells[key] = _numbers(lists[key])
        return _side(Columns(result.context, result.failures, cells))
    except (OverflowError, TypeError):
        raise UsageError(f"{source} holds a whole number that is too large to use.") from None


def _transpose(rows: list[Row], keys: list[str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {key: [] for key in keys}
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        block = rows[start : start + _ROWS_IN_CACHE]
        for key, column in columns.items():
            column += map(dict.get, block, repeat(key))
    return columns


def _numbers(cells: list[Any]) -> Floats:
    """NaN stands for what is absent, so a NaN that was really there becomes infinite."""
    values = np.array(cells, dtype=float)
    unknown = np.isnan(values)
    if unknown.any() and unknown.sum() > cells.count(None):
        values[unknown & np.array([cell is not None for cell in cells])] = np.inf
    return values


def _side(columns: Columns) -> Side:
    cells = columns.cells
    warnings = _shared_names(cells) if "optbench" not in columns.context else []
    executables = np.where(cells["executable"].astype(bool), cells["executable"], "")
    counters = {
        key: each for key, each in cells.items() if key not in BOOKKEEPING and each.dtype == float
    }
    table = {
        "executable": pd.Series(executables, dtype=object),
        "name": pd.Series(cells["name"], dtype=object),
        "run": pd.Series(cells["run"], dtype=object),
        "pair": _pairs(cells["pair"]),
        "iterations": cells["iterations"],
        **_counter_columns(cells["time_unit"], counters, warnings),
    }
    if "host" not in counters and any(type(host) is str for host in filter(None, cells["host"])):
        table["host"] = pd.Series(cells["host"], dtype=object)
    return Side(pd.DataFrame(table, copy=False), columns.context, columns.failures, warnings)


@np.errstate(invalid="ignore")
def _pairs(numbers: Floats) -> pd.arrays.IntegerArray:
    if (np.abs(numbers) > 2**53).any():
        raise OverflowError
    return pd.arrays.IntegerArray(numbers.astype(np.int64), np.isnan(numbers))


@np.errstate(over="ignore")
def _counter_columns(
    units: NDArray[np.object_], counters: dict[str, Floats], warnings: list[str]
) -> dict[str, Floats]:
    if "real_time" in counters and "time" in counters:
        del counters["time"]
        warnings.append("its own counter 'time' is left out: that name means real_time")
    if counters.keys() & TIMES and not any(units):
        warnings.append("its times have no time_unit, and are taken as nanoseconds")
    unit, names = numbered(units)
    scale = np.array([NANOSECONDS[name or "ns"] for name in names])[unit]
    columns = {}
    for key, cells in counters.items():
        values = cells * scale if key in TIMES else cells
        unusable = np.isinf(values)
        if count := int(unusable.sum()):
            warnings.append(f"'{key}' is NaN or infinite in {count} of the samples; left out")
        values[unusable] = np.nan
        columns["time" if key == "real_time" else key] = values
    return columns


def _shared_names(cells: dict[str, NDArray[Any]]) -> list[str]:
    """Google Benchmark lets two benchmarks have one name. They then look like repetitions."""
    keys = ["name", "executable", "family_index", "per_family_instance_index"]
    benchmarks = pd.DataFrame(
        {key: numbered(cells[key])[0] if key in TEXTS else cells[key] for key in keys}
    ).drop_duplicates()
    shared = benchmarks.index[benchmarks.duplicated(keys[:2], keep=False)]
    if shared.empty:
        return []
    name = cells["name"][shared[0]]
    return [f"benchmarks that share a name, such as '{name}', are taken as one case"]
