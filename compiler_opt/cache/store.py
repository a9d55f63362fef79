"""What we keep between runs, and the one way to tell that a file has changed: its content.

An entry is KIND/KEY in the cache's folder. It is written by renaming and touched when it is used,
and may vanish at any moment, so runs share the cache without waiting for each other.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from compiler_opt.errors import UsageError
from compiler_opt.support.files import file_hash, make_private_folder, user_path, write_atomically

SIZE_VARIABLE = "OPTBENCH_CACHE_SIZE"

_USUAL_SIZE = "5G"
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_TRIMMING_SHARE = 0.01  # Of the time that passes.
_DAY = 24 * 3600
TICK_NS = 20_000_000  # Two writes within a tick of the file system's clock get the same time.
LARGE = 1 << 20


def cache_dir() -> Path:
    """It holds objects and listings of the user's code, so no one else may read it."""
    path = user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "optbench"
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        make_private_folder(path)
    return path


def read(kind: str, key: str) -> bytes:
    """What `write` was given. Empty if that is gone or damaged."""
    path = cache_dir() / kind / key
    try:
        data = path.read_bytes()
    except OSError:
        return b""
    touch(path)
    return data[32:] if hashlib.sha256(data[32:]).digest() == data[:32] else b""


def write(kind: str, key: str, content: bytes) -> None:
    """No content removes the entry."""
    path = cache_dir() / kind / key
    with contextlib.suppress(OSError):  # A full or read-only home only makes the next run slower.
        path.unlink(missing_ok=True)
        if content:
            write_atomically(path, hashlib.sha256(content).digest() + content)


def touch(entry: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(entry)


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """For an entry that is read and then written."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            fcntl.flock(stack.enter_context((cache_dir() / "lock").open("a")), fcntl.LOCK_EX)
        yield


class Entry(NamedTuple):
    used: float
    size: int
    path: Path
    removable: bool  # Not while it is being written, nor a folder that a run may be using.


def entries() -> Iterator[Entry]:
    for path in cache_dir().glob("*/*"):
        with contextlib.suppress(OSError):  # It has just gone.
            if path.parent.is_symlink():
                continue
            facts = path.lstat()
            is_folder = stat.S_ISDIR(facts.st_mode)
            inside = path.rglob("*") if is_folder else ()
            size = facts.st_size + sum(each.lstat().st_size for each in inside)
            delicate = is_folder or path.name.startswith(".")
            removable = not delicate or time.time() - facts.st_mtime > _DAY
            yield Entry(facts.st_mtime, size, path, removable)


def size_limit() -> int:
    """In bytes."""
    text = os.environ.get(SIZE_VARIABLE, "").strip() or _USUAL_SIZE
    size = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt])(?:i?b)?|0", text.lower())
    if not size:
        raise UsageError(f"{SIZE_VARIABLE} is '{text[:60]}'. Give a size such as 500M or 20G.")
    return round(float(size[1]) * _UNITS[size[2]]) if size[1] else 0


def trim() -> None:
    """Removes what was used longest ago, down to the limit."""
    limit, started, due = size_limit(), time.time(), cache_dir() / "trimmed"
    with contextlib.suppress(OSError):
        if due.exists() and due.read_text() == str(limit) and due.stat().st_mtime > started:
            return
        found = sorted(entries())
        excess = sum(entry.size for entry in found) - limit
        for entry in found:
            if excess > 0 and entry.removable:
                _remove(entry.path)
                excess -= entry.size
        due.write_text(str(limit))
        again = started + min((time.time() - started) / _TRIMMING_SHARE, 600)
        os.utime(due, (again, again))


def clear() -> None:
    for entry in list(entries()):
        if entry.removable or not entry.path.name.startswith("."):
            _remove(entry.path)
    (cache_dir() / "hashes.msgpack").unlink(missing_ok=True)


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():  # Half of it must never pass for the whole.
            shutil.rmtree(path.rename(path.with_name(f".{uuid.uuid4().hex}.removed")))
        else:
            path.unlink()


class Memo:
    """file_hash(), without reading a file that has not changed since it was last hashed."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._known: dict[bytes, tuple[str, str]] = {}
        self._learned = False
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._known = msgspec.msgpack.decode(file.read_bytes())

    def hash(self, path: str | Path) -> str:
        """Empty for anything but a readable file."""
        name = os.fsencode(path)
        try:
            now = os.stat(name)  # noqa: PTH116 (a Path would take longer than the call)
            # Unlike the modification time, the change time cannot be set back by `cp -p`.
            stamp = f"{now.st_ino} {now.st_size} {now.st_mtime_ns} {now.st_ctime_ns}"
            known_stamp, digest = self._known.get(name, ("", ""))
            if known_stamp != stamp:
                settled = time.time_ns() - now.st_ctime_ns > TICK_NS
                digest = file_hash(Path(path)) if stat.S_ISREG(now.st_mode) else ""
                self._known[name] = stamp if settled else "", digest
                self._learned = True
        except OSError:
            return ""
        return digest

    def save(self) -> None:
        if self._learned:
            self._learned = False
            kept = {name: self._known[name] for name in filter(os.path.exists, list(self._known))}
            with contextlib.suppress(OSError):  # A read-only home only makes the next run slower.
                write_atomically(self._file, msgspec.msgpack.encode(kept))


_open_memo = functools.cache(Memo)


def user_memo() -> Memo:
    return _open_memo(cache_dir() / "hashes.msgpack")


def remembered_hash(path: Path) -> str:
    """With the user's own memo, which is for large files, such as compilers."""
    if path.stat().st_size < LARGE:
        return file_hash(path)
    memo = user_memo()
    digest = memo.hash(path.absolute())
    memo.save()
    return digest or file_hash(path)  # Which says why it cannot be read.
