"""What a variant's result says of how it was made, and which earlier samples may go into it."""

import dataclasses
import datetime
import itertools
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.engines.choose import engines
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.engines.exact import as_counted
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.detect import harness_of
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.self_paced import OWN_CLOCK, self_paced_in
from compiler_opt.measuring.engine_limits import why_not_on
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.schedule.pairs import steering_variables
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.journal import Journal
from compiler_opt.measuring.store.loaded_code import LoadedCode, invocation
from compiler_opt.measuring.store.samples import Samples
from compiler_opt.results.model import FORMAT_VERSION, Result, Row
from compiler_opt.support import console, process
from compiler_opt.support.files import data_hash, file_hash
from compiler_opt.support.version import version


@dataclasses.dataclass(frozen=True)
class Record:
    context: dict[str, Any]
    samples: dict[str, Samples]  # By executable.
    passes: Sequence[Pass]
    kept: int  # Samples of an interrupted run.

    def result(self, complete: bool) -> Result:
        ours = {**self.context["optbench"], "complete": complete}
        for name, samples in self.samples.items():
            source = samples.twin or samples
            found = {**source.facts, "warnings": source.warnings}
            ours["executables"][name] |= {key: value for key, value in found.items() if value}
        rows = [row for samples in self.samples.values() for row in samples.rows(self.passes)]
        failures = [row for samples in self.samples.values() for row in samples.failure_rows()]
        if regimes := [row["busy_sibling"] for row in rows if "busy_sibling" in row]:
            ours["busy_sibling"] = round(sum(regimes) / len(regimes), 2)
        return Result({**self.context, "optbench": ours}, rows, failures)


@dataclasses.dataclass(frozen=True)
class _Original:
    """The first variant to have some code."""

    variant: str
    samples: Samples
    inputs: Mapping[str, str]

    def reads_the_same(self, other: "_Original") -> bool:
        """A file that only one has is the output of an earlier run."""
        return all(other.inputs.get(word, sha) == sha for word, sha in self.inputs.items())


def open_records(
    variants: Sequence[BuiltVariant],
    journals: Sequence[Journal],
    passes: Sequence[Pass],
    settings: Measurement,
    run: str,
    spreads: bool,
) -> list[Record]:
    code = LoadedCode()
    machine = {
        "format_version": FORMAT_VERSION,
        "version": version(),
        "cpu": this_cpu().name,
        "kernel": platform.release(),
    }
    runtime = file_hash(process.native_file("optbench-runtime.so"))
    conditions = [machine, runtime, steering_variables(), "cluster" if spreads else platform.node()]
    originals: dict[tuple[str, str], list[_Original]] = {}  # By code and command.
    records = []
    for variant, journal in zip(variants, journals, strict=True):
        ours = _describe(variant, passes, settings, code)
        made_with = next(iter(variant.builds.values())).made_with
        how = [
            conditions,
            variant.label.get("suite"),
            made_with,
            ours["settings"],
            ours["counters"],
        ]
        samples_of = {}
        for name, programs in variant.programs.items():
            entry = ours["executables"][name]
            inputs = {word: sha for p in programs.values() for word, sha in code.inputs(p).items()}
            command = _unplaced(repr([*map(invocation, programs.values())]), variant)
            key = data_hash([how, entry, command, variant.mirror_of])[:16]
            samples_of[name] = samples = Samples(name, journal, key, inputs)
            program = next(iter(programs.values()))
            for library in self_paced_in(program, harness_of(program)):
                samples.add_warning(f"{name}: {OWN_CLOCK.format(library)}")
            if len(variants) > 1 and not settings.measure_same_code:
                files = {_unplaced(word, variant): sha for word, sha in inputs.items()}
                own = _Original(variant.label["variant"], samples, files)
                alike = originals.setdefault((entry["code_sha256"], command), [])
                if original := next(filter(own.reads_the_same, alike), None):
                    entry["same_code_as"], samples.twin = original.variant, original.samples
                else:
                    alike.append(own)
        _say_same_code(ours)
        kept = sum(samples.count() for samples in samples_of.values())
        context = {
            "date": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
            "host_name": platform.node(),
            "num_cpus": os.cpu_count(),
            "optbench": {**machine, "run": run, "complete": False, "resumed_samples": kept, **ours},
        }
        records.append(Record(context, samples_of, passes, kept))
    return records


