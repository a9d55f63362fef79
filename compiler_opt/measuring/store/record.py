"""What a variant's result says of how it was made, and which earlier samples may go into it."""

import dataclasses
import datetime
import itertools
import os
import platform
from collections.abc import Mapping, Sequence
from typing import cast

import msgspec
from msgspec.structs import replace

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.engines.choose import engines
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.engines.exact import as_counted
from compiler_opt.engines.ir_digest import ir_sha256
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.self_paced import OWN_CLOCK, self_paced_in
from compiler_opt.measuring.engine_limits import why_not_on
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.schedule.waits import may_hold_others_time
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.journal import Journal
from compiler_opt.measuring.store.loaded_code import LoadedCode, invocation
from compiler_opt.measuring.store.program_inputs import ProgramInputs
from compiler_opt.measuring.store.samples import SampleStore
from compiler_opt.model.options import OPTIONS
from compiler_opt.results.model import (
    FORMAT_VERSION,
    Context,
    Executable,
    Method,
    Peaks,
    Result,
    Row,
    Run,
    SettingsUsed,
    as_builtins,
)
from compiler_opt.statistics import drift
from compiler_opt.suites.base import Role
from compiler_opt.support import console, process
from compiler_opt.support.files import data_hash, file_hash
from compiler_opt.support.version import version

_SOFTWARE = 1  # The type of the kernel's own events.


@dataclasses.dataclass(frozen=True)
class Record:
    context: Context
    described: dict[str, Row]  # What each executable's harness adds to its entry.
    samples: dict[str, SampleStore]  # By executable.
    passes: Sequence[Pass]
    kept: int  # How many samples are from an interrupted run.

    def note_twins(self) -> None:
        """Once it is known which executables need no measuring."""
        ours, names = self.context.optbench, dict[str, list[str]]()
        for name, samples in self.samples.items():
            if samples.twin:
                ours.executable(name).same_code_as = samples.twin.variant
                names.setdefault(samples.twin.variant, []).append(name)
        for variant, alike in names.items():
            console.note(
                f"'{ours.variant}' has the same code as '{variant}' in "
                f"{console.some_of(alike, 3)}, which is not measured twice. --measure_same_code "
                "measures both."
            )

    def entry(self, name: str) -> Executable:
        """The executable's entry, with what it asked of libraries."""
        calls = self.samples[name].facts.library_calls
        return replace(self.context.optbench.executable(name), library_calls=calls)

    def declare(self, name: str, counting: Pass, region: str, iterations: int) -> None:
        """Describes the counters of a pass that only some of the executable's cases had."""
        ours = self.context.optbench
        methods = _describe_counters([counting], {counting.role: region}, iterations)
        usual = ours.counters = {**(ours.counters or {})}
        for counter, method in methods.items():
            usual.setdefault(counter, method)
        entry = ours.executable(name)
        if entry.counters or any(usual[counter] != methods[counter] for counter in methods):
            entry.counters = (entry.counters or usual) | methods

    def result(self, stopped_by: str | None = None, peaks: Peaks | None = None) -> Result:
        """It is complete if `stopped_by` says what ended the sampling."""
        rows = [row for samples in self.samples.values() for row in samples.rows(self.passes)]
        failures = [row for each in self.samples.values() for row in each.failure_rows(self.passes)]
        ours = replace(self.context.optbench, complete=bool(stopped_by), peaks=peaks)
        if stopped_by and ours.settings:
            ours.settings = ours.settings | {"stopped_by": stopped_by}
        if regimes := [row["busy_sibling"] for row in rows if "busy_sibling" in row]:
            ours.busy_sibling = round(sum(regimes) / len(regimes), 2)
        stores = (each.twin or each for each in self.samples.values())
        timed = [reading for each in stores for reading in each.timed_readings()]
        ours.machine_speed = drift.speed_of({tuple(each.reference) for each in timed}) or None
        clocked = (each for each in timed if each.times)
        if loads := [each.load for each in clocked if may_hold_others_time(each.times)]:
            ours.load = round(sum(loads) / len(loads), 3)
        context = as_builtins(replace(self.context, optbench=ours))
        for name, samples in self.samples.items():
            measured = samples.twin or samples
            facts = as_builtins(replace(measured.facts, in_reps=measured.in_reps()))
            found = {key: value for key, value in facts.items() if value}
            context["optbench"]["executables"][name] |= self.described[name] | found
        return Result(context, rows, failures)


