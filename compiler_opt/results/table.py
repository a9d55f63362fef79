"""A result as arrays, whose size follows the number of its values."""

import dataclasses
import functools
import re
import reprlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, count, repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from compiler_opt.results.fields import NANOSECONDS, TIMES
from compiler_opt.results.model import Result, Row, Run, Sample, ShapeError, run_of
from compiler_opt.results.remarks import Remark, remark

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
_Item = TypeVar("_Item")

COUNTER_LIMIT = 1000  # `load` gives every sample a cell for each.
BOOKKEEPING = {*Sample.__struct_fields__} - {*TIMES}
BOOKKEEPING |= {"aggregate_name", "aggregate_unit", "complexity_n", "error_message", "label"}
BOOKKEEPING |= {"repetition_index", "repetitions", "skip_message", "threads", "time_iterations"}

_ROWS_IN_CACHE = 256
_QUOTED_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")


class Labels(NamedTuple):
    """A column with few distinct values."""

    numbers: Indices  # For each sample, into `names`.
    names: list[Any]

    @classmethod
    def of(cls, cells: Iterable[Hashable]) -> "Labels":
        numbers = defaultdict[Hashable, int](count().__next__)
        return cls(np.fromiter(map(numbers.__getitem__, cells), np.intp), list(numbers))


class Values(NamedTuple):
    """A counter's finite values, and the samples that have them."""

    samples: Indices = np.zeros(0, np.intp)
    values: Floats = np.zeros(0)

    def finite(self) -> "Values":
        kept = np.isfinite(self.values)
        return Values(self.samples[kept], self.values[kept])


@dataclasses.dataclass(frozen=True)
class Table:
    context: Row
    failures: list[Row]
    warnings: list[Remark]
    case: Labels  # (executable, name)
    run: Labels
    host: Labels
    pair: Floats  # NaN where a sample has none, as in the next.
    iterations: Floats
    counters: dict[str, Values]  # Times are in nanoseconds, and real_time is called time.

    @functools.cached_property
    def about(self) -> Run:
        return run_of(self.context)

    @property
    def hosts(self) -> list[str]:
        return sorted(host for host in self.host.names if host is not None)

    def values(self, counter: str | None) -> Values:
        return Values() if counter is None else self.counters.get(counter, Values())


def in_blocks(rows: list[_Item]) -> Iterator[list[_Item]]:
    return (rows[at : at + _ROWS_IN_CACHE] for at in range(0, len(rows), _ROWS_IN_CACHE))


def tabulate(result: Result) -> Table:
    return table_of(result.context, in_blocks(result.benchmarks), result.failures, [])


def table_of(
    context: Row, blocks: Iterable[list[Row]], failures: list[Row], warnings: list[Remark]
) -> Table:
    fixed = ("executable", "name", "run", "host", "pair", "iterations", "time_unit")
    columns: dict[str, list[Any]] = {key: [] for key in fixed}
    counters = _Counters()
    for rows in blocks:
        counters.add(rows, len(columns["name"]))
        for key, column in columns.items():
            column += map(dict.get, rows, repeat(key))
    executables = (executable or "" for executable in columns["executable"])
    return Table(
        context,
        failures,
        warnings,
        Labels.of(zip(executables, columns["name"], strict=True)),
        Labels.of(columns["run"]),
        Labels.of(host if type(host) is str else None for host in columns["host"]),
        np.array(columns["pair"], float),
        np.array(columns["iterations"], float),
        counters.finish(Labels.of(columns["time_unit"]), warnings),
    )


class _Counters:
    """Gathers the fields that hold numbers. Such a field may hold nothing else."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Values]] = {}
        self._other: dict[str, object] = {}  # A field's first value that is no number.

    def add(self, rows: list[Row], first: int) -> None:
        for key in dict.fromkeys(chain.from_iterable(rows)):
            if key not in BOOKKEEPING:
                self._add_cells(key, list(map(dict.get, rows, repeat(key))), first)
        if len(self._parts) > COUNTER_LIMIT:
            raise ShapeError(f"it has more than the limit of {COUNTER_LIMIT} counters")

    def _add_cells(self, key: str, cells: list[Any], first: int) -> None:
        parts, samples = self._parts.setdefault(key, []), np.arange(len(cells))
        if not set(map(type, cells)) <= {int, float}:
            present = [at for at, cell in enumerate(cells) if cell is not None]
            samples = np.array([at for at in present if _is_number(cells[at])], np.intp)
            for cell in (cells[at] for at in present if not _is_number(cells[at])):
                self._other.setdefault(key, cell)
                if isinstance(cell, str) and _QUOTED_NUMBER.fullmatch(cell):
                    raise ShapeError(f"{key} must be a number, not {reprlib.repr(cell)}")
            cells = [cells[at] for at in samples]
        try:
            parts += [Values(first + samples, np.array(cells, float))] if cells else []
        except OverflowError:
            raise ShapeError(f"{key} holds a whole number that is too large to use") from None
        if parts and key in self._other:
            raise ShapeError(f"{key} must be a number, not {reprlib.repr(self._other[key])}")

    @np.errstate(over="ignore")
    def finish(self, units: Labels, warnings: list[Remark]) -> dict[str, Values]:
        parts = {key: own for key, own in self._parts.items() if own}
        if "real_time" in parts and "time" in parts:
            del parts["time"]
            warnings.append(remark("own_time"))
        for unit in set(units.names) - {None, *NANOSECONDS}:
            raise ShapeError(f"time_unit must be ns, us, ms or s, not {reprlib.repr(unit)}")
        scales = np.array([NANOSECONDS.get(unit, 0) for unit in units.names])[units.numbers]
        if parts.keys() & TIMES and not scales.any():
            warnings.append(remark("no_time_unit"))
            scales += 1
        counters = {}
        for key, own in parts.items():
            samples, values = map(np.concatenate, zip(*own, strict=True))
            if key in TIMES:
                if not scales[samples].all():
                    raise ShapeError("a row has a time but no time_unit")
                values *= scales[samples]
            finite = Values(samples, values).finite()
            if lost := len(values) - len(finite.values):
                warnings.append(remark("not_finite", key, lost))
            counters["time" if key == "real_time" else key] = finite
        return counters


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)
