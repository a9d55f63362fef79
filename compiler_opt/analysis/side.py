"""One side of a comparison: a result turned into a table of samples."""

import dataclasses
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.errors import UsageError
from compiler_opt.results.fields import BOOKKEEPING, NANOSECONDS, TIMES
from compiler_opt.results.model import Result, Row
from compiler_opt.results.read import read_result

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# The table is dense, so every counter costs memory in every row.
_COUNTER_LIMIT = 1000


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
    def counters(self) -> list[str]:
        columns = self.samples.head(0).select_dtypes("number").columns
        return [name for name in columns if name not in BOOKKEEPING]

    def values(self, column: str | None) -> Floats:
        """A number a sample, NaN where there is no finite one."""
        if column is None or column not in self.samples:
            return np.full(len(self.samples), np.nan)
        values = self.samples[column].to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)


def read_side(path: Path) -> Side:
    return tabulate(read_result(path), str(path))


def tabulate(result: Result, source: str = "The result") -> Side:
    rows = result.benchmarks
    warnings = _shared_names(rows) if "optbench" not in result.context else []
    try:
        columns = {
            "executable": pd.Series([row.get("executable") or "" for row in rows], dtype=object),
            "name": pd.Series([row["name"] for row in rows], dtype=object),
            "run": pd.Series([row.get("run") for row in rows], dtype=object),
            "pair": pd.array([row.get("pair") for row in rows], dtype="Int64"),
            "iterations": np.array([row.get("iterations") for row in rows], dtype=float),
            **_counter_columns(rows, _counter_keys(rows, source), warnings),
        }
    except (OverflowError, TypeError):
        raise UsageError(f"{source} holds a whole number that is too large to use.") from None
    return Side(pd.DataFrame(columns), result.context, result.failures, warnings)


def _counter_keys(rows: list[Row], source: str) -> list[str]:
    layouts = dict.fromkeys(map(tuple, rows))
    keys = [k for k in dict.fromkeys(k for keys in layouts for k in keys) if k not in BOOKKEEPING]
    if len(keys) > _COUNTER_LIMIT:
        raise UsageError(f"{source} has more than the limit of {_COUNTER_LIMIT} counters.")
    return keys


def _counter_columns(rows: list[Row], keys: list[str], warnings: list[str]) -> dict[str, Floats]:
    if "real_time" in keys and "time" in keys:
        keys.remove("time")
        warnings.append("its own counter 'time' is left out: that name means real_time")
    scale = _nanoseconds(rows, warnings) if set(TIMES) & set(keys) else 1.0
    columns = {}
    for key in keys:
        cells = [row.get(key) for row in rows]
        if type(next((cell for cell in cells if cell is not None), None)) not in (int, float):
            continue
        with np.errstate(over="ignore"):
            values = np.array(cells, dtype=float) * (scale if key in TIMES else 1.0)
        unusable = ~np.isfinite(values)
        if count := int(unusable.sum()) - cells.count(None):
            warnings.append(f"'{key}' is NaN or infinite in {count} of the samples; left out")
        values[unusable] = np.nan
        columns["time" if key == "real_time" else key] = values
    return columns


def _nanoseconds(rows: list[Row], warnings: list[str]) -> Floats:
    units = [row.get("time_unit") or "" for row in rows]
    if not any(units):
        warnings.append("its times have no time_unit, and are taken as nanoseconds")
    return np.array([NANOSECONDS.get(unit, 1.0) for unit in units])


def _shared_names(rows: list[Row]) -> list[str]:
    """Google Benchmark lets two benchmarks have one name. They then look like repetitions."""
    keys = ("name", "executable", "family_index", "per_family_instance_index")
    benchmarks = dict.fromkeys(tuple(map(row.get, keys)) for row in rows)
    uses = Counter(benchmark[:2] for benchmark in benchmarks)
    shared = [name for (name, _), count in uses.items() if count > 1]
    if not shared:
        return []
    return [f"benchmarks that share a name, such as '{shared[0]}', are taken as one case"]
