"""Keeps a manifest of each command of a build, and undoes those whose manifests no longer hold.

Build tools go by times, and know only some of the files. So every command is traced, and its
outputs are deleted when anything that it observed has changed. The build tool then runs it again.
"""

import contextlib
import dataclasses
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from compiler_opt.cache import store
from compiler_opt.cache.manifest import (
    FOLDER,
    UNSEEN,
    Fact,
    Manifest,
    Observer,
    Question,
    describe_change,
    facts_of,
    surroundings,
)
from compiler_opt.cache.ninja_log import NinjaLog
from compiler_opt.cache.paths import PathMap
from compiler_opt.cache.step_notes import Step, StepNotes, is_launchers, only_compiles
from compiler_opt.cache.trace import ABSENT, Trace
from compiler_opt.errors import OptbenchError
from compiler_opt.support import console, process
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import data_hash, write_atomically

_Stored = TypeVar("_Stored")
_UNTRACED = Fact(Question.SETTING, b"what it may have read", UNSEEN.answer)


class Steps:
    """A check costs a `stat` for each file. Which step used it is looked up only on a change."""

    def __init__(self, directory: Path, title: str = "") -> None:
        self._directory, self._title = directory.resolve(), title
        ours = self._directory / MARKER
        self._commands, self._stages = ours / "steps", ours / "stages"
        self._memo = store.Memo(ours / "hashes.msgpack")
        self._now = Observer(PathMap([directory]), surroundings(), self._memo, sees_order=False)
        self.notes = StepNotes(self._directory, self._now)
        self.on_step: Callable[[Step, Collection[str]], None] = lambda step, inputs: None
        self.on_undo: Callable[[Path], None] = lambda output: None
        self._new: set[Path] = set()  # The records of what has run since the last check.
        self._log = NinjaLog(self._directory, self.notes.real)
        # Of the build tool's current run: what was written, and its commands other than ours.
        self._written: set[bytes] = set()
        self._others: list[tuple[Step, Collection[str]]] = []
        self._stage: Trace | None = None
        # The facts of all commands. The file is gone while it would lack some.
        self._index_file = ours / "facts"
        self._index = _load(self._index_file, Manifest) or Manifest(
            {fact for _, step in self._all(self._commands) for fact in step.manifest.facts}
        )

    @property
    def are_known(self) -> bool:
        """False for a build that was made by hand, or by an earlier optbench."""
        return self._commands.is_dir()

    def begin(self) -> None:
        """Takes in what an interrupted build has left."""
        self._commands.mkdir(exist_ok=True)
        self.notes.take_in(self._keep)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[process.Tracing | None]:
        """Around a build tool, each of whose commands is a step, or around a command of a stage."""
        stage, logged = self._stage, self._log.lines()
        take = (lambda _: None) if stage else self._keep
        try:
            with self.notes.recording(take, stage) as folder:
                yield process.Tracing(folder, has_steps=not stage) if folder else None
        finally:
            self._keep_idle(logged)

    def stage(
        self,
        name: str,
        settings: Mapping[str, str],
        start: Callable[[], None],
        refresh: Callable[[], None] | None = None,
    ) -> None:
        """Calls `start` unless it would do as it did last time. All of its commands are one step.

        `refresh` does the work again in place. That is enough if all that was read is the same.
        """
        file, action = self._stages / name, start
        now = dataclasses.replace(self._now, settings={**self._now.settings, **settings})
        if old := _load(file, Step):
            changed = set(old.manifest.changed(now))
            lost = (each for each in old.outputs if not os.path.lexists(each))
            changed |= {Fact(Question.CONTENT, each, "there") for each in lost}
            if not changed:
                return
            certain = [fact for fact in changed if not refresh or not _is_doubt(fact, now)]
            why = describe_change(certain or changed, now)
            console.detail(f"{self._title}: {name} again, as {why}.")
            if certain:
                self._undo({file: old})
                old = None
            else:
                old.manifest.facts -= changed - {UNSEEN}
                action = refresh or start
                file.unlink()
        self._stage = trace = Trace()
        try:
            action()
        finally:
            self._stage = None
        step = self.notes.step(trace, reads_the_build=False)
        step.manifest.facts |= facts_of(now.settings)
        if not trace.started:
            step.manifest.facts.add(_UNTRACED)
        if old:
            # It may have put back a file that a command had edited.
            editors = _sharing([step], dict(self._all(self._commands)), self._directory)
            self._log.forget({path for each in editors.values() for path in each.files})
            step.manifest.facts |= old.manifest.facts
            step.outputs = sorted({*step.outputs, *filter(os.path.lexists, old.outputs)})
        write_atomically(file, _packed(step))
        self._new.add(file)

    def undo_changed(self) -> None:
        """Before a build."""
        self._undo_commands(set(self._index.changed(self._now)))

    def undo_overtaken(self) -> bool:
        """After a build, during which a file may have changed. Whether it must run again."""
        if not self._new:  # The suite itself may have written into the build, as with a profile.
            inside = {each for each in self._index.facts if each.name.startswith(b"<")}
            return self._undo_commands(set(Manifest(inside).changed(self._now)))
        stages = [step for file, step in self._all(self._stages) if file in self._new]
        undone = self._undo_commands(set(self._index.changed(self._now)) - {UNSEEN})
        return undone or any(any(each.manifest.of_files().changed(self._now)) for each in stages)

    def undo_makers(self, outputs: Collection[Path] | None, why: str) -> None:
        """With None, undoes every step."""
        makers = {
            file: step
            for file, step in [*self._all(self._commands), *self._all(self._stages)]
            if outputs is None or any(each in outputs for each in step.written)
        }
        for step in makers.values():
            self._say(step, why)
        self._undo(makers)

    def files_are_unchanged(self, *, only_read: bool = False) -> bool:
        """`only_read` overlooks the sizes and times of files that nothing opened."""
        manifests = [self._index, *(step.manifest for _, step in self._all(self._stages))]
        changed = (fact for each in manifests for fact in each.of_files().changed(self._now))
        return self.are_known and all(only_read and _is_doubt(each, self._now) for each in changed)

    def _keep(self, trace: Trace) -> None:
        opened = (path for path, use in trace.inputs.items() if use.opened)
        if any(path.endswith("/CMakeFiles/VerifyGlobs.cmake") for path in opened):
            return  # It only repeats the searches that configuring has observed.
        step = self.notes.step(trace, reads_the_build=True)
        # When Ninja runs the generator, that changes nothing that configuring has not observed.
        if trace.started and self._directory / "build.ninja" in step.written:
            return
        if not only_compiles(trace):  # A compiler's variables are in the launcher's settings.
            step.manifest.facts |= facts_of(self._now.settings)
        self._written |= step.files
        if not is_launchers(trace):
            self._others.append((step, trace.inputs))
        if step.outputs:
            self._store(self._commands / data_hash(step.outputs)[:24], step)
            self.on_step(step, trace.inputs)

    def _keep_idle(self, logged: Collection[bytes]) -> None:
        """Finds the outputs of generators that write only what has changed, and wrote nothing."""
        made = self._log.outputs_since(logged) if self._others else set()
        idle = made - self._written
        for step, inputs in self._others if idle else ():
            seen = idle.intersection(os.fsencode(self.notes.real(each)) for each in inputs)
            if seen and made.isdisjoint(step.files):
                step.left_alone = sorted(seen)
                self._store(self._commands / data_hash(step.outputs or step.left_alone)[:24], step)
        self._written, self._others = set(), []

    def _store(self, file: Path, step: Step) -> None:
        self._index_file.unlink(missing_ok=True)
        write_atomically(file, _packed(step))
        self._index.facts |= step.manifest.facts
        self._new.add(file)

    def _undo_commands(self, changed: set[Fact]) -> bool:
        stale: dict[Path, Step] = {}
        for file, step in self._all(self._commands) if changed else ():
            if not (doubts := step.manifest.facts & changed):
                continue
            # Commands that run side by side fill the build's folders in no fixed order.
            if file in self._new and all(map(self._is_own_folder, doubts)):
                step.manifest.facts -= doubts
                step.manifest.facts |= {self._listing(fact.name) for fact in doubts}
                self._store(file, step)
            else:
                self._say(step, describe_change(doubts, self._now))
                stale[file] = step
        self._undo(stale)
        if changed or self._new:
            self._index.facts -= changed
            write_atomically(self._index_file, _packed(self._index))
        self._new.clear()
        self._memo.save()
        return bool(stale)

    def _undo(self, steps: dict[Path, Step]) -> None:
        """Takes them by their records' files."""
        if not steps:
            return
        commands = dict(self._all(self._commands))
        while more := _sharing(steps.values(), commands, self._directory):
            steps = steps | more
            commands = {file: step for file, step in commands.items() if file not in more}
        # Not every output is ours to delete, as in the source tree.
        self._log.forget({path for step in steps.values() for path in step.files})
        written = {path for step in steps.values() for path in step.written}
        # A file that no step has made is the user's, even if a step has edited it.
        makers = [*steps.values(), *(step for _, step in self._all(self._stages))]
        made = {path for step in makers for path in step.files.difference(step.edited)}
        for path in sorted(written, reverse=True):  # A folder comes after its contents.
            self.on_undo(path)
            if bytes(path) not in made:
                continue
            # A later step may have put a link to the user's files in place of its folder.
            if not path.parent.resolve().is_relative_to(self._directory):
                continue
            if path.is_symlink() or path.is_file():
                path.unlink()
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()
        for file in steps:
            file.unlink()

    def _say(self, step: Step, why: str) -> None:
        outputs = step.outputs or step.left_alone
        names = [os.path.relpath(os.fsdecode(each), self._directory) for each in outputs]
        console.detail(f"{self._title}: making {console.some_of(names, 2)} again, as {why}.")

    def _all(self, folder: Path) -> Iterator[tuple[Path, Step]]:
        for file in list(folder.glob("[!.]*")):
            if not (step := _load(file, Step)):
                raise OptbenchError(
                    f"{file} is damaged. Delete the build {self._directory}, and run again."
                )
            yield file, step

    def _is_own_folder(self, fact: Fact) -> bool:
        is_own = fact.question is not Question.SETTING and not fact.name.startswith(b"/")
        return is_own and self._now.answer(Question.STATUS, fact.name) == FOLDER

    def _listing(self, name: bytes) -> Fact:
        return Fact(Question.CONTENT, name, self._now.answer(Question.CONTENT, name))


def _is_doubt(fact: Fact, now: Observer) -> bool:
    """Whether it was not seen, or is only the size or time of a file that is still there."""
    return fact == UNSEEN or (
        fact.question is Question.STATUS
        and {ABSENT, FOLDER}.isdisjoint([fact.answer, now.answer(fact.question, fact.name)])
    )


def _sharing(steps: Iterable[Step], others: dict[Path, Step], build: Path) -> dict[Path, Step]:
    """Those of `others` that left a file in the build which one of `steps` wrote too."""
    inside = os.fsencode(f"{build}/")
    files = {path for step in steps for path in step.files}
    return {
        file: step
        for file, step in others.items()
        if any(path in files and path.startswith(inside) for path in step.outputs)
    }


def _packed(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def _load(file: Path, kind: type[_Stored]) -> _Stored | None:
    try:
        return msgspec.msgpack.decode(zlib.decompress(file.read_bytes()), type=kind)
    except (FileNotFoundError, zlib.error, msgspec.DecodeError):
        return None
