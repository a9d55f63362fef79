"""Which case of one side is which of the other, and what became of the rest."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from compiler_opt.results.model import Case, Row, case_of
from compiler_opt.results.remarks import Remark, remark
from compiler_opt.results.table import Indices, Labels, Mask, Table

SIDES = ("base", "exp")
Sides = tuple[Table, Table]

_NOT_RUN = ("skipped", "missing")


@dataclasses.dataclass(frozen=True)
class Matching:
    """The cases that have samples on both sides, numbered in the baseline's order."""

    cases: list[Case]
    exp_names: list[str]  # A lone program may have another name in the experiment.
    executables: Labels  # Each case's executable in the baseline and in the experiment.
    case_of_sample: tuple[Indices, Indices]  # -1 for a sample of any other case.
    failed: Mask
    failures: list[Row]
    unmatched: list[Row]
    warnings: list[Remark]

    def named(self, numbers: Iterable[int]) -> tuple[str | Remark, ...]:
        """Names those cases, with the executable where several use the name."""
        users = Counter(name for _, name in self.cases)
        cases = (self.cases[number] for number in numbers)
        return tuple(remark("case_in", n, own) if users[n] > 1 else n for own, n in cases)


def lone_program(cases: Collection[Case]) -> Case | None:
    """The only case, if it is a whole program. It matches another such, whatever their names."""
    return next((case for case in cases if case[0] == case[1]), None) if len(cases) == 1 else None


class _Cases:
    def __init__(self, side: Table) -> None:
        self.side = side
        self.sampled: dict[Case, int] = {case: index for index, case in enumerate(side.case.names)}
        self.executables = {executable for executable, _ in self.sampled}
        self.failed = dict.fromkeys(map(case_of, side.failures))
        self.all = {**self.sampled, **self.failed}

    @functools.cached_property
    def by_name(self) -> dict[str, Case | None]:
        """Maps each name to its case, or to None if several executables use the name."""
        found: dict[str, Case | None] = {}
        for case in self.all:
            found[case[1]] = None if case[1] in found else case
        return found

    def twin(self, case: Case, other: "_Cases") -> Case | None:
        if case in other.all:
            return case
        if lone_program(self.all) and (program := lone_program(other.all)):
            return program
        return other.by_name.get(case[1]) if case[1] and self.by_name[case[1]] else None

    def passed(self, case: Case) -> bool:
        ran = case in self.sampled if case[1] else case[0] in self.executables
        return ran and case not in self.failed

    def renumbered(self, matched: list[Case]) -> Indices:
        numbers = np.full(len(self.sampled), -1, dtype=np.intp)
        numbers[[self.sampled[case] for case in matched]] = np.arange(len(matched))
        return numbers[self.side.case.numbers]


def match_cases(sides: Sides) -> Matching:
    base, exp = map(_Cases, sides)
    twins = {case: twin for case in base.sampled if (twin := base.twin(case, exp)) in exp.sampled}
    failures, unmatched, warnings = [], [], []
    for side, own, other in zip(SIDES, (base, exp), (exp, base), strict=True):
        failures += [_describe(failure, side, own, other) for failure in own.side.failures]
        alone = [c for c in own.sampled if c not in other.all and not own.twin(c, other)]
        unmatched += [{"side": side, "executable": case[0], "name": case[1]} for case in alone]
        if unclear := [
            name for _, name in alone if not own.by_name[name] and name in other.by_name
        ]:
            warnings.append(remark("about", side, remark("unclear_names", unclear[0])))
    failures.sort(key=lambda row: (not row["possible_miscompile"], row["status"] in _NOT_RUN))
    return Matching(
        [(a[0] or b[0], a[1]) for a, b in twins.items()],
        [name for _, name in twins.values()],
        Labels.of((a[0], b[0]) for a, b in twins.items()),
        (base.renumbered(list(twins)), exp.renumbered(list(twins.values()))),
        np.array([a in base.failed or b in exp.failed for a, b in twins.items()], dtype=bool),
        failures,
        unmatched,
        warnings,
    )


def _describe(failure: Row, side: str, own: _Cases, other: _Cases) -> Row:
    case, status = case_of(failure), failure.get("status") or "failed"
    return {
        "side": side,
        "executable": case[0],
        "name": case[1],
        "status": status,
        "message": failure.get("message") or "",
        "possible_miscompile": status not in _NOT_RUN
        and other.passed(own.twin(case, other) or case),
    }
