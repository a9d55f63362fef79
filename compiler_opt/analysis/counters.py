"""Which counters to compare, and under which of their names."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from compiler_opt.analysis.cases import SIDES, Sides
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.results.fields import (
    EXTERNAL_CALLS,
    TOTAL_INSTRUCTIONS,
    is_named_as_rate,
    is_time,
    is_total,
    spelling,
)
from compiler_opt.results.remarks import Remark, remark
from compiler_opt.results.table import Table

_SAMPLES_TRIED = 200  # This many of each side are enough to tell a rate.


@dataclasses.dataclass(frozen=True)
class SelectedCounter:
    name: str
    columns: tuple[str | None, str | None]  # Each side's own spelling.
    unit: str
    higher_is_better: bool
    per_executable: bool  # Every case of an executable carries the same value.
    automatic: bool  # Neither the run nor the comparison was asked for it.


def select_counters(
    sides: Sides, asked: Sequence[str] | None
) -> tuple[list[SelectedCounter], list[Remark]]:
    """Gives the counters to compare, and warnings about those that are left out."""
    known = _known(sides[0]), _known(sides[1])
    names = [asked] if isinstance(asked, str) else asked
    # cpu_time nearly repeats time, so it is compared only on request.
    names = names or [name for name in known[0] | known[1] if name != "cpu_time"]
    # The total speaks for counts that leave out libraries, so it goes wherever they go.
    if asked and all(spelling(TOTAL_INSTRUCTIONS, each) for each in known):
        blind = any(sides[0].about.method(name).blind_to_prebuilt for name in names)
        names = [*names, *[TOTAL_INSTRUCTIONS] * blind]
    selected: dict[tuple[str | None, str | None], SelectedCounter] = {}
    warnings = []
    for name in names:
        columns = spelling(name, known[0]), spelling(name, known[1])
        # A side whose every case failed has no counters to show, and its failures say why.
        lacking = [side for side in (0, 1) if columns[side] is None and sides[side].case.names]
        if asked and columns == (None, None) and any(known):
            raise _unknown(name, "either result", known[0] | known[1])
        if asked and lacking:
            raise _unknown(name, SIDES[lacking[0]], known[lacking[0]])
        if lacking:
            if not is_total(name) or not sides[1 - lacking[0]].about.method(name).automatic:
                warnings.append(remark("lacks_counter", name, SIDES[lacking[0]]))
        elif columns not in selected:
            selected[columns] = _selected(sides, name, columns, bool(asked))
    return list(selected.values()), warnings


def _selected(
    sides: Sides, name: str, columns: tuple[str | None, str | None], asked: bool
) -> SelectedCounter:
    base, exp = (side.about.method(name) for side in sides)
    return SelectedCounter(
        name,
        columns,
        unit="ns" if is_time(name) else base.unit or exp.unit or "",
        higher_is_better=higher_is_better(sides, name),
        per_executable=(base.region or exp.region) == "executable",
        automatic=(base.automatic or exp.automatic) and not asked and not is_total(name),
    )


def higher_is_better(sides: Sequence[Table], counter: str) -> bool:
    methods = [side.about.method(counter) for side in sides]
    for method in methods:
        if method.higher_is_better is not None:
            return method.higher_is_better
    is_own = not any(method.engine for method in methods)  # The benchmark reports it.
    return is_named_as_rate(counter) or (is_own and _falls_as_time_rises(sides, counter))


def _falls_as_time_rises(sides: Sequence[Table], counter: str) -> bool:
    """Google Benchmark's files do not say which counters are rates, but a rate is work / time."""
    for clock in ("cpu_time", "time"):
        by_case = defaultdict[str, list[tuple[float, float]]](list)
        for side in sides:
            own, times = side.values(spelling(counter, side.counters)), side.values(clock)
            samples, *places = np.intersect1d(
                own.samples[:_SAMPLES_TRIED], times.samples, return_indices=True
            )
            rows = side.case.numbers[samples], own.values[places[0]], times.values[places[1]]
            for case, value, time in zip(*rows, strict=True):
                if value > 0 and time > 0:
                    by_case[side.case.names[case][1]].append((time, value * time))
        spreads = [np.ptp(np.log(rows), axis=0) for rows in by_case.values()]
        steady = [of_work < of_time / 100 for of_time, of_work in spreads if of_time > 0]
        if 2 * sum(steady) > len(steady):
            return True
    return False


def _known(side: Table) -> dict[str, None]:
    """Lists a side's counters in the order that its run asked for, even those with no sample."""
    declared = [spelling(name, side.counters) or name for name in side.about.counters or {}]
    # The exact engine always records external_calls, for the warning about them.
    hidden = EXTERNAL_CALLS if side.context.get("optbench") else None
    return dict.fromkeys(declared + [name for name in side.counters if name != hidden])


def _unknown(name: str, where: str, known: Collection[str]) -> UsageError:
    listed = ", ".join(known) or "none"
    return UsageError(
        f"There is no counter {name!r} in {where}.{did_you_mean(name, known)} Counters: {listed}."
    )
