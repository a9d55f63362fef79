"""Reading users' files, and writing ours so that none is ever half there."""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from compiler_opt.errors import UsageError

StrPath = str | os.PathLike[str]

_PIPE_LIMIT_MB = 256
_START_BYTES = 4096


def user_path(path: StrPath, base: Path = Path()) -> Path:
    """The absolute form of a path as a user typed it. Symbolic links are kept."""
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise UsageError(f"This locale cannot spell the path {path}. Set LC_ALL=C.UTF-8.") from None
    return Path(os.path.normpath((base / os.path.expanduser(path)).absolute()))  # noqa: PTH111


def read_text(path: Path, what: str, limit_mb: int) -> str:
    """Reads a user's UTF-8 file. `what` names its kind in errors."""
    return io.TextIOWrapper(io.BytesIO(read_utf8(path, what, limit_mb)), "utf-8").read()


def read_utf8(path: Path, what: str, limit_mb: int) -> bytes:
    """Reads a user's file as read_text does, but gives UTF-8 bytes without a BOM."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe or a device has no size to ask for, and may never end.
            limit = (limit_mb if size else min(limit_mb, _PIPE_LIMIT_MB)) << 20
            data = b"" if size > limit else file.read((size or limit) + 1)
        if max(size, len(data)) > limit:
            raise UsageError(
                f"The {what} {path} is larger than the limit of {limit >> 20} MB"
                + ("." if limit >> 20 == limit_mb else " for a pipe. Save it to a file first.")
            )
        return data if data.isascii() else data.decode("utf-8-sig").encode()
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from None


def decode_output(data: bytes) -> str:
    """Decodes what a tool printed. A tool may quote any bytes, so bad ones are replaced."""
    return data.decode(errors="replace")


def read_leniently(path: Path) -> str:
    """Reads a file that a tool wrote, or one that is only searched or quoted, in the same way."""
    return path.read_text("utf-8-sig", "replace")


def check_writable(path: Path) -> None:
    """Refuses an output file that could not be written, before the work that fills it."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")
    parent = next(folder for folder in path.parents if folder.exists())
    if not parent.is_dir() or not os.access(path if _is_stream(path) else parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: {parent} is not a writable folder.")


def check_replaceable(path: Path, start: bytes, way_out: str) -> None:
    """Refuses an unwritable path, and an existing file whose first bytes do not match `start`."""
    check_writable(path)
    if path.is_file():
        with path.open("rb") as file:
            if (found := file.read(_START_BYTES)) and not re.match(start, found, re.DOTALL):
                raise UsageError(
                    f"{path} would be replaced, but optbench did not write it. Move it, or "
                    f"name another {way_out}."
                )


def make_private_folder(path: Path) -> None:
    """Makes a folder that only its owner can enter."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.stat().st_mode & 0o077:
        with contextlib.suppress(PermissionError):  # It is another user's, who chose to share it.
            path.chmod(path.stat().st_mode & ~0o077)


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if _is_stream(path):
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch()
        with contextlib.suppress(FileNotFoundError):  # A file that was made private stays so.
            shutil.copymode(path, partial)
        partial.chmod(partial.stat().st_mode | 0o200)
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_if_changed(path: Path, content: bytes) -> None:
    """Keeps the time stamp of an unchanged file, so that nothing is rebuilt for it."""
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


@contextlib.contextmanager
def scratch_folder(mirror_of: Path | None = None) -> Iterator[Path]:
    """Yields a temporary folder, with a link to each entry of `mirror_of`.

    In a mirror, a program finds its inputs as it would by hand, but leaves no new files.
    """
    with tempfile.TemporaryDirectory(prefix="optbench-") as scratch:
        for entry in mirror_of.iterdir() if mirror_of else ():
            Path(scratch, entry.name).symlink_to(entry)
        yield Path(scratch)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_hash(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()


def _is_stream(path: Path) -> bool:
    """Renaming over /dev/stdout or a pipe would replace it instead of writing to it."""
    return path.is_char_device() or path.is_fifo()
