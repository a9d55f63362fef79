"""From the trace of a build's commands to steps. cpp/base/step_notes.h writes the notes."""

import contextlib
import functools
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from compiler_opt.cache import store
from compiler_opt.cache.manifest import UNSEEN, Fact, Manifest, Observer
from compiler_opt.cache.trace import ABSENT, FileUse, Trace, stamp
from compiler_opt.support.build_dirs import CHECKOUT, MARKER, WRAPPER

_LAUNCHER = re.compile(rf"/optbench-launcher$|/{MARKER}/[^/]+$")


class UsesPtraceError(Exception):
    """A command may have failed, or done otherwise, because it was traced."""


class Step(msgspec.Struct):
    manifest: Manifest
    outputs: list[bytes]  # The real paths of the files that it left.
    temporary: list[bytes]  # And of those that it wrote and removed, and of its folders.
    left_alone: list[bytes] = []  # Its outputs, if it found all of them right already.
    edited: list[bytes] = []  # Those of its outputs that it only changed or added to.

    @property
    def files(self) -> set[bytes]:
        return {*self.outputs, *self.temporary, *self.left_alone}

    @property
    def written(self) -> list[Path]:
        return [Path(os.fsdecode(each)) for each in (*self.outputs, *self.temporary)]


class StepNotes:
    def __init__(self, directory: Path, now: Observer) -> None:
        """`directory` is the build's real path."""
        self.traces = True  # If not, each command is one step of which little is known.
        self._directory, self._now = directory, now
        self._folder = directory / MARKER / "notes"
        top, cache = re.escape(str(directory)), re.escape(str(store.cache_dir().resolve()))
        # Our own records, and Ninja's. The libraries that the loader finds are seen themselves.
        self._is_bookkeeping = re.compile(
            rf"{top}/({MARKER}($|/(?!launcher-))|{WRAPPER}/(?!objects/)|(.*/)?\.ninja_)"
            rf"|{cache}/|/etc/ld\.so\.cache$"
        ).match
        # A search of the source passes through an output folder in it, which every run changes.
        results = re.escape(str(directory.parent.parent))
        ours = r"(builds|history)(/|$)|(\.optbench-local|report\.html|[^/]+\.json(\.\w+)?)$"
        in_results = directory.parent.name == "builds" and (directory.parent / MARKER).is_dir()
        self._is_of_other_runs = re.compile(
            rf"(?!{top}(/|$)){results}/({ours})" if in_results else "(?!)"
        ).match
        self._real_folder = functools.cache(os.path.realpath)
        self._facts: dict[tuple[str, str, bool], Fact] = {}
        self._met_ptrace = False

    @contextlib.contextmanager
    def recording(self, take: Callable[[Trace], None], into: Trace | None) -> Iterator[Path | None]:
        """Around one command. Gives the folder for its notes, which `take` gets as they come."""
        self._folder.mkdir(exist_ok=True)
        if not self.traces:
            (self._folder / f"{time.time_ns() - store.TICK_NS}-0.notes").touch()
        done, self._met_ptrace = threading.Event(), False

        def keep_up() -> None:
            """A large build's notes would fill the disk."""
            while self.traces and not done.wait(1):
                self.take_in(take, into)

        thread = threading.Thread(target=keep_up)
        thread.start()
        try:
            yield self._folder if self.traces else None
        finally:
            done.set()
            thread.join()
            self.take_in(take, into)
            if self._met_ptrace:
                raise UsesPtraceError

    def take_in(self, take: Callable[[Trace], None], into: Trace | None = None) -> None:
        """Without `into`, each step has a trace of its own."""
        for notes in sorted(self._folder.glob("*.notes")):
            trace = into or Trace()
            trace.read(notes.read_bytes())
            self._met_ptrace |= trace.traces
            if not trace.started:  # All that can be known is what has changed since it began.
                trace.complete = False
                trace.written |= self._files_since(int(notes.name.partition("-")[0]))
            take(trace)
            notes.unlink()

    def step(self, trace: Trace, *, reads_the_build: bool) -> Step:
        """Without `reads_the_build`, the files in the build's directory are its own affair."""
        written = set(map(self.real, filter(trace.has_altered, trace.changed)))
        filled = {path.rpartition("/")[0] for path in written}
        restamped = filled | set(map(self.real, trace.touched))
        facts = set() if trace.complete else {UNSEEN}
        for path, use in trace.inputs.items():
            real = self.real(path)
            if real in written or self._is_bookkeeping(real):
                continue
            is_source = f"{real}/".startswith(f"{self._directory}/{CHECKOUT}/")
            if not reads_the_build and self._now.paths.holds(real) and not is_source:
                continue
            is_passed = self._is_of_other_runs(real) and use.stamp != ABSENT
            if is_passed and not (use.opened and Path(real).is_file()):
                continue
            if real in restamped and use.stamp != ABSENT:
                use = FileUse(stamp(path), use.opened)  # It has changed that stamp itself.
            if (key := (path, use.stamp, use.opened)) not in self._facts:
                self._facts[key] = self._now.fact(path, use)
            facts.add(self._facts[key])
        edited = sorted({os.fsencode(self.real(each)) for each in trace.edited})
        step = Step(Manifest(facts), [], [], edited=edited)
        for path in sorted(written):
            if not self._is_bookkeeping(path):
                is_left = os.path.lexists(path) and not Path(path).is_dir()
                (step.outputs if is_left else step.temporary).append(os.fsencode(path))
        return step

    def real(self, path: str) -> str:
        """A link at its end stays, since that is what would be deleted."""
        folder, _, name = path.rpartition("/")
        return os.path.normpath(f"{self._real_folder(folder or '/').rstrip('/')}/{name}")

    def _files_since(self, start: int) -> set[str]:
        found = set()
        for folder, folders, names in os.walk(self._directory):
            folders[:] = set(folders) - {MARKER}
            paths = (f"{folder}/{name}" for name in names)
            found |= {path for path in paths if os.lstat(path).st_ctime_ns >= start}
        return found


def is_launchers(trace: Trace) -> bool:
    """Whether it begins with a compile or a link."""
    return bool(_LAUNCHER.search(next((each for each in trace.programs if each != "/bin/sh"), "")))


def only_compiles(trace: Trace) -> bool:
    return is_launchers(trace) and any(each.endswith(".o") for each in trace.written)
