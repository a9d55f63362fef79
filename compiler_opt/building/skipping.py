"""Learns which functions a suite's cases execute, so that builds for counts can skip the rest.

An instrumented build has these files in .optbench/coverage. The first two have a line for each
function, and "#" and a digest for each file's bitcode.

seen     Its compiles add their bitcode, and its runs what they executed, also outside regions.
known    What all builds have seen. In that bitcode, the launcher makes other functions traps.
entered  A trap adds a byte to its line. Objects with traps count as made from it.

Executed functions get the code of a whole build, but other addresses. As any change of code does,
that moves the counts of a program that hashes pointers.
"""

import uuid
from collections.abc import Iterable
from pathlib import Path

from compiler_opt import _core
from compiler_opt.errors import OptbenchError
from compiler_opt.model.program import Program
from compiler_opt.support import cache
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import data_hash, write_atomically

_FOLDER = Path(MARKER, "coverage")
# Less instrumented code is generated in a few seconds, which is not worth other addresses.
LEAST_CODE = 500_000
_NEVER = b"*"  # Code runs where it is not seen, as a generator does during the build.


def offer(directory: Path, known: bytes) -> None:
    """Before a build. With nothing known it will be whole."""
    folder = directory / _FOLDER
    write_atomically(folder / "known", known)
    (folder / "seen").touch()
    if not known or not (folder / "entered").exists():
        write_atomically(folder / "entered", f"{uuid.uuid4()}\n")


class Coverage:
    def __init__(self, cases: object, directories: Iterable[Path]) -> None:
        """`cases` describes the suite and the choice of its cases."""
        self._key, self._directories = data_hash(cases), list(directories)
        self._lines = set(cache.read("coverage", self._key).splitlines())

    @property
    def known(self) -> bytes:
        if _NEVER in self._lines or self.was_entered:
            return b""
        return _text(self._lines)

    @property
    def was_entered(self) -> bool:
        files = (each / _FOLDER / "entered" for each in self._directories)
        return any(file.exists() and not file.read_bytes().endswith(b"\n") for file in files)

    def check(self) -> None:
        if self.was_entered:
            raise OptbenchError("A case has run into code that its build left out. Run it again.")

    def learn(self, programs: Iterable[Program], *, after_trap: bool) -> None:
        """After a finished run of these."""
        linked = {module.name: module for each in programs for module in each.modules}
        # The linker keeps one copy of an inline function, but each was generated.
        objects = (folder.rglob("*.o") for folder in self._directories)
        if not self._lines and not any(map(_is_much, [linked.values(), *objects])):
            return
        seen: set[bytes] = set()
        for file in filter(Path.exists, (each / _FOLDER / "seen" for each in self._directories)):
            own = set(file.read_bytes().splitlines())
            write_atomically(file, _text(own))
            seen |= own
        if after_trap and not _functions(seen - self._lines):
            seen.add(_NEVER)
        if _functions(seen) and not seen <= self._lines:
            self._lines |= seen
            cache.write("coverage", self._key, _text(self._lines))


def _is_much(files: Iterable[Path]) -> bool:
    facts = map(_core.inspect_module, filter(Path.is_file, files))
    return sum(each.code_size for each in facts if each.instrumented) >= LEAST_CODE


def _functions(lines: set[bytes]) -> set[bytes]:
    return {line for line in lines if b"#" not in line}


def _text(lines: set[bytes]) -> bytes:
    """The digests come first."""
    digests = (line for line in lines if line.startswith(b"#"))
    return b"".join(line + b"\n" for line in [*sorted(digests), *sorted(_functions(lines))])
