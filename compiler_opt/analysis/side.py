"""One side of a comparison: a result turned into a table of samples."""

import dataclasses
import functools
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.errors import UsageError
from compiler_opt.results.fields import BOOKKEEPING, EXTERNAL_CALLS, NANOSECONDS, TIMES
from compiler_opt.results.model import Result, Row
from compiler_opt.results.read import read_result

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# The table is dense, so every counter costs memory in every row.
_COUNTER_LIMIT = 1000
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
        return sorted(self.samples["host"].dropna().unique()) if "host" in self.samples else []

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


def read_side(path: Path) -> Side:
    return tabulate(read_result(path), str(path))


def tabulate(result: Result, source: str = "The result") -> Side:
    rows = result.benchmarks
    keys = [key for key in dict.fromkeys(chain.from_iterable(rows)) if key not in BOOKKEEPING]
    if len(keys) > _COUNTER_LIMIT:
        raise UsageError(f"{source} has more than the limit of {_COUNTER_LIMIT} counters.")
    warnings = _shared_names(rows) if "optbench" not in result.context else []
    cells = _transpose(
        rows, ["executable", "name", "run", "pair", "iterations", "time_unit", *keys]
    )
    try:
        columns = {
            "executable": pd.Series([name or "" for name in cells.pop("executable")], dtype=object),
            "name": pd.Series(cells.pop("name"), dtype=object),
            "run": pd.Series(cells.pop("run"), dtype=object),
            "pair": pd.array(cells.pop("pair"), dtype="Int64"),
            "iterations": np.array(cells.pop("iterations"), dtype=float),
            **_counter_columns(cells.pop("time_unit"), cells, warnings),
        }
        if any(type(host) is str for host in cells.get("host", ())):
            columns["host"] = pd.Series(cells["host"], dtype=object)
    except (OverflowError, TypeError):
        raise UsageError(f"{source} holds a whole number that is too large to use.") from None
    return Side(pd.DataFrame(columns), result.context, result.failures, warnings)


def _transpose(rows: list[Row], keys: list[str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {key: [] for key in keys}
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        block = rows[start : start + _ROWS_IN_CACHE]
        for key, column in columns.items():
            column += [row.get(key) for row in block]
    return columns


def _counter_columns(
    units: list[str | None], counters: dict[str, list[Any]], warnings: list[str]
) -> dict[str, Floats]:
    if "real_time" in counters and "time" in counters:
        del counters["time"]
        warnings.append("its own counter 'time' is left out: that name means real_time")
    if counters.keys() & TIMES and not any(units):
        warnings.append("its times have no time_unit, and are taken as nanoseconds")
    scale = np.array([NANOSECONDS[unit or "ns"] for unit in units])
    columns = {}
    for key, cells in counters.items():
        if type(next((cell for cell in cells if cell is not None), None)) not in (int, float):
            continue
        with np.errstate(over="ignore"):
            values = np.array(cells, dtype=float) * (scale if key in TIMES else 1.0)
        unusable = ~np.isfinite(values)
        if unusable.any() and (count := int(unusable.sum()) - cells.count(None)):
            warnings.append(f"'{key}' is NaN or infinite in {count} of the samples; left out")
        values[unusable] = np.nan
        columns["time" if key == "real_time" else key] = values
    return columns


def _shared_names(rows: list[Row]) -> list[str]:
    """Google Benchmark lets two benchmarks have one name. They then look like repetitions."""
    keys = ("name", "executable", "family_index", "per_family_instance_index")
    benchmarks = dict.fromkeys(tuple(map(row.get, keys)) for row in rows)
    uses = Counter(benchmark[:2] for benchmark in benchmarks)
    shared = [name for (name, _), count in uses.items() if count > 1]
    if not shared:
        return []
    return [f"benchmarks that share a name, such as '{shared[0]}', are taken as one case"]
