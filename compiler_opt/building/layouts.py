"""Links a finished program again, in another layout. docs/time.md says why."""

import dataclasses
import functools
import os
import random
import re
import shutil
import struct
import uuid
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path

from compiler_opt.errors import OptbenchError
from compiler_opt.model.layout import Layout
from compiler_opt.model.program import Program
from compiler_opt.support import build_dirs, console, process
from compiler_opt.toolchain.clang import Clang
from compiler_opt.toolchain.launcher import LINKS

_COPIES = "layouts"
_PAGE = 4096
_GAPS = 24  # Among the functions. A small program has too few orders without them.
_LLD = (
    *("--threads=1", "--no-call-graph-profile-sort"),
    *("-z", "keep-text-section-prefix"),  # PGO's hot and cold groups stay apart.
    *("-z", "separate-loadable-segments"),  # The data lies alike, however long the code is.
)
_PADDING, _OUTPUT = "/dev/zero", "OUTPUT"  # Stand-ins. The driver wants an input that exists.
_LEADER = b"optbench_padding"  # The symbol of each section that must come first.
_ALLOCATED, _WRITABLE, _EXECUTABLE, _RETAINED = 2, 1, 4, 1 << 21
_ORDERS = re.compile(r"-ordering-file|call-graph-profile-sort|shuffle-sections|-bp-\w+-sort")


def warn_of_lost_orders(flags: Iterable[Sequence[str]]) -> None:
    """`flags` has each variant's."""
    orders = {tuple(filter(_ORDERS.search, own)) for own in flags}
    if len(orders) > 1:
        console.warn(
            f"Each sample puts the functions in a new order, so time cannot show what "
            f"{max(orders)[0]} does. To time the programs as they were linked, set layouts = 1."
        )


def with_layouts(
    programs: Sequence[Program], directory: Path, clang: Clang, records: Path | None = None
) -> list[Program]:
    """`directory` is their build's. The links are those recorded there, or else in `records`."""
    ours = directory / build_dirs.MARKER
    shutil.rmtree(ours / _COPIES, ignore_errors=True)  # Of a run that was killed.
    links = (records or directory) / build_dirs.MARKER / LINKS
    return [dataclasses.replace(p, relink=_Relink(p, ours, links, clang)) for p in programs]


class _Relink:
    """One seed gives one order and padding; `shift` then moves it all by that many bytes."""

    def __init__(self, program: Program, ours: Path, links: Path, clang: Clang) -> None:
        self._program, self._ours, self._links, self._clang = program, ours, links, clang
        self._commands: dict[Path, tuple[Path, list[str], bool]] = {}

    def __call__(self, seed: int, shift: int) -> Layout:
        folder = self._ours / _COPIES / uuid.uuid4().hex[:12]
        # Under its own name, which the linker may write into it.
        files = {each: folder / str(n) / each.name for n, each in enumerate(self._modules)}
        heap_padding = seed % _PAGE + 32 + shift  # Small sizes would be rounded up alike.
        layout = Layout(self._ours, files, heap_padding)
        weakref.finalize(layout, shutil.rmtree, folder, ignore_errors=True)
        for number, (module, output) in enumerate(files.items()):
            output.parent.mkdir(parents=True)
            self._link(module, output, folder, random.Random(f"{seed} {number}"), shift)
        return layout

    @functools.cached_property
    def _modules(self) -> list[Path]:
        executable, *libraries = (each.resolve() for each in self._program.modules)
        modules = [executable, *(each for each in libraries if self._record(each).exists())]
        for module in modules:
            record = self._record(module)
            if not record.exists() or module.stat().st_mtime_ns > record.stat().st_mtime_ns:
                raise OptbenchError(f"{module.name} was not made by a link alone")
            if not module.is_relative_to(self._ours.parent.resolve()):
                raise OptbenchError(f"{module.name} lies outside the build directory")
        return modules

    def _record(self, module: Path) -> Path:
        """cpp/instrument/launcher_main.cpp writes it."""
        return self._links / module.relative_to("/") / "command"

    def _link(
        self, module: Path, output: Path, folder: Path, chance: random.Random, shift: int
    ) -> None:
        if module not in self._commands:
            self._commands[module] = self._command(module, folder, may_change_linker=True)
        cwd, (linker, *words), lld = self._commands[module]
        padding = folder / ".padding.o"
        padding.write_bytes(_padding(module, chance, shift, lld))
        words = [{_PADDING: str(padding), _OUTPUT: str(output)}.get(word, word) for word in words]
        if lld:
            # The project's own order would put code before the padding, where it never moves.
            (folder / ".order").write_bytes(_LEADER)
            words += [f"--symbol-ordering-file={folder}/.order", "--no-warn-symbol-ordering"]
            words += [f"--shuffle-sections=.text.[!0]*={chance.randrange(1, 1 << 31)}"]
        done = _call(linker, words, cwd, folder)
        if not done.ok and lld:  # The project may use options that lld lacks.
            self._commands[module] = self._command(module, folder, may_change_linker=False)
            if not self._commands[module][2]:
                return self._link(module, output, folder, chance, shift)
        if not done.ok:
            raise OptbenchError(f"linking it again failed: {done.text.strip()[-300:]}")
        return None

    def _command(
        self, module: Path, folder: Path, may_change_linker: bool
    ) -> tuple[Path, list[str], bool]:
        """Its folder, its words, and whether the linker is lld."""
        cwd, driver, *words = os.fsdecode(self._record(module).read_bytes()).split("\0")[:-1]
        linked = self._record(module).stat().st_mtime_ns
        for archive in (Path(cwd, word) for word in words if word.endswith(".a")):
            if archive.is_file() and archive.stat().st_mtime_ns > linked:
                raise OptbenchError(f"the build changed {archive.name} after the link")
        named = [word for word in words if word.startswith(("-fuse-ld=", "--ld-path="))]
        lld = "lld" in named[-1] if named else may_change_linker and self._clang.lld is not None
        options = ["--strip-debug", "--dependency-file=/dev/null", *_LLD * lld]
        options += ["-Map=/dev/null"] * any("-Map" in word for word in words)
        words += ["-fuse-ld=lld"] * (lld and not named)
        words = [_PADDING, *words, f"-Wl,{','.join(options)}", "-o", _OUTPUT]
        if not lld:
            return Path(cwd), [driver, *words], lld
        # Starting the compiler's driver would take as long as the link.
        said = _call(driver, ["-###", *words], Path(cwd), folder).text
        quoted = re.findall(r'"((?:\\.|[^"\\])*)"', said.strip().rpartition("\n")[2])
        return Path(cwd), [re.sub(r"\\(.)", r"\1", word) for word in quoted], lld


