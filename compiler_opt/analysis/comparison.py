"""Compares two results. docs/statistics.md explains the method."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from compiler_opt.analysis import code
from compiler_opt.analysis.cases import SIDES, Matching, match_cases
from compiler_opt.analysis.concerns import (
    concerns_of,
    dead_counter,
    uncounted_work,
    unlike_machines,
)
from compiler_opt.analysis.concerns import count_of as count_of
from compiler_opt.analysis.counters import select_counters
from compiler_opt.analysis.estimate import Estimates, Samples, pair_numbers
from compiler_opt.analysis.methods import compare_methods
from compiler_opt.analysis.side import Mask, Side, tabulate
from compiler_opt.analysis.summary import summarize
from compiler_opt.analysis.traits import traits_of
from compiler_opt.analysis.verdicts import judge
from compiler_opt.results.model import Result, Row

_COLUMNS = ["counter", "base", "exp", "change", "ci_low", "ci_high", "verdict", "reason"]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """docs/results.md lists the fields of each part."""

    variants: tuple[str, str]
    rows: pd.DataFrame  # Ordered by case, then by counter.
    summary: list[Row]
    failures: list[Row]
    unmatched: list[Row]
    warnings: list[str]
    external_calls: list[Row] = dataclasses.field(default_factory=list)
    complete: bool = True  # Neither run was cut short.
    repeats: Mask | None = None  # Rows that repeat an executable's value for another of its cases.

    @functools.cached_property
    def shown(self) -> pd.DataFrame:
        """The rows for people: an executable's own counters come once, last and without a name."""
        own = [entry["counter"] for entry in self.summary if entry.get("per_executable")]
        if self.repeats is None or not own:
            return self.rows
        whole = self.rows["counter"].isin(own)
        parts = self.rows[~whole], self.rows[whole & ~self.repeats].assign(name="")
        return pd.concat(parts, ignore_index=True)

    @functools.cached_property
    def case_count(self) -> int:
        return len(self.rows[["executable", "name"]].drop_duplicates())


def compare_results(base: Result, exp: Result, counters: Sequence[str] | None = None) -> Comparison:
    return compare_sides(tabulate(base), tabulate(exp), counters)


# Logs of zeros and spreads of single samples are computed along with the rest, then masked.
@np.errstate(all="ignore")
def compare_sides(base: Side, exp: Side, counters: Sequence[str] | None = None) -> Comparison:
    sides = base, exp
    selected, warnings = select_counters(base, exp, counters)
    matching = match_cases(base, exp)
    pairs = pair_numbers(base, exp)
    same_code, copied = code.same_code(sides, matching)
    external_calls = code.external_calls(sides, matching)
    machines = list(unlike_machines(base, exp))
    tables, summary = [], []
    concerns: dict[str, list[str]] = defaultdict(list)
    for counter in selected:
        of_base, of_exp = (
            Samples.collect(matching.case_of_sample[i], pairs[i], sides[i].values(column))
            for i, column in enumerate(counter.columns)
        )
        estimates = Estimates(of_base, of_exp, len(matching.names))
        traits = traits_of(sides, counter, named=bool(counters))
        methods = compare_methods(sides, matching, counter, estimates.measured)
        verdicts = judge(
            counter.name,
            estimates,
            methods,
            matching.failed,
            higher=traits.higher_is_better,
            copied=copied,
            executables=matching.shown_executables if traits.per_executable else None,
        )
        table = verdicts.table.assign(counter=counter.name, repeat=~verdicts.counted)
        tables.append(table[estimates.measured])
        entry = summarize(counter.name, estimates, verdicts, traits.higher_is_better)
        summary.append(entry | vars(traits) | {"measured_by": methods.descriptions})

        noun = "executable" if traits.per_executable else "case"
        found = list(concerns_of(estimates, methods, verdicts, same_code, noun))
        found += dead_counter(methods, of_base, of_exp)
        if (estimates.measured & ~methods.exact).any():
            found += machines
        if external_calls and "exact" in methods.engines:
            found.append(uncounted_work(external_calls))
        for concern in found:
            concerns[concern].append(counter.name)

    warnings = [*side_warnings(base, exp), *matching.warnings, *warnings]
    warnings += [f"{', '.join(names)}: {concern}" for concern, names in concerns.items()]
    if not matching.names:
        warnings.append("no case has samples on both sides")
    elif not selected:
        warnings.append("the two sides have no counter in common")
    rows = _rows(tables, matching)
    repeats = rows.pop("repeat").to_numpy(dtype=bool)
    return Comparison(
        _variants(base, exp),
        rows,
        summary,
        matching.failures,
        matching.unmatched,
        warnings,
        external_calls,
        complete=base.complete and exp.complete,
        repeats=repeats,
    )


def side_warnings(base: Side, exp: Side) -> Iterator[str]:
    for label, side in zip(SIDES, (base, exp), strict=True):
        yield from (f"{label}: {warning}" for warning in own_warnings(side))


def own_warnings(side: Side) -> list[str]:
    return ["the run was interrupted or is still under way"] * (not side.complete) + side.warnings


def _rows(tables: list[pd.DataFrame], matching: Matching) -> pd.DataFrame:
    columns = [*_COLUMNS, "repeat"]
    rows = pd.concat(tables) if tables else pd.DataFrame(columns=columns)
    rows = rows[columns].sort_index(kind="stable")
    case = rows.index.to_numpy(dtype=np.intp)
    rows.insert(0, "executable", np.array(matching.shown_executables, dtype=object)[case])
    rows.insert(1, "name", np.array(matching.names, dtype=object)[case])
    return rows.reset_index(drop=True)


def _variants(base: Side, exp: Side) -> tuple[str, str]:
    names = base.ours.get("variant") or "base", exp.ours.get("variant") or "exp"
    return names if names[0] != names[1] else SIDES
