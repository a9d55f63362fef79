"""The shared libraries that a program loads."""

import re
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.support import process

_LIBRARY = re.compile(r"^\t(?:.* => )?(/.+) \(0x", re.MULTILINE)
_MISSING_LIBRARY = re.compile(r"(\S+) => not found")


def loaded_libraries(
    program: Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    emulator: tuple[str, ...] = (),
) -> list[Path]:
    """In the order in which the loader searches them for a symbol."""
    lister = [*emulator, "-E", "LD_TRACE_LOADED_OBJECTS=1"] if emulator else ["ldd"]
    listing = process.capture([*lister, program], cwd=cwd, env=env).text
    if missing := _MISSING_LIBRARY.search(listing):
        raise UsageError(f"{program} needs {missing[1]}, which is not found. Set LD_LIBRARY_PATH.")
    # An emulated program's system libraries are not where it takes them to be.
    return [path for path in map(Path, _LIBRARY.findall(listing)) if path.exists()]
