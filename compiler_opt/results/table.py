"""A result as arrays, whose size follows the number of its values."""

import dataclasses
import functools
import reprlib
import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import count, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler_opt.results.fields import NANOSECONDS, TIMES
from compiler_opt.results.model import Result, Row, Run, Sample, ShapeError, case_of, run_of
from compiler_opt.results.private import case_names, digest
from compiler_opt.results.remarks import Remark, remark
from compiler_opt.results.samples import SampleReader
from compiler_opt.results.sharing import public

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_LABELS = attrgetter("executable", "name", "run", "time_unit", "host")


class Labels(NamedTuple):
    """A column with few distinct values."""

    numbers: Indices  # Each sample's index into `names`.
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
    pair: Floats  # This and `iterations` are NaN where a sample has none.
    iterations: Floats
    counters: dict[str, Values]  # Times are in nanoseconds, and real_time is called time.

    @functools.cached_property
    def about(self) -> Run:
        return run_of(self.context)

    @property
    def ours(self) -> Row:
        """Gives `context.optbench` unchecked, with every field.

        It is empty in another tool's file.
        """
        return self.context.get("optbench") or {}

    @property
    def hosts(self) -> list[str]:
        return sorted(host for host in self.host.names if host is not None)

    @functools.cached_property
    def public(self) -> "Table":
        """Gives the table without local paths and host names. Reports are made from this."""
        context, failures = public(self.context, self.failures)
        hosts = self.host._replace(names=[host and digest(host) for host in self.host.names])
        table = dataclasses.replace(self, context=context, failures=failures, host=hosts)
        return table._renamed() if self.about.format_version == 1 else table

    def _renamed(self) -> "Table":
        """Version 1 named commands by their arguments' whole paths."""
        cases = [*self.case.names, *map(case_of, self.failures)]
        commands = [case for case in cases if self.about.executable(case[0]).harness == "command"]
        names = case_names(name for _, name in commands)
        new = {case: (case[0], names[case[1]]) for case in commands if names[case[1]] != case[1]}
        entries = {
            executable: entry
            | {"outputs": {names.get(name, name): own for name, own in entry["outputs"].items()}}
            for executable, entry in (self.ours.get("executables") or {}).items()
            if entry and entry.get("outputs")
        }
        ours = self.ours | {"executables": (self.ours.get("executables") or {}) | entries}
        return dataclasses.replace(
            self,
            context=self.context | {"optbench": ours} if entries else self.context,
            failures=[
                row | {"name": new.get(case_of(row), case_of(row))[1]} for row in self.failures
            ],
            case=self.case._replace(names=[new.get(case, case) for case in self.case.names]),
        )

    def values(self, counter: str | None) -> Values:
        return Values() if counter is None else self.counters.get(counter, Values())


def tabulate(result: Result) -> Table:
    return table_of(result.context, SampleReader().read(result.benchmarks), result.failures, [])


def table_of(
    context: Row, blocks: Iterable[list[Sample]], failures: list[Row], warnings: list[Remark]
) -> Table:
    # These have an entry for each streak of samples that share them.
    labels, lengths = [], []
    pairs: list[int | None] = []
    iterations: list[float | None] = []
    parts = defaultdict[str, list[Values]](list)
    for rows in (list(alike) for block in blocks for _, alike in groupby(block, type)):
        for field, name in rows[0].counters.items():
            parts[name].append(_present(rows, field, len(pairs)))
        for label, streak in groupby(map(_LABELS, rows)):
            labels.append(label)
            lengths.append(len(list(streak)))
        pairs += [row.pair for row in rows]
        iterations += [row.iterations for row in rows]

    def column(cells: Iterable[Hashable]) -> Labels:
        numbers, names = Labels.of(cells)
        return Labels(numbers.repeat(lengths), names)

    return Table(
        context,
        failures,
        warnings,
        column((label[0] or "", label[1]) for label in labels),
        column(label[2] for label in labels),
        column(label[4] if type(label[4]) is str else None for label in labels),
        np.fromiter(pairs, float),
        np.fromiter(iterations, float),
        _counters(parts, column(label[3] for label in labels), warnings),
    )


def _present(rows: list[Sample], field: str, first: int) -> Values:
    cells = list(map(attrgetter(field), rows))
    try:  # NumPy takes two thirds longer.
        values = np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
    except struct.error:
        samples = np.flatnonzero([cell is not None for cell in cells])
        return Values(first + samples, np.array(cells, float)[samples])
    return Values(np.arange(first, first + len(rows)), values)


@np.errstate(over="ignore")
def _counters(
    parts: dict[str, list[Values]], units: Labels, warnings: list[Remark]
) -> dict[str, Values]:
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
        if len(values):  # Else only rows that are not samples had it.
            counters["time" if key == "real_time" else key] = finite
    return counters
