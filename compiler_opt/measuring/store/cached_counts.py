"""Keeps an executable's steady counts in the cache, under all that they depend on.

The key has what is known beforehand: the code, the command, the environment and the settings. The
entry has what only running could show, which is every file that was used or looked for.
"""

import collections
import contextlib
import dataclasses
import datetime
import os
import platform
import resource
import stat
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from compiler_opt import _core
from compiler_opt.cache import store
from compiler_opt.cache.trace import ABSENT, FileUse, stamp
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
from compiler_opt.support import console, process
from compiler_opt.support.files import data_hash
from compiler_opt.support.version import version

_KIND = "counts"
_SETTINGS = {"filter", "repetitions", "iterations", "timeout", "isolation", "num_threads"}
_MOST_BYTES = 1 << 32  # Of one input, which has to be hashed.


class _Entry(msgspec.Struct):
    date: str
    # By path: whether it was opened, and what it held. A program can only take paths as bytes.
    files: dict[bytes, tuple[bool, str]]
    lengths: list[int] | None  # Of its folders' paths, if it saw them.
    cases: list[str]
    start_up_seconds: float
    fewer: dict[int, int]
    # By engine: each line from the harness, packed, with the number of its pair.
    outcomes: dict[str, list[tuple[int, bytes]]]
    modules: dict[bytes, bytes]  # Those that the lines name, unplaced.
    outputs: dict[str, str] | None  # None if it lacks some cases, and so the checks.


@dataclasses.dataclass
class _Slot:
    key: str
    folders: Sequence[Path]  # That differ from run to run.
    modules: Mapping[str, str]  # Their hashes, by path. Their code is in the key.
    entry: _Entry | None = None

    def unplaced(self, path: str) -> bytes:
        for number, folder in sorted(enumerate(self.folders), key=lambda x: -len(str(x[1]))):
            if f"{path}/".startswith(f"{folder}/"):
                return os.fsencode(f"{number}:{path.removeprefix(str(folder))}")
        return os.fsencode(path)

    def placed(self, name: bytes) -> str:
        path = os.fsdecode(name)
        number, _, rest = path.partition(":")
        return f"{self.folders[int(number)]}{rest}" if number.isdecimal() else path

    @property
    def lengths(self) -> list[int]:
        return [len(bytes(folder)) for folder in self.folders]

    def content(self, path: str, opened: bool) -> str | None:
        """None for what has no content to go by, such as a socket or a pipe."""
        file = Path(path)
        try:
            link = self.unplaced(str(file.readlink())) if file.is_symlink() else b""
            now = file.stat()
        except OSError as error:
            return f"{error.errno} {os.path.lexists(path)}"
        held: object = None
        try:
            if stat.S_ISDIR(now.st_mode):
                held = opened and os.listdir(path)  # noqa: PTH208 (in the program's order)
            elif not stat.S_ISREG(now.st_mode) or (opened and now.st_size > _MOST_BYTES):
                return None
            elif opened:
                held = store.remembered_hash(file)
            else:
                is_built = not self.unplaced(path).startswith(b"/")
                held = [now.st_size, is_built or now.st_mtime_ns]
        except OSError as error:
            held = error.errno
        return data_hash([link, now.st_mode, held])


