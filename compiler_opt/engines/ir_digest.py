"""Reads the digests of IR that the launcher leaves in modules. See cpp/launcher/ir_notes.h."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from compiler_opt import _core
from compiler_opt.engines.costs import own_modules
from compiler_opt.harnesses.program import Program
from compiler_opt.support import build_dirs
from compiler_opt.support.files import data_hash, file_hash

_SECTION = b".ir.optbench"
_NOTE = re.compile(rb"M([0-9a-f]{64})\0*")
_STARTS_CODE = (
    *("dlopen", "dlmopen", "system", "popen", "posix_spawn", "posix_spawnp"),
    *("execl", "execlp", "execle", "execv", "execvp", "execve", "execvpe", "fexecve"),
)


def ir_sha256(program: Program, root: Path | None) -> str | None:
    """Equal only for programs of the same IR that take the same code without counters.

    It is None where that cannot be known. `root` is the folder of the program's build.
    """
    own = own_modules(program)
    modules = [module.resolve() for module in program.modules]
    parts = [_describe(module, module in own) for module in modules]
    counted = [
        each for each, facts in zip(modules, program.facts, strict=True) if facts.instrumented
    ]
    if None not in parts and any(map(_starts_code, counted)):
        if root is None:
            return None
        # Nothing says which of the build's plug-ins and tools it will use.
        parts += [_describe(each, is_own=True) for each in sorted(_companions(root))]
    return None if None in parts else data_hash(parts)


def _describe(module: Path, is_own: bool) -> str | None:
    file = _core.ElfFile(module)
    sections = {name: content for name, *_, content in file.sections()}
    if note := _NOTE.fullmatch(sections.get(_SECTION, b"")):
        return note[1].decode()
    if b".optbench_blocks" in sections:
        return None
    return file_hash(module) if is_own else module.name


def _starts_code(module: Path) -> bool:
    """Whether its counted code can load or run code that is not linked to it."""
    return any(map(_core.BlockTable(module).calls, _STARTS_CODE))


def _companions(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = set(folders) - {build_dirs.MARKER, "CMakeFiles"}
        for path in (Path(folder, name) for name in names):
            is_library = ".so" in path.suffixes
            if (is_library or os.access(path, os.X_OK)) and path.is_file():
                facts = _core.inspect_module(path)
                if facts.instrumented or (facts.elf and is_library):
                    yield path
