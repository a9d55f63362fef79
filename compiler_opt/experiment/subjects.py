"""Finds out what there is to measure in a variant's builds."""

import collections
import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt import console
from compiler_opt.engines.base import Pass
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.experiment.builds import Build
from compiler_opt.experiment.config import Measurement
from compiler_opt.experiment.record import WHOLE_PROGRAM, Record, describe_counters
from compiler_opt.files import file_hash
from compiler_opt.harnesses.base import CannotListError, Harness
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.selection import Selected, select

_MAX_HINTS = 3  # Each looks through every case.


@dataclasses.dataclass(frozen=True)
class Subject:
    """A variant, built."""

    label: dict[str, Any]  # Goes into the result's context.
    builds: Mapping[bool, Build]  # By whether it is instrumented.
    output: Path | None


@dataclasses.dataclass(frozen=True)
class Listing:
    """One executable of one variant."""

    programs: Mapping[bool, Program]  # By whether it is instrumented.
    harness: Harness
    cases: list[str]  # As the executable lists them.
    chosen: dict[int, str]  # Index into `cases`, and the case's name in the result.
    record: Record


def list_subjects(
    subjects: Sequence[Subject], records: Sequence[Record], settings: Measurement
) -> list[list[Listing]]:
    """For each executable, its listing in every variant that has it."""
    pairs = [
        (programs, record)
        for subject, record in zip(subjects, records, strict=True)
        for programs in _programs(subject).values()
    ]
    by_name: dict[str, list[Listing]] = {}
    failed = False
    with console.progress("Listing cases") as advance:
        for done, (programs, record) in enumerate(pairs):
            advance(done, len(pairs))
            program = next(iter(programs.values()))
            harness = harness_of(program)
            try:
                cases = harness.list_cases(program, settings.limits)
            except CannotListError as error:
                failure = {"status": error.status, "message": str(error), "output": error.output}
                record.add_failure(program.name, WHOLE_PROGRAM, failure)
                failed = True
                continue
            chosen = _choose(cases, settings.filter)
            if program.selection is not None:
                selected = select(cases, program.selection)
                wanted = _choose(selected.missing_names, settings.filter).values()
                selected = dataclasses.replace(selected, missing_names=list(wanted))
                failed |= _report_absent(program, selected, cases, record)
                chosen = {i: chosen[i] for i in sorted(selected.indices) if i in chosen}
            listing = Listing(programs, harness, cases, chosen, record)
            by_name.setdefault(program.name, []).append(listing)

    listings = [listing for group in by_name.values() for listing in group]
    if not failed and not any(listing.chosen for listing in listings):
        raise _nothing_chosen([case for each in listings for case in each.cases], settings.filter)
    return list(by_name.values())


def describe(subject: Subject, passes: Sequence[Pass], settings: Measurement) -> dict[str, Any]:
    """All that is needed to repeat the measurement."""
    build = next(iter(subject.builds.values()))
    context = {**subject.label, **build.made_with}
    if build.decisions is not None:
        context["advisor"] = {**context["advisor"], "decisions": build.decisions}
    executables: dict[str, Any] = {}
    for name, programs in _programs(subject).items():
        program = programs.get(False) or programs[True]
        harness = harness_of(program)
        regions = {key: harness.region(each) for key, each in programs.items()}
        if "process" in regions.values():
            console.warn(f"No region can be found in {name}, so the whole process counts.")
        counters = describe_counters(passes, regions, settings.iterations)
        executables[name] = entry = {"sha256": file_hash(program.path), "harness": harness.name}
        entry.update(harness.describe(program))
        if True in programs:
            entry["instrumented_sha256"] = file_hash(programs[True].path)
        if name in build.profiles:
            entry["profile_sha256"] = build.profiles[name]
        if context.setdefault("counters", counters) != counters:
            executables[name] = {**entry, "counters": counters}
        _check_countable(harness, programs, passes)
    return {
        **context,
        "settings": settings.model_dump(mode="json", include=set(Measurement.model_fields)),
        "executables": executables,
    }


def _check_countable(
    harness: Harness, programs: Mapping[bool, Program], passes: Sequence[Pass]
) -> None:
    for counting in passes:
        if counting.timed or counting.of_executable:
            continue
        if why := harness.why_not_countable(programs[counting.instrumented]):
            raise UsageError(f"Cannot count '{counting.counters[0].name}': {why}.")


def _programs(subject: Subject) -> dict[str, dict[bool, Program]]:
    programs: dict[str, dict[bool, Program]] = {}
    for instrumented, build in subject.builds.items():
        for program in build.programs:
            programs.setdefault(program.name, {})[instrumented] = program
    return programs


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


def _report_absent(program: Program, selected: Selected, cases: list[str], record: Record) -> bool:
    """Whether any name is missing."""
    if selected.unmatched_patterns:
        console.warn(f"{program.name} has no case like {', '.join(selected.unmatched_patterns)}")
    for number, name in enumerate(selected.missing_names):
        hint = did_you_mean(name, cases) if number < _MAX_HINTS else ""
        message = f"the executable does not list it.{hint}"
        record.add_failure(program.name, name, {"status": "missing", "message": message})
    return bool(selected.missing_names)


def _nothing_chosen(cases: Sequence[str], pattern: str | None) -> UsageError:
    if not cases or not pattern:
        return UsageError("There is nothing to measure: no case is listed and selected.")
    hint = did_you_mean(pattern, cases) or f" The first is '{cases[0]}'."
    if pattern in cases:
        hint = f" It is a regular expression: write '{re.escape(pattern)}'."
    return UsageError(f"The filter '{pattern}' matches none of the {len(set(cases))} cases.{hint}")