class CachedCounts:
    def __init__(
        self,
        variants: Sequence[BuiltVariant],
        records: Sequence[Record],
        passes: Sequence[Pass],
        settings: Measurement,
        fresh: bool,
    ) -> None:
        """Hands each executable that has an entry its list of cases."""
        self._passes, self._settings = passes, settings
        self._slots: dict[object, _Slot] = {}  # By the executable's samples.
        self.checked: set[Side] = set()
        engines = sorted(each.engine for each in passes if each.traced)
        if not engines:
            return
        how = [_conditions(), engines, settings.model_dump(include=_SETTINGS)]
        for variant, record in zip(variants, records, strict=True):
            for name, programs in variant.programs.items():
                samples = record.samples[name]
                if samples.twin or samples.count():
                    continue
                folders = [*variant.directories.values()]
                folders += [each.directory for each in programs.values() if variant.mirror_of]
                folders += [folder.resolve() for folder in folders]
                text = repr([(each.path, invocation(each)) for each in programs.values()])
                for folder in sorted(map(str, folders), key=len, reverse=True):
                    text = text.replace(folder, f"<{list(map(str, folders)).index(folder)}>")
                code = record.context.optbench.executable(name).code_sha256
                checks = len(variants) > 1 or len(programs) > 1
                key = data_hash([how, code, text, variant.mirror_of, checks, bool(variant.file)])
                modules = [module for each in programs.values() for module in each.modules]
                paths = (path for module in modules for path in (module, module.resolve()))
                hashes = {str(path): store.remembered_hash(path) for path in paths}
                self._slots[samples] = slot = _Slot(key, folders, hashes)
                if not fresh and not settings.measure_same_code:
                    slot.entry = _valid_entry(slot)
                if slot.entry and not samples.listing:
                    samples.add_listing(slot.entry.cases, slot.entry.start_up_seconds)

    def restore(self, samplers: Sequence[Sampler]) -> None:
        restored: dict[Side, set[int]] = {}
        for sampler in (each for each in samplers if each.counting.traced):
            for side in sampler.sides:
                slot = self._slots.get(side.samples)
                if not slot or not (entry := slot.entry):
                    continue
                if (entry.fewer, entry.cases) != (side.fewer, side.cases):
                    slot.entry = None
                    continue
                if entry.outputs is not None:
                    side.trace = None  # Nothing is left to run.
                for pair, packed in entry.outcomes[sampler.counting.engine]:
                    index, outcome = _placed(packed, entry, slot)
                    restored.setdefault(side, set()).add(index)
                    sampler.keep(side, pair, index, outcome)
                side.samples.facts.counted = entry.date
                if entry.outputs is not None and not any(each.noisy for each in self._passes):
                    side.samples.facts.outputs = entry.outputs
                    self.checked.add(side)
        if cases := sum(map(len, restored.values())):
            console.note(
                f"The counts of {cases:,} {'case' if cases == 1 else 'cases'} are from the cache: "
                "nothing that they depend on has changed. --fresh measures them again."
            )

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
            # What --fresh could not confirm must not come back.
            with contextlib.suppress(UnicodeEncodeError):  # A case's name that is not text.
                store.write(_KIND, slot.key, msgspec.msgpack.encode(entry) if entry else b"")

    def _entry(self, side: Side, slot: _Slot) -> _Entry | None:
        trace = side.trace
        if not trace or not trace.started or not trace.complete:
            return None
        if WHOLE_PROGRAM in side.samples.failures:
            return None
        steady = {index for index, name in side.chosen.items() if self._is_steady(side, name)}
        whole = len(steady) == len(side.chosen)
        program, limits = next(iter(side.programs.values())), self._settings.limits
        apart = side.harness.can_split(program, limits, at_once=True)
        if not whole and (program.verify or not apart or side.harness.shares_a_process(limits)):
            return None
        if not steady or (files := _files(trace.inputs, slot)) is None:
            return None
        outcomes: dict[str, list[tuple[int, bytes]]] = {}
        for (engine, index, pair), packed in side.steady_outcomes.items():
            outcomes.setdefault(engine, []).extend([(pair, packed)] if index in steady else [])
        named = any(str(folder) in word for folder in slot.folders for word in trace.words)
        return _Entry(
            datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
            files,
            slot.lengths if named or trace.asks_its_place else None,
            side.cases,
            side.start_up_seconds,
            side.fewer,
            outcomes,
            {os.fsencode(path): slot.unplaced(path) for path in side.profiled_modules},
            (side.samples.facts.outputs or {}) if whole else None,
        )

    def _is_steady(self, side: Side, name: str) -> bool:
        if failure := side.samples.failures.get(name):
            return failure.status == "skipped"
        for number, counting in enumerate(self._passes):
            taken = list(side.samples.of(name, number).values())
            if counting.traced and (
                not taken or vary(taken, counting) or any(each.midway for each in taken)
            ):
                return False
        return True


def _conditions() -> list[object]:
    """The machine, and optbench itself."""
    ours = [process.native_file(name) for name in ("optbench-runtime.so", "optbench-guard")]
    return [
        version(),
        [store.remembered_hash(path) for path in (*ours, Path(_core.__file__))],
        [this_cpu().name, len(os.sched_getaffinity(0)), platform.release(), platform.node()],
        [os.getuid(), resource.getrlimit(resource.RLIMIT_STACK)],
        sorted(steady_environment({})),
    ]


def _files(inputs: Mapping[str, FileUse], slot: _Slot) -> dict[bytes, tuple[bool, str]] | None:
    """None if any has changed since it was used."""
    files = {}
    for path, used in inputs.items():
        if path in slot.modules:
            continue
        content, now = slot.content(path, used.opened), stamp(path)
        # A folder's stamp changes with its list of files, which only opening it shows.
        same_folder = not used.opened and used.stamp != ABSENT and Path(path).is_dir()
        if content is None or not (now == used.stamp or same_folder):
            return None
        files[slot.unplaced(path)] = used.opened, content
    same = all(store.remembered_hash(Path(path)) == was for path, was in slot.modules.items())
    return files if same else None


def _valid_entry(slot: _Slot) -> _Entry | None:
    with contextlib.suppress(msgspec.DecodeError):
        entry = msgspec.msgpack.decode(store.read(_KIND, slot.key), type=_Entry)
        if entry.lengths in (None, slot.lengths) and all(
            slot.content(slot.placed(name), opened) == content
            for name, (opened, content) in entry.files.items()
        ):
            return entry
    return None


def _placed(packed: bytes, entry: _Entry, slot: _Slot) -> tuple[int, Outcome]:
    index, outcome = decode_line(zlib.decompress(packed))
    if isinstance(outcome, Reading) and outcome.profile:
        outcome.profile = {
            slot.placed(entry.modules[os.fsencode(path)]): blocks
            for path, blocks in outcome.profile.items()
        }
    return index, outcome
