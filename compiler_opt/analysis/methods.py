"""How each side measured a counter, and where the two are not alike."""

import dataclasses

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.analysis.cases import Matching
from compiler_opt.analysis.counters import Selected, is_time
from compiler_opt.analysis.side import Floats, Indices, Mask, Side
from compiler_opt.analysis.traits import declared
from compiler_opt.results.model import Row

_DETERMINISTIC = ("exact", "valgrind")
_FIXED_ITERATIONS = (*_DETERMINISTIC, "perf")


@dataclasses.dataclass(frozen=True)
class Methods:
    exact: Mask  # An entry a case.
    unlike: NDArray[np.object_]  # Why the sides cannot be compared, or "".
    descriptions: list[str]
    engines: frozenset[str | None] = frozenset()


@dataclasses.dataclass(frozen=True)
class _Method:
    engine: str | None
    region: str | None
    event: str | None
    substitute: str | None
    unit: str | None
    exact: bool

    def __str__(self) -> str:
        parts = [
            f"{self.engine} engine" if self.engine else "engine not recorded",
            self.region and f"{self.region} region",
            self.event and f"event {self.event}",
            self.substitute and f"event missing, so '{self.substitute}' was counted instead",
        ]
        return ", ".join(filter(None, parts))


def compare_methods(
    sides: tuple[Side, Side], matching: Matching, counter: Selected, measured: Mask
) -> Methods:
    """`measured` marks the cases that have the counter at all."""
    (base, of_base), (exp, of_exp) = (
        _methods(side, column or counter.name, executables)
        for side, column, executables in zip(
            sides, counter.columns, matching.executables, strict=True
        )
    )
    exact = np.zeros(len(measured), dtype=bool)
    unlike = np.full(len(measured), "", dtype=object)
    descriptions: list[str] = []
    engines: set[str | None] = set()
    fixed = None
    combination = of_base * len(exp) + of_exp
    for code in pd.unique(combination[measured]):
        a, b, cases = base[code // len(exp)], exp[code % len(exp)], combination == code
        exact[cases] = a.exact and b.exact
        engines |= {a.engine, b.engine}
        if a == b and not a.engine and all(side.ours.get("counters") for side in sides):
            descriptions.append("as the benchmark reports it")  # Or it would be among our counters.
        else:
            descriptions += [str(a)] if a == b else [f"base: {a}", f"exp: {b}"]
        if difference := _difference(a, b):
            unlike[cases] = difference
        elif a.engine in _FIXED_ITERATIONS and a.region != "executable":
            fixed = _iterations_differ(sides, matching, counter) if fixed is None else fixed
            unlike[cases & fixed] = "unlike fixed iterations"
    return Methods(exact, unlike, list(dict.fromkeys(descriptions)), frozenset(engines))


def _methods(side: Side, counter: str, executables: list[str]) -> tuple[list[_Method], Indices]:
    """The distinct methods, and the one that each case has."""
    usual = {"engine": "time", "region": "loop"} if is_time(counter) else {}
    # cpu_time comes from the same run as time.
    counter = "time" if counter == "cpu_time" else counter
    usual |= declared(side.ours, counter)
    numbers = {_method(usual): 0}
    overridden = {
        name: numbers.setdefault(_method(usual | override), len(numbers))
        for name, executable in (side.ours.get("executables") or {}).items()
        if (override := declared(executable or {}, counter))
    }
    return list(numbers), np.array([overridden.get(name, 0) for name in executables], np.intp)


def _method(fields: Row) -> _Method:
    engine, noisy = fields.get("engine"), fields.get("noisy")
    return _Method(
        engine,
        fields.get("region"),
        fields.get("event") if engine == "perf" else None,
        fields.get("substitute"),
        fields.get("unit"),
        exact=engine in _DETERMINISTIC if noisy is None else not noisy,
    )


def _difference(base: _Method, exp: _Method) -> str:
    for field in ("engine", "region", "substitute", "event"):
        a, b = getattr(base, field) or "none recorded", getattr(exp, field) or "none recorded"
        if a.lower() != b.lower():
            return f"unlike {field}s ({a} against {b})"
    if base.unit and exp.unit and base.unit != exp.unit:
        return f"unlike units ({base.unit} against {exp.unit})"
    return ""


def _iterations_differ(sides: tuple[Side, Side], matching: Matching, counter: Selected) -> Mask:
    base, exp = (
        _iteration_range(side, column, cases, len(matching.names))
        for side, column, cases in zip(sides, counter.columns, matching.case_of_sample, strict=True)
    )
    differ: Mask = np.abs(base - exp).sum(axis=0) > 0  # False where either is unknown.
    return differ


def _iteration_range(side: Side, column: str | None, cases: Indices, count: int) -> Floats:
    # The rows come first, because a benchmark's own Iterations() overrides what was asked for.
    asked = declared(side.ours, column or "").get("iterations") or np.nan
    iterations = side.values("iterations")
    iterations[np.isnan(iterations)] = asked
    iterations[np.isnan(side.values(column))] = np.nan
    return side.ranges(iterations, cases, count)
