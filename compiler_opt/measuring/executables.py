"""Finds out what there is to measure in a variant's builds."""

import collections
import dataclasses
import functools
import re
import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.cache.paths import PathMap
from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.harnesses.base import CannotListError, Harness, Limits, Request
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
    encode_line,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.selection import Selection, select
from compiler_opt.harnesses.shared_set_up import SharedSetUp
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM, SampleStore
from compiler_opt.results.model import Failure
from compiler_opt.results.profiles import ProfileWriter
from compiler_opt.suites.base import Role
from compiler_opt.suites.build import Build
from compiler_opt.support import console

_MAX_HINTS = 3  # Each looks through every case.


@dataclasses.dataclass(frozen=True)
class BuiltVariant:
    """A variant, built."""

    label: dict[str, Any]  # Goes into the result's context.
    builds: Mapping[Role, Build]
    output: Path | None
    directories: Mapping[Role, Path] = dataclasses.field(default_factory=dict)  # Of the builds.
    mirror_of: Path | None = None  # If its programs run in a scratch copy of this folder.

    @property
    def file(self) -> Path | None:
        """The output, unless it is a pipe or a terminal, which is written once."""
        output = self.output
        return output if output and (output.is_file() or not output.exists()) else None

    @property
    def programs(self) -> dict[str, dict[Role, Program]]:
        """By name and role, with the plain one first."""
        programs: dict[str, dict[Role, Program]] = {}
        for role in sorted(self.builds, key=lambda role: role != "plain"):
            for program in self.builds[role].programs:
                programs.setdefault(program.name, {})[role] = program
        return programs

    def paths_of(self, name: str) -> PathMap:
        """Maps the folders of one executable that differ between variants or runs."""
        scratch = (
            [each.directory for each in self.programs[name].values()] if self.mirror_of else []
        )
        return PathMap([*self.directories.values(), *scratch])


@dataclasses.dataclass(eq=False)
class Side:
    """One executable of one variant, which is one side of each pair."""

    programs: Mapping[Role, Program]  # The plain one comes first.
    harness: Harness
    cases: list[str]  # As the executable lists them.
    chosen: dict[int, str]  # Index into `cases`, and the case's name in the result.
    samples: SampleStore
    start_up_seconds: float = 0.0
    profiles: ProfileWriter | None = None
    case_iterations: dict[int, int] = dataclasses.field(default_factory=dict)  # By index.
    trace: Trace | None = None  # Of its steady counts.
    trial_trace: Trace | None = None  # Of a run like the timed ones, which cannot be traced.
    shared_set_up: SharedSetUp | None = None
    # For the cache: the harness's lines by engine, index and pair, and the modules that they name.
    steady_outcomes: dict[tuple[str, int, int], bytes] = dataclasses.field(default_factory=dict)
    profiled_modules: set[str] = dataclasses.field(default_factory=set)

    @functools.cached_property
    def index_of(self) -> dict[str, int]:
        """Each chosen case's index, by name. It is cached, so ask only after listing."""
        return {name: index for index, name in self.chosen.items()}

    @property
    def can_be_traced(self) -> bool:
        # Chromium's tests would take the trace for a debugger, and drop their timeouts.
        notices = any(program.contains(b"TracerPid") for program in self.programs.values())
        return self.harness.traceable and (self.harness.ignores_a_debugger or not notices)

    def passed(self) -> list[str]:
        return [name for name in self.index_of if not self.samples.has_failed(name)]

    def request(
        self,
        names: Sequence[str],
        counting: Pass,
        limits: Limits,
        role: Role | None = None,
        **more: Any,
    ) -> Request:
        """`role` names the build to run, if it is not the one that the pass measures."""
        program = self.programs[role or counting.role]
        chosen = sorted(self.index_of[name] for name in names)
        return Request(
            program,
            self.cases,
            chosen,
            counting,
            limits,
            case_iterations=self.case_iterations,
            **more,
        )

    def steady_request(
        self, names: Sequence[str], counting: Pass, limits: Limits, **more: Any
    ) -> Request:
        if counting.traced:
            more |= {"trace": self.trace, "shared_set_up": self.shared_set_up}
        return self.request(names, counting, limits, **more)

    def note_inputs(self, counting: Pass) -> None:
        """Before an outcome is kept, so that a resume can tell whether it still stands."""
        if self.samples.can_resume:
            trace = self.trace if counting.traced else self.trial_trace
            self.samples.add_facts(self.samples.inputs.news(trace))

    def note_steady(self, engine: str, pair: int, index: int, outcome: Outcome) -> None:
        if self.trace:
            self.steady_outcomes[engine, index, pair] = zlib.compress(
                encode_line(index, outcome), 1
            )
            if isinstance(outcome, Reading):
                self.profiled_modules.update(outcome.profile or ())
                self.profiled_modules.update(outcome.graph.modules if outcome.graph else ())

    def stop_sharing_set_up(self) -> None:
        """From now on, each run starts afresh."""
        if self.shared_set_up:
            self.shared_set_up.drop()
            self.shared_set_up = None


