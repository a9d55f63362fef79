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
from compiler_opt.harnesses.base import CannotListError, Harness, Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.selection import Selected, select
from compiler_opt.measuring.samples import WHOLE_PROGRAM, Samples
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.build import Build
from compiler_opt.model.program import Program
from compiler_opt.results.profiles import ProfileWriter
from compiler_opt.support import console

_MAX_HINTS = 3  # Each looks through every case.


@dataclasses.dataclass(frozen=True)
class BuiltVariant:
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
class Executable:
    """One executable of one variant."""

    programs: Mapping[bool, Program]  # By whether it is instrumented.
    harness: Harness
    cases: list[str]  # As the executable lists them.
    chosen: dict[int, str]  # Index into `cases`, and the case's name in the result.
    samples: Samples
    start_up_seconds: float = 0.0
    profiles: ProfileWriter | None = None

    @functools.cached_property
    def index_of(self) -> dict[str, int]:
        return {name: index for index, name in self.chosen.items()}

    def passed(self) -> list[str]:
        return [name for name in self.index_of if not self.samples.has_failed(name)]

    def request(
        self,
        names: Sequence[str],
        counting: Pass,
        limits: Limits,
        build: bool | None = None,
        **more: Any,
    ) -> Request:
        """`build` says whether to run the instrumented one, if not as the pass does."""
        program = self.programs[counting.instrumented if build is None else build]
        chosen = sorted(self.index_of[name] for name in names)
        return Request(program, self.cases, chosen, counting, limits, **more)


def list_executables(
    variants: Sequence[BuiltVariant],
    samples_of: Sequence[Mapping[str, Samples]],
    settings: Measurement,
) -> list[list[Executable]]:
    """Each executable, in every variant that has it."""
    every = [
        (programs, own[name])
        for variant, own in zip(variants, samples_of, strict=True)
        for name, programs in variant.programs.items()
    ]
    by_name: dict[str, list[Executable]] = {}
    failed = False
    with console.progress("Listing cases") as advance:
        for done, (programs, samples) in enumerate(every):
            advance(done, len(every))
            program = next(iter(programs.values()))
            harness = harness_of(program)
            try:
                cases, seconds = _list(harness, program, samples, settings.limits)
            except CannotListError as error:
                failure = {"status": error.status, "message": str(error), "output": error.output}
                samples.failures[WHOLE_PROGRAM] = failure
                failed = True
                continue
            chosen = _choose(cases, settings.filter)
            if program.selection is not None:
                selected = select(cases, program.selection)
                wanted = _choose(selected.missing_names, settings.filter).values()
                selected = dataclasses.replace(selected, missing_names=list(wanted))
                failed |= _report_absent(program, selected, cases, samples)
                chosen = {i: chosen[i] for i in sorted(selected.indices) if i in chosen}
            samples.order = list(chosen.values())
            by_name.setdefault(program.name, []).append(
                Executable(programs, harness, cases, chosen, samples, seconds)
            )

    listed = [each for group in by_name.values() for each in group]
    if not failed and not any(each.chosen for each in listed):
        raise _nothing_chosen([case for each in listed for case in each.cases], settings.filter)
    return list(by_name.values())


def _list(
    harness: Harness, program: Program, samples: Samples, limits: Limits
) -> tuple[list[str], float]:
    """Once for the same code, and not again on a resume. Gives the seconds that it took, too."""
    owner = samples.twin or samples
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


def _report_absent(
    program: Program, selected: Selected, cases: list[str], samples: Samples
) -> bool:
    """Whether any name is missing."""
    if selected.unmatched_patterns:
        console.warn(f"{program.name} has no case like {', '.join(selected.unmatched_patterns)}")
    for number, name in enumerate(selected.missing_names):
        hint = did_you_mean(name, cases) if number < _MAX_HINTS else ""
        message = f"the executable does not list it.{hint}"
        samples.failures[name] = {"status": "missing", "message": message}
    return bool(selected.missing_names)


def _nothing_chosen(cases: Sequence[str], pattern: str | None) -> UsageError:
    if not cases or not pattern:
        return UsageError("There is nothing to measure: no case is listed and selected.")
    hint = did_you_mean(pattern, cases) or f" The first is '{cases[0]}'."
    if pattern in cases:
        hint = f" It is a regular expression: write '{re.escape(pattern)}'."
    return UsageError(f"The filter '{pattern}' matches none of the {len(set(cases))} cases.{hint}")
