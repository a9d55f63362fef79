"""The files that a program and its children used, from the notes of cpp/base/file_trace.h."""

import contextlib
import contextvars
import dataclasses
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

ABSENT = "-"

# These tell of the machine, or lead to files that were opened by another name.
_NO_FILE = re.compile(r"/(proc|sys)(/|$)|/dev(/(null|zero|full|u?random|tty|std\w+|fd(/\d+)?))?$")
_BACK_DOOR = re.compile(r"/proc/.*/(cwd|root)/")
_RANDOM = re.compile(r"/dev/u?random$|/(proc|sys)/")
# What libc, Valgrind and the harnesses read there is the same in every run. A case that names a
# process by its number, as a death test does, is doubted for getpid(), and the others need not be.
_CONSTANT = re.compile(
    r"/proc/(\d|self/(exe|fd|maps|cmdline|auxv)|cpuinfo|version|sys/vm/)|/sys/devices/system/cpu/"
)

_current = contextvars.ContextVar["Trace | None"]("trace", default=None)


@dataclasses.dataclass(slots=True)
class FileUse:
    stamp: str  # When it was first used.
    opened: bool  # If not, only what stat() gives can matter.


class Trace:
    """Of all the runs of one executable, with the tools that prepare and verify them."""

    def __init__(self, ignored: Path | None = None) -> None:
        """`ignored` is a folder of our own."""
        self.inputs: dict[str, FileUse] = {}
        self.news: list[str] = []  # Each input as it is first looked at, and first opened.
        self.written: set[str] = set()
        self.appended: set[str] = set()
        self.edited: set[str] = set()  # They were there already, and it did not start them anew.
        self.touched: set[str] = set()  # It gave them another time or mode, or a hard link.
        self.writes = 0  # How often it wrote or removed a file, other than by appending.
        self.programs: list[str] = []  # That it tried to execute, in order.
        self.counted_programs: set[str] = set()  # Without the tools that prepare and verify.
        self.words: set[str] = set()  # The arguments and environment of what was counted.
        self.started = False  # Stays so where ptrace is forbidden.
        self.complete = True  # False if something else could reach it, such as a socket.
        self.asks_its_place = self.reads_random = False
        self.traces = False  # It uses ptrace itself, so it is no longer traced.
        self.seen_alone: set[object] = set()  # The cases that have run with nothing beside them.
        self.memory = 0  # The most bytes that one of its processes has held.
        self.in_use = False  # By a process that waits between runs.
        self._ignored = f"{ignored.resolve()}/" if ignored else None
        self._counted = False
        self._notes: IO[bytes] | None = None
        self._offset = 0

    @staticmethod
    def current() -> "Trace | None":
        trace = _current.get()
        return None if trace is None or trace.traces else trace

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Traces every job that this thread starts meanwhile."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self.update()
            self.close()

    def record(self, action: Callable[[], object]) -> None:
        """Does it again, untraced, if the program turns out to use ptrace itself."""
        was_traced = not self.traces
        with self.recording():
            action()
        if was_traced and self.traces:
            self.record(action)

    @property
    def changed(self) -> set[str]:
        return self.written | self.appended

    def has_altered(self, path: str) -> bool:
        """A database is opened for writing even by those who only read it."""
        use = self.inputs.get(path)
        is_intact = (
            use and use.stamp != ABSENT and path in self.written and use.stamp == stamp(path)
        )
        return not is_intact and (path in self.written or path in self.appended)

    def add_job(self, counted: bool, words: Iterable[str]) -> str:
        """Gives the path for its notes."""
        self.update()
        self._counted = counted
        self.words.update(words if counted else ())
        if self._notes is None:
            self._notes, self._offset = tempfile.TemporaryFile(), 0  # noqa: SIM115
        return f"/proc/{os.getpid()}/fd/{self._notes.fileno()}"

    def add_input(self, path: Path) -> None:
        """One that we open on the program's behalf."""
        self._add("r", stamp(path), str(path))

    def add_output(self, path: Path) -> None:
        self._add("w", ABSENT, os.path.realpath(path))
        self._add("w", ABSENT, str(path))

    def update(self) -> None:
        if self._notes is None:
            return
        size = os.fstat(self._notes.fileno()).st_size - self._offset
        notes, end, _ = os.pread(self._notes.fileno(), size, self._offset).rpartition(b"\0")
        self._offset += len(notes) + len(end)
        self.read(notes)

    def read(self, notes: bytes) -> None:
        for note in dict.fromkeys(filter(None, os.fsdecode(notes).split("\0"))):
            head, _, path = note.partition(" ")
            self._add(head[0], head[1:], path)

    def close(self) -> None:
        if self._notes is not None and not self.in_use:
            self._notes.close()
            self._notes = None

    def _add(self, use: str, before: str, name: str) -> None:
        path = str(Path(name)) if "/." in name or "//" in name or name.endswith("/") else name
        if use == "x":
            self.programs.append(path)
            self.counted_programs.update([path] * self._counted)
        if use == "o":  # A build asks our own advisor, whose replies are checked apart.
            use = "s" if name.startswith("optbench-") else "u"
        self.started |= use == "s"
        self.traces |= use == "t"
        self.complete &= use not in "ut" and not _BACK_DOOR.match(path)
        self.asks_its_place |= use == "p" and self._counted
        self.reads_random |= use in "rm" and bool(_RANDOM.match(path)) and not _CONSTANT.match(path)
        self.memory = max(self.memory, int(name) << 10 if use == "k" else 0)
        if use in "sputk" or _NO_FILE.match(path):
            return
        if self._ignored and os.path.realpath(path).startswith(self._ignored):
            return
        if (
            use in "am"
            and before != ABSENT
            and path not in self.written
            and path not in self.appended
        ):
            self.edited.add(path)
        if use == "a":
            self.appended.add(path)
            return
        if use == "h":
            self.touched.add(path)
        # What it finds in a file that it began by overwriting is its own doing.
        if use != "w" and (path in self.inputs or path not in self.written):
            known, opens = self.inputs.get(path), use in "rmx"
            if not known or (opens and not known.opened):
                self.inputs[path] = FileUse(known.stamp if known else before, opens)
                self.news.append(path)
        if use in "wm" or (use == "c" and before == ABSENT):
            self.written.add(path)
            self.writes += 1


def stamp(path: Path | str) -> str:
    """Changes whenever the file does."""
    try:
        now = Path(path).stat()
    except OSError:
        return ABSENT
    return f"{now.st_ino}:{now.st_size}:{now.st_ctime_ns}"
