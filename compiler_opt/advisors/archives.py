"""Downloads and unpacks models into the cache."""

import http.client
import lzma
import shutil
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from compiler_opt.cache.store import cache_dir, touch
from compiler_opt.errors import UsageError
from compiler_opt.support import console
from compiler_opt.support.files import data_hash, file_hash

_LIMIT_MB = 1024  # Models take a few megabytes.
_TIMEOUT_SECONDS = 60
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


def is_tflite(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(8)[4:] == b"TFL3"


def download(url: str) -> Path:
    """The archive or .tflite file at `url`, fetched once."""
    target = cache_dir() / "downloads" / data_hash(url)
    if target.is_file():
        touch(target)
        console.note(f"Using the cached copy of {url}. To fetch it again, delete {target}")
        return target
    with _scratch(target) as scratch:
        partial = Path(scratch, "download")
        try:
            _fetch(url, partial)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UsageError(
                f"Cannot download {url}: {getattr(error, 'reason', error)}. Check the address, or "
                "download the model yourself and give its path."
            ) from None
        if not is_tflite(partial):
            unpack(partial, url)  # What does not unpack must not be cached.
        partial.replace(target)
    return target


def unpack(archive: Path, name: str) -> Path:
    """The folder with the contents of a zip or tar archive. `name` stands for it in errors."""
    target = cache_dir() / "models" / file_hash(archive)
    if target.is_dir():
        touch(target)
        return target
    with _scratch(target) as scratch:
        folder = Path(scratch, "contents")
        folder.mkdir()
        try:
            _extract(archive, name, folder)
        except (*_DAMAGED, OSError, RuntimeError) as error:
            raise UsageError(f"Cannot unpack {name}: {error}. Get a fresh copy.") from None
        try:
            folder.rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another run was faster.
                raise
    return target


def _scratch(target: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=target.parent)
    except OSError as error:
        raise UsageError(
            f"Cannot write to the cache {target.parent}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a writable folder."
        ) from None


def _fetch(url: str, target: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        target.open("wb") as file,
        console.progress(f"Downloading {url}") as advance,
    ):
        expected = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(1 << 16):
            file.write(chunk)
            advance(file.tell(), max(expected, file.tell()))
            if file.tell() > _LIMIT_MB << 20:
                raise ValueError(f"it is larger than {_LIMIT_MB} MB")
        if file.tell() < expected:
            raise ValueError(f"it ended after {file.tell()} of {expected} bytes")


def _extract(archive: Path, name: str, folder: Path) -> None:
    """Writes regular files only, so no link can lead a later member out of the folder."""
    total = 0
    for member, size, stream in _members(archive, name):
        path = PurePosixPath(member)
        if path.is_absolute() or ".." in path.parts:
            raise UsageError(f"{name} would write outside its folder: {member}. Pack it again.")
        total += size
        if total > _LIMIT_MB << 20:
            raise UsageError(f"{name} unpacks to more than {_LIMIT_MB} MB. Pack only the model.")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with stream, (folder / path).open("wb") as file:
            shutil.copyfileobj(stream, file)


def _members(archive: Path, name: str) -> Iterator[tuple[str, int, IO[bytes]]]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    yield member.name, member.size, stream
                elif not member.isdir():
                    raise UsageError(
                        f"{member.name} in {name} is a link or a device. Pack plain files only."
                    )
    elif zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, zipped.open(info)
    else:
        with archive.open("rb") as file:
            is_page = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<")
        if is_page:
            raise UsageError(
                f"{name} is a web page, not a model archive. Give the direct link to the file; on "
                "GitHub it contains /releases/download/."
            )
        raise UsageError(
            f"{name} is not a model. Give a model folder, a .tflite file, a complete zip or tar "
            "archive, or a Python file."
        )
