"""A program linked again, with its code and data at other addresses."""

import dataclasses
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Layout:
    """Its files last as long as this object."""

    original: Path
    executable: Path  # Runs in place of `original`, and under its name.
    libraries: Path | None  # The folder of those that were linked again too.
    heap_padding: int  # Bytes by which the stack moves and, where the runtime is loaded, the heap.
