"""Compares two results. docs/how-it-works.md explains the method."""

import dataclasses
import functools
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat

import msgspec
import numpy as np

from compiler_opt.analysis.cases import SIDES, Matching, Sides, match_cases
from compiler_opt.analysis.code_facts import CodeFacts
from compiler_opt.analysis.counters import select_counters
from compiler_opt.analysis.estimate import Estimates, collect, pair_numbers
from compiler_opt.analysis.libraries import LibraryWork
from compiler_opt.analysis.methods import Methods
from compiler_opt.analysis.reps import with_fast_reps
from compiler_opt.analysis.summary import summarize
from compiler_opt.analysis.verdicts import (
    NOT_COUNTED,
    RESTS_ON_REPS,
    TOO_SHORT,
    WITHIN_NOISE,
    Verdicts,
)
from compiler_opt.results.fields import is_total
from compiler_opt.results.model import Case, Result, Row
from compiler_opt.results.private import are_equal
from compiler_opt.results.remarks import Count, Remark, remark
from compiler_opt.results.table import Floats, Mask, Table, tabulate
from compiler_opt.statistics import drift


class Change(msgspec.Struct, gc=False):
    """One counter of one case. A number is NaN where it is undefined."""

    number: int  # The case's index in Matching.cases.
    case: Case
    counter: str
    base: float
    exp: float
    change: float
    ci_low: float
    ci_high: float
    verdict: str
    reason: Remark | None
    repeat: bool  # Another case of its executable stands for this value.
    certain: bool  # It needed no test.
    with_fast_reps: float  # The change if rounds of `rep` cost the least that they can.

    @property
    def moved(self) -> bool:
        return self.verdict in ("better", "worse")

    @property
    def judged(self) -> bool:
        """Whether the samples decided the verdict, and not a failure or a lack of them."""
        return self.verdict != "inconclusive" or self.reason == WITHIN_NOISE

    @property
    def size(self) -> float:
        """Gives the size of the change. A change from 0 is larger than any other."""
        return math.inf if math.isnan(self.change) else abs(self.change)


@dataclasses.dataclass(frozen=True)
class Comparison:
    variants: tuple[str, str]
    sides: Sides
    matching: Matching
    changes: dict[str, list[Change]]  # By counter.
    summary: list[Row]  # docs/results.md lists the fields. Those in words are remarks here.
    warnings: list[Remark]
    external_calls: list[Row]
    by_block: list[str]  # The counters that `explain` can break down.
    # Cases in which the sides print or write unlike things that nothing has verified.
    other_output: list[Case]
    unchecked_output: list[Case]  # Those in which some of that cannot be compared.
    simulated: set[int]  # The cases, by number, in which the total speaks for `instructions`.

    @property
    def names(self) -> dict[str, str]:
        """Maps "base" and "exp" to the names of their variants."""
        return dict(zip(SIDES, self.variants, strict=True))

    @functools.cached_property
    def rows(self) -> list[Change]:
        """Lists all changes, ordered by case and then by counter."""
        return sorted(chain(*self.changes.values()), key=operator.attrgetter("number"))

    @functools.cached_property
    def case_count(self) -> int:
        return len({row.number for row in chain(*self.changes.values())})

    def shown(self, entry: Row) -> list[Change]:
        """A counter's rows for people: an executable's own value comes once, without a name."""
        rows = self.changes[entry["counter"]]
        if not entry["per_executable"]:
            return rows
        once = (row for row in rows if not row.repeat)
        return [msgspec.structs.replace(row, case=(row.case[0], "")) for row in once]


def sides_by_name(comparisons: Iterable[Comparison]) -> dict[str, Table]:
    """Gives each variant's table by its name, with the baseline first."""
    return dict(chain(*(zip(each.variants, each.sides, strict=True) for each in comparisons)))


def in_turns(counters: Iterable[Iterable[Change]]) -> list[Change]:
    """Orders changes with the largest first.

    The counters take turns, or the one that moves most would lead alone.
    """
    ranked = (enumerate(sorted(rows, key=lambda row: -row.size)) for rows in counters)
    turns = sorted(chain(*ranked), key=lambda turn: (turn[0], -turn[1].size, turn[1].number))
    return [row for _, row in turns]