def _call(program: str, words: Sequence[str], cwd: Path, folder: Path) -> process.Output:
    quoted = (re.sub(r"""([\\"'\s])""", r"\\\1", word) for word in words)
    (folder / ".arguments").write_bytes(os.fsencode("\n".join(quoted)))
    return process.capture([program, f"@{folder}/.arguments"], cwd=cwd)


def _padding(module: Path, chance: random.Random, shift: int, shuffled: bool) -> bytes:
    """An object that goes first in the link. Its sections named 0 stay first."""
    code = _ALLOCATED | _EXECUTABLE
    leading = {
        ".text.0" if shuffled else ".text.unlikely.0": code,  # GNU ld puts that group first.
        ".rodata.0": _ALLOCATED,
        ".data.0": _ALLOCATED | _WRITABLE,
        ".bss.0": _ALLOCATED | _WRITABLE,
    }
    sections = [(name, flags, chance.randrange(_PAGE) + shift) for name, flags in leading.items()]
    sections += [(".text.gap", code, chance.randrange(128)) for _ in range(_GAPS * shuffled)]
    with module.open("rb") as file:
        return _object(file.read(20)[18:], [*sections, (".note.GNU-stack", 0, 0)])


def _object(machine: bytes, sections: Sequence[tuple[str, int, int]]) -> bytes:
    """A relocatable ELF file with sections of these names, flags and sizes, all zeros."""
    header = struct.Struct("<16sH2sI16xQ4xH4xHHH")
    entry, symbol = struct.Struct("<IIQ8xQQIIQQ"), struct.Struct("<I2xH16x")
    names, table, symbols = b"\0" + _LEADER + b"\0", bytes(entry.size), bytes(symbol.size)
    at = header.size
    for number, (name, flags, size) in enumerate(sections, 1):
        kind = 8 if name.startswith(".bss") else 1  # SHT_NOBITS, SHT_PROGBITS
        table += entry.pack(len(names), kind, flags and flags | _RETAINED, at, size, 0, 0, 1, 0)
        at += size
        names += name.encode() + b"\0"
        symbols += symbol.pack(1, number) * name.endswith(".0")
    at += -at % 8
    names += bytes(-len(names) % 8)
    last, local = len(sections) + 2, len(symbols) // symbol.size
    table += entry.pack(0, 2, 0, at, len(symbols), last, local, 8, symbol.size)  # SHT_SYMTAB
    table += entry.pack(0, 3, 0, at + len(symbols), len(names), 0, 0, 1, 0)  # SHT_STRTAB
    start = at + len(symbols) + len(names)
    fields = b"\x7fELF\2\1\1\3", 1, machine, 1, start, header.size, entry.size, last + 1, last
    return header.pack(*fields).ljust(at, b"\0") + symbols + names + table
