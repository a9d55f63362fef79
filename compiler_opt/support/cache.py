"""What we keep between runs, and the one way to tell that a file has changed: its content."""

import contextlib
import functools
import os
import stat
import time
from pathlib import Path

import msgspec

from compiler_opt.support.files import file_hash, user_path, write_atomically

_TICK_NS = 20_000_000  # Two writes within a tick of the file system's clock get the same time.
_LARGE = 1 << 20


def cache_dir() -> Path:
    return user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "optbench"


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
                settled = time.time_ns() - now.st_ctime_ns > _TICK_NS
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


def remembered_hash(path: Path) -> str:
    """With the user's own memo, which is for large files, such as compilers."""
    if path.stat().st_size < _LARGE:
        return file_hash(path)
    memo = _open_memo(cache_dir() / "hashes.msgpack")
    digest = memo.hash(path.absolute())
    memo.save()
    return digest or file_hash(path)  # Which says why it cannot be read.