def compare_results(base: Result, exp: Result, counters: Sequence[str] | None = None) -> Comparison:
    return compare_sides((tabulate(base), tabulate(exp)), counters)


# Logs of zeros and spreads of single samples are computed along with the rest, then masked.
@np.errstate(all="ignore")
def compare_sides(sides: Sides, counters: Sequence[str] | None = None) -> Comparison:
    sides = sides[0].public, sides[1].public
    selected, left_out = select_counters(sides, counters)
    matching = match_cases(sides)
    pairs = pair_numbers(sides)
    code = CodeFacts(sides, matching)
    libraries = LibraryWork(sides, matching, code)
    if libraries.simulated:
        selected.sort(key=lambda counter: not is_total(counter.name))
    machines, regimes = list(_machine_concerns(*sides)), list(_regime_concerns(*sides))
    allowance = drift.allowance(*(side.about.machine_speed for side in sides))
    if allowance is not None:  # Plain wall time also holds what other processes took.
        allowance += math.log1p(max(side.about.load or 0 for side in sides))
    changes, summary, by_block = {}, [], []
    concerns: dict[Remark, list[str]] = defaultdict(list)
    for counter in selected:
        # From here on, arrays hold only the cases that have this counter.
        whole = is_total(counter.name)
        cases, base, exp = (
            libraries.totals() if whole else collect(sides, matching, counter.columns)
        )
        estimates = Estimates(base, exp, pairs, len(cases))
        methods = Methods(sides, matching, counter, cases, base, exp)
        copied = code.copied[cases]
        estimates.drift = (allowance or 0) * methods.goes_by_a_clock
        if methods.moves_with_layout or methods.goes_by_a_clock:
            # Between two runs of one program, only the machine can have changed.
            again = code.run_twice[cases] & ~estimates.paired & ~np.isnan(estimates.exp)
            estimates.exp[again], copied = estimates.base[again], copied | again
        layouts = code.layouts[cases][~copied & methods.moves_with_layout].tolist()
        withheld = libraries.reasons(counter.name, methods.blind_to_prebuilt)[cases]
        fast = with_fast_reps(sides, matching, code, counter, cases, estimates)
        withheld[fast * (estimates.exp - estimates.base) < 0] = RESTS_ON_REPS
        # A PMU takes any event code, and counts nothing for one that it lacks.
        always_zero = methods.hardware and any(
            own.value.size and not own.value.any() for own in (base, exp)
        )
        if always_zero:
            withheld[:] = NOT_COUNTED
        verdicts = Verdicts(
            estimates,
            methods,
            failed=matching.failed[cases],
            other_output=code.other_output[cases],
            withheld=withheld,
            copied=copied,
            higher=counter.higher_is_better,
            many_layouts=max(layouts, default=1) > 1,
            executables=matching.executables.numbers[cases] if counter.per_executable else None,
        )
        changes[counter.name] = _changes(counter.name, cases.tolist(), matching, verdicts, fast)
        if whole:  # Those that only stand in for it have their own rows.
            own = libraries.has_total[cases]
            changes[counter.name] = list(compress(changes[counter.name], own))
        entry = summarize(counter, estimates, verdicts)
        entry["layouts"] = min(layouts, default=None)
        summary.append(entry | {"measured_by": methods.descriptions})

        noun = "executable" if counter.per_executable else "case"
        found = list(_concerns(estimates, methods, verdicts, code.same[cases], noun))
        if always_zero:
            found.append(remark("always_zero"))
        if not methods.exact.all():
            found += machines + regimes * methods.moves_with_machine
        if methods.blind_to_prebuilt:
            found += libraries.warnings(counter.name)
            by_block.append(counter.name)
        for concern in found:
            concerns[concern].append(counter.name)

    sides_of = defaultdict(list)
    for label, side in zip(SIDES, sides, strict=True):
        for warning in own_warnings(side):
            sides_of[warning].append(label)
    other_output = [matching.cases[at] for at in np.flatnonzero(code.other_output)]
    differing = matching.named(np.flatnonzero(code.other_output))
    warnings = [remark("outputs_differ", differing)] if differing else []
    if files := tuple(dict.fromkeys(chain(*code.other_files))):
        warnings.append(remark("files_differ", files))
    unchecked = np.flatnonzero(code.unchecked & ~code.other_output & ~matching.failed)
    if unchecked.size:
        warnings.append(remark("answers_vary", matching.named(unchecked)))
    warnings += [remark("about", tuple(labels), warning) for warning, labels in sides_of.items()]
    warnings += matching.warnings + left_out
    warnings += [remark("about", tuple(names), concern) for concern, names in concerns.items()]
    if not matching.cases or not selected:
        warnings.append(remark("no_counters" if matching.cases else "no_cases"))
    names = sides[0].about.variant or "base", sides[1].about.variant or "exp"
    variants = names if names[0] != names[1] else SIDES
    return Comparison(
        variants,
        sides,
        matching,
        changes,
        summary,
        warnings,
        code.external_calls,
        by_block,
        other_output,
        [matching.cases[at] for at in unchecked],
        libraries.simulated,
    )


