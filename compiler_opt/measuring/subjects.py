"""Finds out what there is to measure in a variant's builds."""

import collections
import dataclasses
import functools
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.engines.base import Pass
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.experiment.config import Measurement
from compiler_opt.harnesses.base import CannotListError, Harness, Limits
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.selection import Selected, select
from compiler_opt.measuring.ledger import WHOLE_PROGRAM, Ledger
from compiler_opt.model.build import Build
from compiler_opt.model.program import Program
from compiler_opt.results.profiles import ProfileWriter
from compiler_opt.support import console

_MAX_HINTS = 3  # Each looks through every case.


@dataclasses.dataclass(frozen=True)
class Subject:
    """A variant, built."""

    label: dict[str, Any]  # Goes into the result's context.
    builds: Mapping[bool, Build]  # By whether it is instrumented.
    output: Path | None
    directories: Mapping[bool, Path] = dataclasses.field(default_factory=dict)  # Of the builds.
    mirror_of: Path | None = None  # If its programs run in a scratch copy of this folder.

    @property
    def file(self) -> Path | None:
        """The output, unless it is a pipe or a terminal, which is written once."""
        output = self.output
        return output if output and (output.is_file() or not output.exists()) else None

    @property
    def programs(self) -> dict[str, dict[bool, Program]]:
        programs: dict[str, dict[bool, Program]] = {}
        for instrumented, build in self.builds.items():
            for program in build.programs:
                programs.setdefault(program.name, {})[instrumented] = program
        return programs


@dataclasses.dataclass(eq=False)
class Listing:
    """One executable of one variant."""

    programs: Mapping[bool, Program]  # By whether it is instrumented.
    harness: Harness
    cases: list[str]  # As the executable lists them.
    chosen: dict[int, str]  # Index into `cases`, and the case's name in the result.
    ledger: Ledger
    start_up_seconds: float = 0.0
    profiles: ProfileWriter | None = None

    @functools.cached_property
    def index_of(self) -> dict[str, int]:
        return {name: index for index, name in self.chosen.items()}

    def has(self, counting: Pass) -> bool:
        """Whether the pass is to measure it."""
        if not counting.of_executable:
            return self.ledger.twin is None
        # A script has no code size, which is an error only if it was asked for.
        optional = any(counter.traits.get("automatic") for counter in counting.counters)
        return not optional or self.programs[False].facts[0].elf


def list_subjects(
    subjects: Sequence[Subject], ledgers: Sequence[Mapping[str, Ledger]], settings: Measurement
) -> list[list[Listing]]:
    """For each executable, its listing in every variant that has it."""
    pairs = [
        (programs, own[name])
        for subject, own in zip(subjects, ledgers, strict=True)
        for name, programs in subject.programs.items()
    ]
    by_name: dict[str, list[Listing]] = {}
    failed = False
    with console.progress("Listing cases") as advance:
        for done, (programs, ledger) in enumerate(pairs):
            advance(done, len(pairs))
            program = next(iter(programs.values()))
            harness = harness_of(program)
            try:
                cases, seconds = _list(harness, program, ledger, settings.limits)
            except CannotListError as error:
                failure = {"status": error.status, "message": str(error), "output": error.output}
                ledger.failures[WHOLE_PROGRAM] = failure
                failed = True
                continue
            chosen = _choose(cases, settings.filter)
            if program.selection is not None:
                selected = select(cases, program.selection)
                wanted = _choose(selected.missing_names, settings.filter).values()
                selected = dataclasses.replace(selected, missing_names=list(wanted))
                failed |= _report_absent(program, selected, cases, ledger)
                chosen = {i: chosen[i] for i in sorted(selected.indices) if i in chosen}
            ledger.order = list(chosen.values())
            listing = Listing(programs, harness, cases, chosen, ledger, seconds)
            by_name.setdefault(program.name, []).append(listing)

    listings = [listing for group in by_name.values() for listing in group]
    if not failed and not any(listing.chosen for listing in listings):
        raise _nothing_chosen([case for each in listings for case in each.cases], settings.filter)
    return list(by_name.values())


def _list(
    harness: Harness, program: Program, ledger: Ledger, limits: Limits
) -> tuple[list[str], float]:
    """Once for the same code, and not again on a resume. Gives the seconds that it took, too."""
    owner = ledger.twin or ledger
    if owner.listing is None:
        started = time.monotonic()
        cases = harness.list_cases(program, limits)
        owner.add_listing(cases, time.monotonic() - started)
    assert owner.listing is not None
    return owner.listing


def _choose(cases: Sequence[str], pattern: str | None) -> dict[int, str]:
    """A name that is registered again gets a number, so that its samples are not pooled."""
    seen = collections.Counter[str]()
    matches = re.compile(pattern or "").search
    chosen = {}
    for index, case in enumerate(cases):
        seen[case] += 1
        if matches(case):
            chosen[index] = case if seen[case] == 1 else f"{case} #{seen[case]}"
    return chosen


def _report_absent(program: Program, selected: Selected, cases: list[str], ledger: Ledger) -> bool:
    """Whether any name is missing."""
    if selected.unmatched_patterns:
        console.warn(f"{program.name} has no case like {', '.join(selected.unmatched_patterns)}")
    for number, name in enumerate(selected.missing_names):
        hint = did_you_mean(name, cases) if number < _MAX_HINTS else ""
        message = f"the executable does not list it.{hint}"
        ledger.failures[name] = {"status": "missing", "message": message}
    return bool(selected.missing_names)


def _nothing_chosen(cases: Sequence[str], pattern: str | None) -> UsageError:
    if not cases or not pattern:
        return UsageError("There is nothing to measure: no case is listed and selected.")
    hint = did_you_mean(pattern, cases) or f" The first is '{cases[0]}'."
    if pattern in cases:
        hint = f" It is a regular expression: write '{re.escape(pattern)}'."
    return UsageError(f"The filter '{pattern}' matches none of the {len(set(cases))} cases.{hint}")
