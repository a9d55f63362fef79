"""Keeps an executable's steady counts in the cache, under all that they depend on.

The key has the code, the command and the settings. The entry's manifest has the machine, the
environment, and every file that was used or looked for.
"""

import collections
import contextlib
import dataclasses
import datetime
import os
import platform
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from compiler_opt import _core
from compiler_opt.cache import store
from compiler_opt.cache.manifest import (
    Manifest,
    Observer,
    describe_change,
    digests,
    facts_of,
    surroundings,
)
from compiler_opt.engines.base import Pass
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.harnesses.base import steady_environment
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
    decode_line,
)
from compiler_opt.measuring.executables import BuiltVariant, Side
from compiler_opt.measuring.schedule.sampler import Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.loaded_code import invocation
from compiler_opt.measuring.store.record import Record
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM, vary
from compiler_opt.results.model import WrittenFile
from compiler_opt.support import console, process
from compiler_opt.support.files import data_hash
from compiler_opt.support.version import version

_KIND = "counts"
_SETTINGS = {"filter", "repetitions", "iterations", "timeout", "isolation", "num_threads"}


class Part(NamedTuple):
    """Some of an executable's cases, which are counted apart."""

    executable: str
    cases: list[str]


class _Entry(msgspec.Struct):
    date: str
    manifest: Manifest
    lengths: list[int] | None  # Of its folders' paths, if it saw them.
    cases: list[str]
    start_up_seconds: float
    case_iterations: dict[int, int]
    # By engine: each line from the harness, packed, with the number of its pair.
    outcomes: dict[str, list[tuple[int, bytes]]]
    modules: dict[bytes, bytes]  # Those that the lines name, with portable paths.
    outputs: dict[str, str | None] | None  # None if it lacks some cases, and so the checks.
    written: dict[str, list[WrittenFile]] | None


@dataclasses.dataclass
class _Slot:
    key: str
    now: Observer
    entry: _Entry | None = None

    @property
    def lengths(self) -> list[int]:
        return [len(os.fsencode(folder)) for folder in self.now.paths.folders]