def own_warnings(side: Table) -> list[Remark]:
    executables = defaultdict(list)
    for name in side.about.executables or ():
        for text in side.about.executable(name).warnings or ():
            executables[text].append(name)
    found = [remark("of_executables", tuple(names), text) for text, names in executables.items()]
    return [remark("unfinished")] * (side.about.complete is False) + side.warnings + found


def _changes(
    counter: str, cases: list[int], matching: Matching, verdicts: Verdicts, fast: Floats
) -> list[Change]:
    columns = (
        *verdicts.numbers,
        verdicts.verdict,
        verdicts.reason,
        ~verdicts.counted,
        verdicts.certain,
        fast,
    )
    names = map(matching.cases.__getitem__, cases)
    return list(map(Change, cases, names, repeat(counter), *(each.tolist() for each in columns)))


def _concerns(
    estimates: Estimates, methods: Methods, verdicts: Verdicts, same_code: Mask, noun: str
) -> Iterator[Remark]:
    """Yields the warnings about one counter. `noun` names what has one value of it."""
    for unlike, number in Counter(filter(None, methods.unlike[verdicts.counted])).items():
        if unlike.kind == "unlike_definitions":
            yield remark("redefined", *unlike.facts, Count(number, noun))
        else:
            yield remark("not_alike", unlike, Count(number, noun))
    may_drift = methods.moves_with_machine and not estimates.drift
    for kind, which in {
        "counts_vary": methods.exact & estimates.vary,
        "needs_repetitions": ~verdicts.certain & (estimates.fewest == 1),
        "unpaired": verdicts.tested & ~estimates.paired & may_drift,
        "too_short_in": np.array([each == TOO_SHORT for each in verdicts.reason], bool),
        "same_code_twice": verdicts.tested & same_code,
    }.items():
        if number := int((which & verdicts.counted).sum()):
            yield remark(kind) if kind == "unpaired" else remark(kind, Count(number, noun))
    if estimates.drift and (verdicts.tested & ~estimates.paired).any():
        yield remark("drift_allowed", float(np.expm1(estimates.drift)))


def _machine_concerns(base: Table, exp: Table) -> Iterator[Remark]:
    """Yields warnings about the machines, which matter only to noisy counters."""
    if base.about.cpu and exp.about.cpu and base.about.cpu != exp.about.cpu:
        yield remark("other_machines", "CPUs", str(base.about.cpu), str(exp.about.cpu))
    if base.hosts and exp.hosts and are_equal(base.hosts, exp.hosts) is False:
        yield remark("other_machines", "hosts", tuple(base.hosts), tuple(exp.hosts))


def _regime_concerns(base: Table, exp: Table) -> Iterator[Remark]:
    shares = [side.about.busy_sibling for side in (base, exp)]
    if mixed := [share for share in shares if share is not None and 0.2 <= share <= 0.8]:
        yield remark("mixed_regimes", mixed[0])
    if shares[0] is not None and shares[1] is not None and abs(shares[0] - shares[1]) > 0.5:
        yield remark("unlike_regimes", *shares)
