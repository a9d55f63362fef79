"""Hashes what a program loads and is given, leaving out paths, debug information and build ids."""

import dataclasses
import functools
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.harnesses.detect import harness_of, has_cases
from compiler_opt.harnesses.program import Program
from compiler_opt.support import build_dirs
from compiler_opt.support.files import data_hash, file_hash

_SHF_ALLOC, _ET_EXEC, _ET_DYN = 2, 2, 3
_STARTS_CODE = re.compile(rb"(dlm?open|exec[lv]p?e?|posix_spawnp?|system|popen)\0")
_C_LIBRARY = ("libc.so", "libdl.so", "ld-")  # They define those functions.
_OUTPUTS = ("stdout", "stderr")


@dataclasses.dataclass(frozen=True)
class _File:
    sha256: str
    starts_code: bool  # May load or run code that is not linked to it.


class LoadedCode:
    """Reads each file once."""

    def __init__(self) -> None:
        self._read = functools.cache(_read)
        self._companions: dict[Path, str] = {}

    def sha256(self, program: Program, root: Path | None, programs: Sequence[Program]) -> str:
        """`root` is the folder of its build, and `programs` all that are measured there."""
        parts = [self._file(module).sha256 for module in program.modules]
        callers = [module for module in program.modules if not module.name.startswith(_C_LIBRARY)]
        if (
            root
            and not harness_of(program).lists_all_its_code
            and any(self._file(m).starts_code for m in callers)
        ):
            if root not in self._companions:
                self._companions[root] = self._others(root, programs)
            parts.append(self._companions[root])
        return data_hash(parts)

    def _others(self, root: Path, programs: Sequence[Program]) -> str:
        """The plug-ins and tools of a build. Nothing says which of them a program will use."""
        benchmarks = {program.path for program in programs if has_cases(program)}
        found = {}
        for folder, folders, names in os.walk(root):
            folders[:] = set(folders) - {build_dirs.MARKER, "CMakeFiles"}
            for path in (Path(folder, name) for name in names):
                runnable = ".so" in path.name or os.access(path, os.X_OK)
                # A link may lead to the user's own files, which are no variant's code.
                is_own = runnable and path.resolve().is_relative_to(root.resolve())
                if is_own and path not in benchmarks and _is_loadable(path):
                    found[str(path.relative_to(root))] = self._file(path).sha256
        return data_hash(found)

    def _file(self, path: Path) -> _File:
        return self._read(path.resolve())


def named_files(program: Program) -> list[Path]:
    """The files that its arguments, its environment or its stdin name."""
    found = list(_words("", program))
    outputs = {program.directory / word for field, word in found if field in _OUTPUTS}
    words = {part for _, word in found for part in (word, word.partition("=")[2])}
    paths = {program.directory / word for word in words} - outputs
    return list(filter(os.path.isfile, paths))  # Path.is_file raises for a word that is too long.


def invocation(program: Program) -> dict[str, str]:
    """How it is run, as text."""
    return {name: repr(value) for name, value in _fields(program) if name != "path"}


def _fields(value: object) -> Iterator[tuple[str, object]]:
    assert dataclasses.is_dataclass(value)
    for field in dataclasses.fields(value):
        if not callable(item := getattr(value, field.name)):
            yield field.name, item


def _words(field: str, value: object) -> Iterator[tuple[str, str]]:
    """Each with the field that holds it."""
    if isinstance(value, str | Path):
        yield field, str(value)
    elif isinstance(value, Mapping | Sequence):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _words(field, item)
    elif dataclasses.is_dataclass(value):
        for name, item in _fields(value):
            if name not in ("name", "path"):
                yield from _words(name, item)


def _is_loadable(path: Path) -> bool:
    return path.is_file() and _core.ElfFile(path).header()[0] in (_ET_EXEC, _ET_DYN)


def _read(path: Path) -> _File:
    """All of it counts if it is no executable or library, or has no section table to go by."""
    elf = _core.ElfFile(path)
    if not _is_loadable(path) or not (sections := elf.sections()):
        return _File(file_hash(path), starts_code=True)
    digest = hashlib.sha256(repr([list(elf.header()), elf.segments()]).encode())
    starts_code = True  # With no imports to look at.
    for name, flags, address, size, contents in sections:
        # Our own tables are not loaded, but say which instructions are spills.
        if (flags & _SHF_ALLOC or name.startswith(b".optbench")) and name != b".note.gnu.build-id":
            digest.update(repr([name, flags, address, size]).encode())
            digest.update(contents)
        if name == b".dynstr":
            starts_code = bool(_STARTS_CODE.search(contents))
    return _File(digest.hexdigest(), starts_code)