class CachedCounts:
    def __init__(
        self,
        variants: Sequence[BuiltVariant],
        records: Sequence[Record],
        fresh: bool,
        passes: Mapping[int, Pass],  # By number.
        settings: Measurement,
        part: Part | None = None,
    ) -> None:
        """Hands each executable that has an entry its list of cases."""
        self._passes, self._settings, self._part = passes, settings, part
        self._slots: dict[object, _Slot] = {}  # By the executable's samples.
        self.checked: set[Side] = set()
        engines = sorted(each.engine for each in passes.values() if each.traced)
        if not engines:
            return
        how, conditions = [engines, settings.model_dump(include=_SETTINGS), part], _conditions()
        for variant, record in zip(variants, records, strict=True):
            for name, programs in variant.programs.items():
                samples = record.samples[name]
                if name != part.executable if part else samples.count():
                    continue
                now = dataclasses.replace(samples.inputs.now, settings=conditions)
                text = now.paths.portable(
                    repr([(p.path, invocation(p)) for p in programs.values()])
                )
                code = record.context.optbench.executable(name).code_sha256
                checks = len(variants) > 1 or len(programs) > 1
                key = data_hash([how, code, text, variant.mirror_of, checks, bool(variant.file)])
                self._slots[samples] = slot = _Slot(key, now)
                why = None if fresh or settings.measure_same_code else _load(slot)
                if why and not samples.twin and not part:
                    console.detail(f"{samples.title} is counted, as {why}.")
                if slot.entry and not samples.listing:
                    samples.add_listing(slot.entry.cases, slot.entry.start_up_seconds)

    def has_counts(self, side: Side) -> bool:
        """Whether it has some from the cache, or from before a break."""
        slot = self._slots.get(side.samples)
        return bool(slot.entry if slot else side.samples.count())

    def whole_manifest(self, side: Side) -> Manifest | None:
        """What all of its cases use, if the cache has that."""
        entry = self._slots[side.samples].entry if side.samples in self._slots else None
        return entry.manifest if entry and entry.outputs is not None else None

    def restore(self, samplers: Sequence[Sampler]) -> int:
        """Gives the number of cases."""
        restored: dict[Side, set[int]] = {}
        for sampler in (each for each in samplers if each.counting.traced):
            for side in sampler.sides:
                slot = self._slots.get(side.samples)
                if not slot or not (entry := slot.entry):
                    continue
                if (entry.case_iterations, entry.cases) != (side.case_iterations, side.cases):
                    slot.entry = None
                    continue
                if entry.outputs is not None:
                    side.trace = None  # Nothing is left to run.
                side.samples.add_facts(entry.manifest.of_files().facts)
                for pair, packed in entry.outcomes[sampler.counting.engine]:
                    index, outcome = _placed(packed, entry, slot)
                    restored.setdefault(side, set()).add(index)
                    sampler.keep(side, pair, index, outcome)
                if self._part:
                    continue
                side.samples.facts.counted = entry.date
                if entry.outputs is not None and not any(p.noisy for p in self._passes.values()):
                    side.samples.facts.outputs = entry.outputs
                    side.samples.facts.written = entry.written
                    self.checked.add(side)
        return sum(map(len, restored.values()))

    def store(self, sides: Sequence[Side]) -> None:
        traces = [side.trace for side in sides if side.trace]
        appended = {path for trace in traces for path in trace.appended}
        writers = collections.Counter(path for trace in traces for path in trace.written)
        for side in sides:
            slot = self._slots.get(side.samples)
            if not slot or slot.entry or not side.trace:
                continue
            # What another program writes may be out of date next time, until that has run.
            usable = not any(
                path in appended or writers[path] > (path in side.trace.written)
                for path in side.trace.inputs
            )
            entry = self._entry(side, slot) if usable else None
            if not entry:
                console.detail(f"{side.samples.title} has no counts that the cache can keep.")
            # What --fresh could not confirm must not come back.
            with contextlib.suppress(UnicodeEncodeError):  # A case's name that is not text.
                store.write(_KIND, slot.key, msgspec.msgpack.encode(entry) if entry else b"")

    def _entry(self, side: Side, slot: _Slot) -> _Entry | None:
        trace = side.trace
        if not trace or WHOLE_PROGRAM in side.samples.failures:
            return None
        steady = {index for index, name in side.chosen.items() if self._is_steady(side, name)}
        whole = len(steady) == len(side.chosen)
        program, limits = next(iter(side.programs.values())), self._settings.limits
        apart = side.harness.can_split(program, limits, at_once=True)
        if not whole and (program.verify or not apart or side.harness.shares_a_process(limits)):
            return None
        inputs = side.samples.inputs
        manifest = Manifest(inputs.facts(trace, trace.inputs) | facts_of(slot.now.settings))
        if not steady or any(manifest.changed(slot.now)) or not inputs.code_is_unchanged():
            return None
        outcomes: dict[str, list[tuple[int, bytes]]] = {}
        for (engine, index, pair), packed in side.steady_outcomes.items():
            outcomes.setdefault(engine, []).extend([(pair, packed)] if index in steady else [])
        named = any(slot.now.paths.portable(word) != word for word in trace.words)
        return _Entry(
            datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
            manifest,
            slot.lengths if named or trace.asks_its_place else None,
            side.cases,
            side.start_up_seconds,
            side.case_iterations,
            outcomes,
            {
                os.fsencode(path): os.fsencode(slot.now.paths.portable_path(path))
                for path in side.profiled_modules
            },
            (side.samples.facts.outputs or {}) if whole else None,
            side.samples.facts.written,
        )

    def _is_steady(self, side: Side, name: str) -> bool:
        if failure := side.samples.failures.get(name):
            return failure.status == "skipped"
        for number, counting in self._passes.items():
            taken = list(side.samples.of(name, number).values())
            if counting.traced and (
                not taken or vary(taken, counting) or any(each.midway for each in taken)
            ):
                return False
        return True


def _conditions() -> dict[str, str]:
    ours = [process.native_file(name) for name in ("optbench-runtime.so", "optbench-guard")]
    hashes = [store.remembered_hash(path) for path in (*ours, Path(_core.__file__))]
    machine = {
        "CPU": [this_cpu().name, len(os.sched_getaffinity(0))],
        "kernel": platform.release(),
        "host": platform.node(),
        "user": os.getuid(),
    }
    variables = dict(os.fsdecode(each).split("=", 1) for each in steady_environment({}))
    return {
        "optbench": data_hash([version(), hashes]),
        "the machine": digests(machine.items()),
        **surroundings(variables),
    }


def _load(slot: _Slot) -> str | None:
    """Gives the slot its entry, or says why not."""
    try:
        entry = msgspec.msgpack.decode(store.read(_KIND, slot.key), type=_Entry)
    except msgspec.DecodeError:
        return "the cache has no counts of this code with this command and these settings"
    if changed := list(entry.manifest.changed(slot.now)):
        return describe_change(changed, slot.now)
    if entry.lengths not in (None, slot.lengths):
        return "it sees the path of its folder, which has another length"
    slot.entry = entry
    return None


def _placed(packed: bytes, entry: _Entry, slot: _Slot) -> tuple[int, Outcome]:
    def local(module: str) -> str:
        return slot.now.paths.local(os.fsdecode(entry.modules[os.fsencode(module)]))

    index, outcome = decode_line(zlib.decompress(packed))
    if isinstance(outcome, Reading) and outcome.profile:
        outcome.profile = {local(path): blocks for path, blocks in outcome.profile.items()}
    if isinstance(outcome, Reading) and outcome.graph:
        outcome.graph.modules = list(map(local, outcome.graph.modules))
    return index, outcome
