"""An object of zeros, which moves the code and data of a link in which it goes first."""

import random
from pathlib import Path

from compiler_opt import _core

PAGE = 4096
LEADER = "optbench_padding"  # The symbol of each section that must come first.
_WRITABLE, _ALLOCATED, _EXECUTABLE, _RETAINED = 1, 2, 4, 1 << 21
_CONSTANTS = _ALLOCATED | _RETAINED
_CODE, _DATA = _CONSTANTS | _EXECUTABLE, _CONSTANTS | _WRITABLE


def write_padding(
    file: Path, machine: int, chance: random.Random, shift: int, first: str, gaps: int
) -> None:
    """`first` names the section that goes before the code, and `gaps` more go among that."""
    leading = {first: _CODE, ".rodata.0": _CONSTANTS, ".data.0": _DATA, ".bss.0": _DATA}
    sections = [
        _core.ZeroSection(name, flags, chance.randrange(PAGE) + shift, LEADER)
        for name, flags in leading.items()
    ]
    sections += [
        _core.ZeroSection(".text.gap", _CODE, chance.randrange(128), "") for _ in range(gaps)
    ]
    _core.write_zero_object(
        file, machine, [*sections, _core.ZeroSection(".note.GNU-stack", 0, 0, "")]
    )
