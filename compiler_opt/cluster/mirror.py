"""Lays files out on a machine that does not have them, and leads a command's paths there."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from compiler_opt.cache import store

# These paths belong to each machine's system, and are never sent.
SYSTEM = re.compile(
    r"(/usr)?/(s?bin|lib|lib64|libexec)(/|$)|/(etc|proc|sys|dev(?!/shm/))(/|$)|(/var)?/(tmp/?)?$"
)
_NO_PATHS = ("name", "selection", "harness", "PATH", "LD_LIBRARY_PATH")
_START = r"(?:^|(?<=[=:,@]))"  # Matches where a path can start within a word.
_PARCEL_BYTES = 32 << 20
_KIND = "files"  # The cache keeps received files under this kind.


class File(NamedTuple):
    sha256: str
    mode: int
    size: int
    modified: int


@dataclasses.dataclass(frozen=True)
class Needs:
    files: Mapping[Path, File]
    folders: Collection[Path]
    spellings: Collection[str]  # How the commands spell those paths, and their outputs' paths.


def described(paths: Iterable[Path], memo: store.Memo) -> dict[Path, File]:
    files = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # The output of some program.
            now = path.stat()
            if sha256 := memo.hash(path):
                files[path] = File(sha256, now.st_mode & 0o777, now.st_size, now.st_mtime_ns)
    return files


def parcel(needs: Needs, wanted: Collection[str]) -> dict[str, bytes]:
    """The first few wanted files' contents, by hash. The worker asks again for the rest."""
    paths = {file.sha256: path for path, file in needs.files.items() if file.sha256 in wanted}
    contents: dict[str, bytes] = {}
    room = _PARCEL_BYTES
    for path in paths.values():
        with contextlib.suppress(FileNotFoundError):
            content = path.read_bytes()
            contents[hashlib.sha256(content).hexdigest()] = content
            room -= len(content)
        if room <= 0:
            break
    return contents


class Mirror:
    """A folder that stands for the sender's root. The workers of one machine share it.

    Its name is the same on every machine, since a count can depend on the letters of a path.
    """

    def __init__(self, run: str) -> None:
        self.root = Path(tempfile.gettempdir(), f"optbench-{run}").resolve()

    def place(self, path: Path) -> Path:
        return Path(f"{self.root}{os.path.normpath(path)}")

    def fill(
        self, needs: Needs, contents: Mapping[str, bytes], code: Collection[Path] = ()
    ) -> set[str]:
        """Lays files out from `contents` and the cache, and gives the hashes of those in neither.

        Files stay as the programs leave them, but for those of `code`, whose layout changes.
        """
        self.root.mkdir(mode=0o700, exist_ok=True)
        paths = [*needs.files, *map(Path, needs.spellings)]
        for folder in {*needs.folders, *(each for path in paths for each in path.parents)}:
            self.place(folder).mkdir(parents=True, exist_ok=True)
        lacking = set()
        for path, file in needs.files.items():
            place = self.place(path)
            if place.exists() and (path not in code or store.remembered_hash(place) == file.sha256):
                continue
            content = contents.get(file.sha256) or store.read(_KIND, file.sha256)
            if hashlib.sha256(content).hexdigest() != file.sha256:
                lacking.add(file.sha256)
                continue
            # A copy, which the program may change. Another worker may be running its own by now.
            with tempfile.TemporaryDirectory(dir=self.root) as scratch:
                copy = Path(scratch, "copy")
                copy.write_bytes(content)
                copy.chmod(file.mode)
                if path in code:
                    copy.replace(place)
                else:
                    with contextlib.suppress(FileExistsError):
                        place.hardlink_to(copy)
        for sha256, content in contents.items():
            store.write(_KIND, sha256, content)
        return lacking

    def moved(self, value: Any, needs: Needs) -> Any:
        """A copy of the value whose paths lead into this mirror."""
        if not needs.spellings:
            return value
        spellings = "|".join(map(re.escape, needs.spellings))
        start = re.compile(rf"{_START}(?=(?:{spellings})(?:$|[:,]))")
        return mapped(value, lambda _, word: start.sub(lambda _: str(self.root), word))

    def unmoved(self, value: Any) -> Any:
        """A copy of an outcome's fields with the sender's paths in place of the mirror's."""
        if isinstance(value, dict):
            return {self.unmoved(key): self.unmoved(item) for key, item in value.items()}
        return value.replace(str(self.root), "") if isinstance(value, str) else value


def mapped(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    """A copy with each word and path changed. `change` also gets the field that holds it."""
    if field in _NO_PATHS:
        return value
    if isinstance(value, str | Path):
        return type(value)(change(field, str(value)))
    if isinstance(value, tuple | list):
        return type(value)(mapped(item, change, field) for item in value)
    if isinstance(value, Mapping):
        return {key: mapped(item, change, key) for key, item in value.items()}
    if isinstance(value, functools.partial):
        arguments, keywords = mapped((value.args, value.keywords), change)
        return functools.partial(value.func, *arguments, **keywords)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        return dataclasses.replace(value, **mapped(fields, change))
    return value
