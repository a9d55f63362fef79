"""A program linked again, with its code and data at other addresses."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path

from compiler_opt.support.stand_ins import standing_in


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    """The files of one more link, which last as long as this object."""

    ours: Path  # optbench's folder in the program's build.
    files: Mapping[Path, Path]  # By the real path of the executable or library that each replaces.
    heap_padding: int  # Bytes by which the stack moves and, where the runtime is loaded, the heap.

    def in_place(self) -> contextlib.AbstractContextManager[None]:
        return standing_in(self.ours, self.files)