def list_executables(
    sides: Sequence[Side], counting: Pass | None, settings: Measurement
) -> list[list[Side]]:
    """Gives them their cases, and groups them by name. `counting` is their first traced pass."""
    _list_all([side for side in sides if not side.samples.twin], counting, settings)
    by_name: dict[str, list[Side]] = {}
    failed = False
    for side in sides:
        program, samples = next(iter(side.programs.values())), side.samples
        if not (listing := (samples.twin or samples).listing):
            failed = True
            continue
        side.cases, side.start_up_seconds = listing
        side.chosen = _choose(side.cases, settings.filter)
        if program.selection is not None:
            selected = select(side.cases, program.selection)
            wanted = _choose(selected.missing_names, settings.filter).values()
            selected = dataclasses.replace(selected, missing_names=list(wanted))
            failed |= _report_absent(program, selected, side.cases, samples)
            side.chosen = {i: side.chosen[i] for i in sorted(selected.indices) if i in side.chosen}
        samples.order = list(side.chosen.values())
        by_name.setdefault(program.name, []).append(side)

    listed = [each for group in by_name.values() for each in group]
    if not failed and not any(each.chosen for each in listed):
        raise _nothing_chosen([case for each in listed for case in each.cases], settings.filter)
    return list(by_name.values())


def unlisted(programs: Mapping[Role, Program], samples: SampleStore, traced: bool) -> Side:
    side = Side(programs, harness_of(next(iter(programs.values()))), [], {}, samples)
    if traced and side.can_be_traced:
        side.trace = Trace()
        side.shared_set_up = SharedSetUp(side.trace)
    return side


def _list_all(sides: Sequence[Side], counting: Pass | None, settings: Measurement) -> None:
    """Lists the cases of those that have no listing from the journal or the cache."""
    sides = [side for side in sides if side.samples.listing is None]
    found: dict[Side, tuple[list[str], float] | CannotListError] = {}

    def list_one(side: Side) -> None:
        started, limits = time.monotonic(), settings.limits
        try:
            if side.trace and counting:
                cases = side.harness.list_for(side.steady_request([], counting, limits))
            else:
                cases = side.harness.list_cases(next(iter(side.programs.values())), limits)
            found[side] = cases, time.monotonic() - started
        except CannotListError as error:
            found[side] = error
        advance(len(found), len(sides))

    with console.progress("Listing cases") as advance:
        for side in sides:
            if side.trace:
                side.trace.record(functools.partial(list_one, side))
            else:
                list_one(side)
            if isinstance(outcome := found[side], CannotListError):
                side.samples.failures[WHOLE_PROGRAM] = Failure(
                    status=outcome.status, message=str(outcome), output=outcome.output
                )
            else:
                side.samples.add_listing(*outcome)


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
    program: Program, selected: Selection, cases: list[str], samples: SampleStore
) -> bool:
    """Records each name that the executable lacks as a failure. True if there is one."""
    if selected.unmatched_patterns:
        console.warn(f"{program.name} has no case like {', '.join(selected.unmatched_patterns)}")
    for number, name in enumerate(selected.missing_names):
        hint = did_you_mean(name, cases) if number < _MAX_HINTS else ""
        message = f"the executable does not list it.{hint}"
        samples.failures[name] = Failure(status="missing", message=message)
    return bool(selected.missing_names)


def _nothing_chosen(cases: Sequence[str], pattern: str | None) -> UsageError:
    if not cases or not pattern:
        return UsageError("There is nothing to measure: no case is listed and selected.")
    hint = did_you_mean(pattern, cases) or f" The first is '{cases[0]}'."
    if pattern in cases:
        hint = f" It is a regular expression: write '{re.escape(pattern)}'."
    return UsageError(f"The filter '{pattern}' matches none of the {len(set(cases))} cases.{hint}")
