"""Which case of one side is which of the other, and what became of the rest."""

import dataclasses
import functools
from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from compiler_opt.analysis.side import Indices, Mask, Side, numbered
from compiler_opt.results.model import Row

SIDES = ("base", "exp")

_Case = tuple[str, str]  # (executable, name)
_NOT_RUN = ("skipped", "missing")


@dataclasses.dataclass(frozen=True)
class Matching:
    """The cases that have samples on both sides, numbered in the baseline's order."""

    names: list[str]
    executables: tuple[list[str], list[str]]
    case_of_sample: tuple[Indices, Indices]  # -1 for a sample of any other case.
    failed: Mask
    failures: list[Row]
    unmatched: list[Row]
    warnings: list[str]

    @functools.cached_property
    def shown_executables(self) -> list[str]:
        return [base or exp for base, exp in zip(*self.executables, strict=True)]


class _Cases:
    def __init__(self, side: Side) -> None:
        executable, executables = _numbered_texts(side, "executable")
        name, names = _numbered_texts(side, "name")
        self.of_sample, keys = pd.factorize(executable * len(names) + name)
        of_executable, of_name = np.divmod(keys, max(len(names), 1))
        cases = zip(executables[of_executable].tolist(), names[of_name].tolist(), strict=True)
        self.sampled: dict[_Case, int] = {case: index for index, case in enumerate(cases)}
        self.executables = set(executables)
        self.failures = side.failures
        self.failed = dict.fromkeys(map(_case_of, side.failures))
        self.all = {**self.sampled, **self.failed}
        self.uses = Counter(name for _, name in self.all)
        self.by_name = {case[1]: case for case in self.all if self.uses[case[1]] == 1}

    def twin(self, case: _Case, other: "_Cases") -> _Case | None:
        if case in other.all:
            return case
        return other.by_name.get(case[1]) if case[1] and self.uses[case[1]] == 1 else None

    def passed(self, case: _Case) -> bool:
        """A failure without a name is that of a whole executable."""
        ran = case in self.sampled if case[1] else case[0] in self.executables
        return ran and case not in self.failed


def match_cases(base_side: Side, exp_side: Side) -> Matching:
    base, exp = _Cases(base_side), _Cases(exp_side)
    twins = [
        (case, twin)
        for case in base.sampled
        if (twin := base.twin(case, exp)) is not None and twin in exp.sampled
    ]
    failures, unmatched, warnings = [], [], []
    for side, own, other in zip(SIDES, (base, exp), (exp, base), strict=True):
        failures += [_describe(failure, side, own, other) for failure in own.failures]
        alone = [case for case in own.sampled if own.twin(case, other) is None]
        unmatched += [{"side": side, "executable": case[0], "name": case[1]} for case in alone]
        if unclear := [name for _, name in alone if own.uses[name] > 1 and name in other.uses]:
            warnings.append(
                f"{side}: names that several executables use, such as '{unclear[0]}', "
                "are matched only where the executable is the same"
            )
    failures.sort(key=lambda row: (not row["possible_miscompile"], row["status"] in _NOT_RUN))
    base_cases, exp_cases = [case for case, _ in twins], [twin for _, twin in twins]
    return Matching(
        names=[name for _, name in base_cases],
        executables=([case[0] for case in base_cases], [case[0] for case in exp_cases]),
        case_of_sample=(_renumber(base, base_cases), _renumber(exp, exp_cases)),
        failed=np.array([a in base.failed or b in exp.failed for a, b in twins], dtype=bool),
        failures=failures,
        unmatched=unmatched,
        warnings=warnings,
    )


def _numbered_texts(side: Side, column: str) -> tuple[Indices, NDArray[np.object_]]:
    numbers, texts = numbered(side.samples[column])
    if None in texts:
        numbers, texts = numbered(side.samples[column].astype(object).fillna(""))
    return numbers, np.array(texts, dtype=object)


def _case_of(failure: Row) -> _Case:
    return failure.get("executable") or "", failure.get("name") or ""


def _describe(failure: Row, side: str, own: _Cases, other: _Cases) -> Row:
    case, status = _case_of(failure), failure.get("status") or "failed"
    return {
        "side": side,
        "executable": case[0],
        "name": case[1],
        "status": status,
        "message": failure.get("message") or "",
        "possible_miscompile": status not in _NOT_RUN
        and other.passed(own.twin(case, other) or case),
    }


def _renumber(cases: _Cases, matched: list[_Case]) -> Indices:
    numbers = np.full(len(cases.sampled), -1, dtype=np.intp)
    numbers[[cases.sampled[case] for case in matched]] = np.arange(len(matched))
    return numbers[cases.of_sample]
