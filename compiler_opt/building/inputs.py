"""Keys each output of a build on the content of all that its command read.

Build tools go by times, and know only some of the files. So an output is deleted when one of its
inputs has other content, and any build tool then makes it again.
"""

import dataclasses
import itertools
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from compiler_opt.building.calls import Call, Reader, as_one, changed_at, from_outside
from compiler_opt.building.ninja import Ninja
from compiler_opt.cache.store import Memo
from compiler_opt.errors import OptbenchError
from compiler_opt.suites import wrapper
from compiler_opt.support.build_dirs import FINISHED, MARKER
from compiler_opt.support.files import data_hash, write_atomically
from compiler_opt.toolchain.launcher import REPORTS, SEARCH_VARIABLES, TOOLCHAIN

_LOCAL = ("/usr/local/include", "/usr/local/lib")
_HARNESS_SOURCE = re.compile(rb"/(gtest|gtest-all|benchmark_runner)\.cc\0")
_OUR_SETTINGS = re.compile(rb"/launcher-\w+\.json\0")  # A harness's own compile leaves them out.


class _State(msgspec.Struct):
    updated: int = 0  # In nanoseconds.
    hashes: dict[str, str] = {}  # Of every file that was read.
    searched: set[str] = set()
    namesakes: set[str] = set()
    stale: set[str] = set()  # Outputs that have yet to be deleted.
    decisions: dict[str, dict[str, int]] = {}  # By served output and the key of the advisor's kind.
    model_files: set[str] = set()
    mixed: set[str] = set()