def open_records(
    variants: Sequence[BuiltVariant],
    journals: Sequence[Journal],
    passes: Sequence[Pass],
    later: Pass | None,
    settings: Measurement,
    run: str,
    spreads: bool,
) -> list[Record]:
    """`later` is a pass that some cases may need after the others."""
    code = LoadedCode()
    machine = [FORMAT_VERSION, version(), this_cpu().name, platform.release()]
    runtime = file_hash(process.native_file("optbench-runtime.so"))
    conditions = [machine, runtime, "cluster" if spreads else platform.node()]
    originals: dict[tuple[str | None, str], SampleStore] = {}  # By code and command.
    records = []
    for variant, journal in zip(variants, journals, strict=True):
        ours = _describe(variant, passes, settings, code)
        made_with = next(iter(variant.builds.values())).made_with
        how = as_builtins([ours.suite, made_with, ours.settings, ours.counters])
        samples_of, described = {}, {}
        for name, programs in variant.programs.items():
            entry, program = ours.executable(name), next(iter(programs.values()))
            described[name] = harness_of(program).describe(program)
            paths = variant.paths_of(name)
            inputs = ProgramInputs([*programs.values()], paths, spreads)
            command = paths.portable(repr([*map(invocation, programs.values())]))
            what = as_builtins(entry) | described[name]
            key = data_hash([conditions, how, what, command, variant.mirror_of])[:16]
            samples_of[name] = samples = SampleStore(ours.variant or "", name, journal, key, inputs)
            for library in self_paced_in(program, harness_of(program)):
                samples.add_warning(f"{name}: {OWN_CLOCK.format(library)}")
            first = originals.setdefault((entry.code_sha256, command), samples)
            if first.variant != samples.variant and not settings.measure_same_code:
                samples.twin = first
        kept = sum(samples.count() for samples in samples_of.values())
        ours.run, ours.resumed_samples = run, kept
        date = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        context = Context(date, platform.node(), os.cpu_count(), ours)
        records.append(
            Record(context, described, samples_of, [*passes, *filter(None, [later])], kept)
        )
    return records


def _describe(
    variant: BuiltVariant, passes: Sequence[Pass], settings: Measurement, code: LoadedCode
) -> Run:
    """All that is needed to repeat the measurement."""
    build = next(iter(variant.builds.values()))
    made_with = dict(build.made_with)
    for field, decisions in build.decisions.items():
        made_with[field] = {**made_with[field], "decisions": decisions}
    options = cast(SettingsUsed, settings.model_dump(mode="json", include=set(OPTIONS)))
    options["fewer_if_heavy"] = settings.iterations is None
    ours = Run(
        format_version=FORMAT_VERSION,
        version=version(),
        cpu=this_cpu().name,
        cpu_model=this_cpu().model,
        kernel=platform.release(),
        settings=options,
        **variant.label,
        **made_with,
    )
    ours.counters, ours.executables = {}, {}
    for name, programs in variant.programs.items():
        program = next(iter(programs.values()))
        harness = harness_of(program)
        regions = {role: harness.region(each) for role, each in programs.items()}
        if "process" in regions.values() and not program.harness:
            console.warn(f"No region can be found in {name}, so the whole process counts.")
        own_passes = _passes_of(name, programs, passes, settings)
        counters = _describe_counters(own_passes, regions, settings.iterations or 0)
        if not ours.executables:
            ours.counters = counters
        loaded = [
            code.sha256(each, variant.directories.get(role), variant.builds[role].programs)
            for role, each in programs.items()
        ]
        ours.executables[name] = entry = Executable(
            sha256=file_hash(program.path),
            code_sha256=data_hash(loaded),
            harness=harness.name,
            profile_sha256=build.profiles.get(name),
            counters=None if counters == ours.counters else counters,
        )
        if instrumented := programs.get("instrumented"):
            entry.instrumented_sha256 = file_hash(instrumented.path)
            entry.ir_sha256 = ir_sha256(instrumented, variant.directories.get("instrumented"))
            entry.block_table = min(f.block_table for f in instrumented.facts if f.instrumented)
        _check_countable(programs, passes)
    return ours


def _passes_of(
    name: str, programs: Mapping[Role, Program], passes: Sequence[Pass], settings: Measurement
) -> list[Pass]:
    own = [as_counted(one, programs[one.role]) for one in passes]
    kept = [each for one in own for each in one.counters]
    lacking = [each.name for one in passes for each in one.counters if each not in kept]
    if lacking and settings.counters:
        why = f"GCC built {name} and marks no spills, so counting {', '.join(lacking)} needs clang."
        if all(each.traits.get("automatic") for each in kept):
            raise UsageError(why)
        console.warn(why)
    return own


def _check_countable(programs: Mapping[Role, Program], passes: Sequence[Pass]) -> None:
    for counting, engine in itertools.product(passes, engines()):
        if engine.name == counting.engine and (why := why_not_on(engine, programs[counting.role])):
            raise UsageError(
                f"Cannot count '{counting.counters[0].name}' with the {engine.name} engine: {why}."
            )


def _describe_counters(
    passes: Sequence[Pass], regions: Mapping[Role, str], iterations: int
) -> dict[str, Method | None]:
    def describe(counting: Pass, counter: Counter) -> Method:
        region = "executable" if counting.of_executable else regions[counting.role]
        method = msgspec.convert({"noisy": not counting.deterministic, **counter.traits}, Method)
        method = replace(
            method, engine=counting.engine, region="process" if counting.of_process else region
        )
        if not (counting.timed or counting.of_executable or counting.self_paced):
            method = replace(method, iterations=iterations if region == "loop" else 1)
        if event := counting.events.get(counter.source):
            modes = "u" * event.user + "k" * event.kernel
            method = replace(method, event=f"type={event.type},config={event.config:#x}:{modes}")
            # The first had no warm-up for a loop, and a fork's page faults in a test.
            if region == "loop" or (region == "test" and (event.kernel or event.type == _SOFTWARE)):
                method = replace(method, definition=2)
        return replace(method, substitute=counter.source) if counter.substitute else method

    return {
        "time" if one.timed else each.name: describe(one, each)
        for one in passes
        for each in one.counters
    }
