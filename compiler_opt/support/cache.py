"""What we keep between runs: downloaded models, and the hashes of large files."""

import contextlib
import functools
import os
from pathlib import Path

from compiler_opt.support.files import data_hash, file_hash, user_path, write_atomically


def cache_dir() -> Path:
    return user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "optbench"


def remembered_hash(path: Path) -> str:
    """file_hash(), without reading a file that has not changed since it was last hashed."""
    # Unlike the modification time, the change time cannot be set back by `cp -p` or an installer.
    stat = path.stat()
    stamp = [path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return _hash(path, data_hash(stamp))


@functools.cache
def _hash(path: Path, stamp: str) -> str:
    entry = cache_dir() / "hashes" / data_hash(path)
    with contextlib.suppress(OSError, ValueError):
        known_stamp, digest = entry.read_text().split()
        if known_stamp == stamp:
            return digest
    digest = file_hash(path)
    with contextlib.suppress(OSError):  # A read-only home only makes the next run slower.
        write_atomically(entry, f"{stamp} {digest}\n")
    return digest