class Inputs:
    """A check costs a `stat` for each file. Which output read it is looked up only on a change."""

    def __init__(self, ninja: Ninja, *, as_a_whole: bool = False) -> None:
        self._as_a_whole = as_a_whole
        # The launcher knows only the real path.
        self._ninja = dataclasses.replace(ninja, directory=ninja.directory.resolve())
        self._ours = self._ninja.directory / MARKER
        self._file = self._ours / "inputs.json"
        self._served_log = self._ours / "served.log"
        self._memo = Memo(self._ours / "hashes.msgpack")
        try:
            self._state = msgspec.convert(json.loads(self._file.read_bytes()), _State)
        except (FileNotFoundError, ValueError, msgspec.ValidationError):
            # Nothing is known of what the outputs were made from, if there are any.
            self._state = _State(stale={output for output, *_ in self._records()})

    def decisions(self, key: str) -> int:
        """The total also covers what earlier runs compiled."""
        return sum(counts.get(key, 0) for counts in self._state.decisions.values())

    @property
    def model_hashes(self) -> list[str]:
        """Of the files that the served policies read."""
        return sorted(filter(None, (self._state.hashes[path] for path in self._state.model_files)))

    @property
    def mixed_with_harness(self) -> list[str]:
        """The objects in which a harness was compiled as if it were the project's own code."""
        return sorted(self._state.mixed)

    def are_unchanged(self) -> bool:
        return not (self._state.stale or self._changed() or self._shadowed())

    def note_served(
        self, output: str, decisions: dict[str, int], model_files: Iterable[str]
    ) -> None:
        """On disk at once, because the objects outlast a kill and are not compiled again."""
        with self._served_log.open("a") as log:
            log.write(json.dumps([output, decisions, list(model_files)]) + "\n")

    def update(self) -> bool:
        """Takes in the commands that ran since the last time. True if any output is stale."""
        state, reader = self._state, Reader()
        # By the file system's own clock, which lags a little, or is another machine's.
        (self._ours / REPORTS).mkdir(exist_ok=True)
        os.utime(self._ours / REPORTS)
        now = changed_at(str(self._ours / REPORTS))
        reports = sorted((self._ours / REPORTS).glob("*.call"), key=os.path.getmtime, reverse=True)
        changed, shadowed = self._changed(), self._shadowed()
        state.hashes |= changed
        fresh: set[str] = set()
        unproven = set(changed)  # Only their times can tell which content a new call saw.
        for call in self._calls(reports, reader, fresh):
            state.searched |= call.searched
            reads = call.reads | call.watched
            for path in reads.difference(state.hashes):
                if digest := self._memo.hash(path):
                    state.hashes[path] = digest
                    unproven.add(path)
            if any(reader.changed_at(path) > call.started for path in reads & unproven):
                state.stale.add(call.output)
        state.stale |= self._take_in_served(changed)
        if changed or shadowed:
            state.stale |= self._readers(set(changed), shadowed, fresh)
            state.hashes = {
                path: digest
                for path, digest in state.hashes.items()
                if digest or path in state.model_files
            }
        if fresh or shadowed:
            state.namesakes = self._namesakes()
        state.updated = now
        self._save()
        for file in [*reports, self._served_log]:
            file.unlink(missing_ok=True)
        return bool(state.stale)

    def remove_stale(self) -> None:
        state = self._state
        if not state.stale:
            return
        if self._as_a_whole:
            state.stale |= {str(self._ours / FINISHED), *state.decisions}
        elif state.stale & (made := wrapper.outputs(self._ninja.directory)):
            state.stale |= {str(self._ours / FINISHED), *made}  # Ninja does not know these.
        for output in state.stale:
            folder = Path(output).parent.resolve()
            if folder.is_relative_to(self._ninja.directory) and not Path(output).is_dir():
                Path(output).unlink(missing_ok=True)
            for kind in ("launched", "other"):
                self._record(kind, output).unlink(missing_ok=True)
            state.decisions.pop(output, None)
            state.mixed.discard(output)
        state.stale = set()
        if not state.decisions:
            state.model_files = set()
        self._save()

    def _calls(self, reports: list[Path], reader: Reader, fresh: set[str]) -> Iterator[Call]:
        """The latest for each output, which it records, and adds to `fresh`."""
        toolchain = str(self._ours / TOOLCHAIN)

        def launched(output: str) -> bool:
            return self._record("launched", output).exists()

        others = self._ninja.calls(max(self._state.updated, 1), launched, reader, toolchain)
        own: Iterable[Call] = map(reader.launched, reports)
        if self._as_a_whole:
            own, others = as_one(own, self._ninja.directory), iter(())
        elif made := wrapper.outputs(directory := self._ninja.directory):
            own = (from_outside(call, directory) if call.output in made else call for call in own)
        for kind, call in itertools.chain(
            (("launched", call) for call in own),
            (("other", call) for call in others),
        ):
            if call.output not in fresh:
                fresh.add(call.output)
                call.reads.update([toolchain] if kind == "launched" else [])
                text = os.fsencode("\0".join([call.output, *call.reads, "", *call.watched]))
                write_atomically(self._record(kind, call.output), zlib.compress(text, 1))
                if _HARNESS_SOURCE.search(text) and _OUR_SETTINGS.search(text):
                    self._state.mixed.add(call.output)
                yield call

    def _take_in_served(self, changed: dict[str, str]) -> set[str]:
        """Gives every served output if the policy's files have changed: it may keep their data."""
        state = self._state
        log = self._served_log.read_text() if self._served_log.exists() else ""
        for output, count, files in map(json.loads, log.split("\n")[:-1]):
            state.decisions[output] = count
            state.model_files.update(files)
        new = state.model_files - state.hashes.keys()
        state.hashes |= {path: self._memo.hash(path) for path in new}
        edited = any(changed_at(path) > state.updated for path in new)
        return set(state.decisions) if edited or state.model_files & changed.keys() else set()

    def _readers(self, changed: set[str], shadowed: set[str], but: set[str]) -> set[str]:
        # To delete what the build tool will remake anyway would cost all that depends on it too.
        unseen = {path for path in changed if not _is_newer(path, self._state.updated)}
        outputs = set()
        for output, *reads in self._records():
            hidden = shadowed and not shadowed.isdisjoint(map(_search_name, reads))
            unwatched = reads[: reads.index("")]
            current = changed.isdisjoint(unwatched) and unseen.isdisjoint(reads)
            if output not in but and (hidden or not current):
                outputs.add(output)
        return outputs

    def _records(self) -> Iterator[list[str]]:
        """Each has an output, what it read, an empty field, and what the build tool watches."""
        for record in self._ours.glob("reads/[!.]*"):
            try:
                yield os.fsdecode(zlib.decompress(record.read_bytes())).split("\0")
            except zlib.error:
                raise OptbenchError(
                    f"{record} is damaged. Delete the build {self._ninja.directory}, and run again."
                ) from None

    def _changed(self) -> dict[str, str]:
        now = ((path, known, self._memo.hash(path)) for path, known in self._state.hashes.items())
        return {path: digest for path, known, digest in now if digest != known}

    def _shadowed(self) -> set[str]:
        """The names under which a search might now find another file."""
        return set(map(_search_name, self._namesakes() - self._state.namesakes))

    def _namesakes(self) -> set[str]:
        """The files in searched folders that are named like a file that was read."""
        read = [path for path in self._state.hashes if not path.endswith(".o")]
        names = set(map(_search_name, read))
        folders = {path.rpartition("/")[0] for path in read}
        steps = {step for folder in folders for step in folder.split("/")}
        if not read:
            return set()
        variables = ":".join(os.environ.get(name, "") for name in SEARCH_VARIABLES).split(":")
        pending = [*folders, *self._state.searched, *_LOCAL, *variables]
        found, seen = set(), set()
        for folder in filter(os.path.isdir, pending):  # Grows meanwhile.
            if (real := os.path.realpath(folder)) not in seen and os.access(real, os.R_OK):
                seen.add(real)
                entries = os.listdir(real)  # noqa: PTH208
                found |= {f"{real}/{each}" for each in entries if _search_name(each) in names}
                pending += [f"{real}/{each}" for each in steps.intersection(entries)]
        return found

    def _record(self, kind: str, output: str) -> Path:
        return self._ours / "reads" / f"{data_hash(output)[:24]}.{kind}"

    def _save(self) -> None:
        write_atomically(self._file, json.dumps(msgspec.to_builtins(self._state)))
        self._memo.save()


def _is_newer(path: str, than: int) -> bool:
    return Path(path).is_file() and Path(path).stat().st_mtime_ns >= than


def _search_name(path: str) -> str:
    """-lNAME finds either kind of library."""
    return path.rpartition("/")[2].removesuffix(".a").removesuffix(".so")
