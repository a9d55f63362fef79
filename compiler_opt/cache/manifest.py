"""What a step observed. Its outcome is used again only while all of that is still so.

A step is a command of a build, or the runs of a measured executable.
"""

import dataclasses
import enum
import os
import re
import resource
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from compiler_opt.cache import store
from compiler_opt.cache.paths import PathMap
from compiler_opt.cache.trace import ABSENT, FileUse, stamp
from compiler_opt.support import console
from compiler_opt.support.files import data_hash

FOLDER = "folder"  # The answer to a look at one.

_UNKNOWN = "?"  # An answer that matches none, not even itself.
_MOST_BYTES = 1 << 32  # Of one file, which has to be hashed.
# These differ from one terminal to the next, or only say where optbench keeps things.
_OF_THE_TERMINAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|PYTEST_CURRENT_TEST|\w+_SESSION_ID"
    r"|XDG_CACHE_HOME|OPTBENCH_(CACHE_SIZE|REPLAY)"
    r"|(TERM|SSH_|TMUX|XDG_SESSION|DBUS_|GPG_|VSCODE_|GNOME_|KONSOLE_|KITTY_|ALACRITTY_).*"
)


class Question(enum.IntEnum):
    CONTENT = 0  # Of a file that was read, or of a folder that was listed.
    STATUS = 1  # What stat() says of a file that was examined or looked for.
    SETTING = 2  # Anything else. Its name is a phrase, such as "its command".


class Fact(NamedTuple):
    question: Question
    name: bytes  # A portable path, which need not be text.
    answer: str


# Something reached the step past the trace, as through a socket, or the step did not finish.
UNSEEN = Fact(Question.SETTING, b"unseen", _UNKNOWN)


@dataclasses.dataclass(frozen=True)
class Observer:
    """Answers questions as things are now."""

    paths: PathMap
    settings: Mapping[str, str] = dataclasses.field(default_factory=dict)
    memo: store.Memo | None = None
    sees_order: bool = True  # Of a folder's files. It can move a count, but not a sound build.

    def answer(self, question: Question, name: bytes) -> str:
        if question is Question.SETTING:
            return self.settings.get(name.decode(), _UNKNOWN)
        path = self.paths.local(os.fsdecode(name))
        link = ""
        try:
            now = os.lstat(path)
            if stat.S_ISLNK(now.st_mode):
                link = ascii(self.paths.portable_path(os.readlink(path)))  # noqa: PTH115
                now = os.stat(path)  # noqa: PTH116 (a Path would take longer than the call)
            return link + self._describe(question, path, now)
        except (FileNotFoundError, NotADirectoryError):
            return link + ABSENT
        except OSError as error:
            return f"{link}error {error.errno}"

    def fact(self, path: str, use: FileUse) -> Fact:
        """What a step saw, unless the file has changed since then."""
        question = Question.CONTENT if use.opened else Question.STATUS
        name = os.fsencode(self.paths.portable_path(path))
        answer = self.answer(question, name)
        if answer.endswith(_UNKNOWN):
            return UNSEEN
        # A folder's stamp changes with its list of files, which only opening it shows.
        if stamp(path) != use.stamp and (use.stamp == ABSENT or not answer.endswith(FOLDER)):
            answer = ABSENT if use.stamp == ABSENT else _UNKNOWN
        return Fact(question, name, answer)

    def _describe(self, question: Question, path: str, now: os.stat_result) -> str:
        if stat.S_ISDIR(now.st_mode):
            if question is Question.STATUS:
                return FOLDER
            names = os.listdir(path)  # noqa: PTH208
            return data_hash(names if self.sees_order else sorted(names))[:24]
        if question is Question.STATUS:
            # Every build gives its files other times.
            return f"{now.st_mode:o} {now.st_size} {self.paths.holds(path) or now.st_mtime_ns}"
        if not stat.S_ISREG(now.st_mode) or now.st_size > _MOST_BYTES:
            return _UNKNOWN  # A socket or a pipe has no content to go by.
        if self.memo and (now.st_size < store.LARGE or self.paths.holds(path)):
            return f"{now.st_mode:o} {self.memo.hash(path)[:24]}"
        return f"{now.st_mode:o} {store.remembered_hash(Path(path))[:24]}"


class Manifest(msgspec.Struct):
    facts: set[Fact] = set()

    def of_files(self) -> "Manifest":
        return Manifest({each for each in self.facts if each.question is not Question.SETTING})

    def changed(self, now: Observer) -> Iterator[Fact]:
        for fact in self.facts:
            if (
                fact.answer.endswith(_UNKNOWN)
                or now.answer(fact.question, fact.name) != fact.answer
            ):
                yield fact


def facts_of(settings: Mapping[str, str]) -> set[Fact]:
    return {Fact(Question.SETTING, name.encode(), value) for name, value in settings.items()}


def describe_change(changed: Iterable[Fact], now: Observer) -> str:
    """Names one of them."""
    fact = min(changed, key=lambda each: (each == UNSEEN, each))
    if fact == UNSEEN:
        return "it did not finish, or not all that it depends on can be seen"
    name, answer = os.fsdecode(fact.name), now.answer(fact.question, fact.name)
    if fact.question is Question.SETTING:
        items = set(fact.answer.split("\0")) ^ set(answer.split("\0"))
        keys = sorted({each.partition("=")[0] for each in items if "=" in each})
        return f"{name} changed" + (f" ({console.some_of(keys, 3)})" if keys else "")
    how = "is gone" if answer == ABSENT else "is new" if fact.answer == ABSENT else "changed"
    return f"{now.paths.local(name)} {how}"


def surroundings(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """The settings that any program can see without a trace. They hold no variable's value."""
    if variables is None:
        variables = {k: v for k, v in os.environ.items() if not _OF_THE_TERMINAL.fullmatch(k)}
    limits = (name for name in dir(resource) if name.startswith("RLIMIT_"))
    return {
        "the environment": digests(variables.items()),
        "a limit": digests((name, resource.getrlimit(getattr(resource, name))) for name in limits),
    }


def digests(items: Iterable[tuple[str, object]]) -> str:
    """A setting with named parts, so that describe_change() can say which of them changed."""
    return "\0".join(sorted(f"{ascii(key)[1:-1]}={data_hash(value)[:12]}" for key, value in items))