def _unplaced(text: str, variant: BuiltVariant) -> str:
    """Without the folders that differ from variant to variant, or from run to run."""
    folders: list[Path] = list(variant.directories.values())
    if variant.mirror_of:
        folders += [each.directory for build in variant.builds.values() for each in build.programs]
    for folder in sorted(map(str, folders), key=len, reverse=True):
        text = text.replace(folder, "BUILD")
    return text


def _say_same_code(ours: Mapping[str, Any]) -> None:
    twins = {name: each.get("same_code_as") for name, each in ours["executables"].items()}
    for variant in filter(None, dict.fromkeys(twins.values())):
        names = [name for name in twins if twins[name] == variant]
        shown = console.some_of(names, 3)
        console.note(
            f"'{ours['variant']}' has the same code as '{variant}' in {shown}, which is not "
            "measured twice. --measure_same_code measures both."
        )


def _describe(
    variant: BuiltVariant, passes: Sequence[Pass], settings: Measurement, code: LoadedCode
) -> dict[str, Any]:
    """All that is needed to repeat the measurement."""
    build = next(iter(variant.builds.values()))
    context = {**variant.label, **build.made_with}
    for field, decisions in build.decisions.items():
        context[field] = {**context[field], "decisions": decisions}
    executables: dict[str, Any] = {}
    for name, programs in variant.programs.items():
        program = programs.get(False) or programs[True]
        harness = harness_of(program)
        regions = {key: harness.region(each) for key, each in programs.items()}
        if "process" in regions.values() and not program.harness:
            console.warn(f"No region can be found in {name}, so the whole process counts.")
        own_passes = _passes_of(name, programs, passes, settings)
        counters = _describe_counters(own_passes, regions, settings.limits.iterations)
        loaded = [
            code.sha256(each, variant.directories.get(key), variant.builds[key].programs)
            for key, each in sorted(programs.items())
        ]
        executables[name] = entry = {
            "sha256": file_hash(program.path),
            "code_sha256": data_hash(loaded),
            "harness": harness.name,
            **harness.describe(program),
        }
        if True in programs:
            entry["instrumented_sha256"] = file_hash(programs[True].path)
            entry["block_table"] = min(
                f.block_table for f in programs[True].facts if f.instrumented
            )
        if name in build.profiles:
            entry["profile_sha256"] = build.profiles[name]
        if context.setdefault("counters", counters) != counters:
            entry["counters"] = counters
        _check_countable(programs, passes)
    return {
        "counters": {},
        **context,
        "settings": {
            **settings.model_dump(mode="json", include=set(Measurement.model_fields)),
            "iterations": settings.limits.iterations,
            "fewer_if_heavy": settings.iterations is None,
        },
        "executables": executables,
    }


def _passes_of(
    name: str, programs: Mapping[bool, Program], passes: Sequence[Pass], settings: Measurement
) -> list[Pass]:
    own = [as_counted(one, programs[one.instrumented]) for one in passes]
    kept = [each for one in own for each in one.counters]
    lacking = [each.name for one in passes for each in one.counters if each not in kept]
    if lacking and settings.counters:
        why = f"GCC built {name} and marks no spills, so counting {', '.join(lacking)} needs clang."
        if all(each.traits.get("automatic") for each in kept):
            raise UsageError(why)
        console.warn(why)
    return own


def _check_countable(programs: Mapping[bool, Program], passes: Sequence[Pass]) -> None:
    for counting, engine in itertools.product(passes, engines()):
        if engine.name == counting.engine and (
            why := why_not_on(engine, programs[counting.instrumented])
        ):
            raise UsageError(
                f"Cannot count '{counting.counters[0].name}' with the {engine.name} engine: {why}."
            )


def _describe_counters(
    passes: Sequence[Pass], regions: Mapping[bool, str], iterations: int
) -> dict[str, Row]:
    """`regions` is by whether the build is instrumented."""

    def describe(counting: Pass, counter: Counter) -> Row:
        region = "executable" if counting.of_executable else regions[counting.instrumented]
        how: Row = {"engine": counting.engine, "region": region}
        how |= {"noisy": not counting.deterministic, **counter.traits}
        if not (counting.timed or counting.of_executable or counting.self_paced):
            how["iterations"] = iterations if region == "loop" else 1
        if event := counting.events.get(counter.source):
            modes = "u" * event.user + "k" * event.kernel
            how["event"] = f"type={event.type},config={event.config:#x}:{modes}"
            how |= {"definition": 2} if region == "loop" else {}  # The first had no warm-up.
        if counter.substitute:
            how["substitute"] = counter.source
        return how

    return {
        "time" if one.timed else each.name: describe(one, each)
        for one in passes
        for each in one.counters
    }
