"""Ninja's list of what it has made. It makes an output again that is missing from the list."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from compiler_opt.support.files import write_atomically


class NinjaLog:
    """Outputs go by their real paths."""

    def __init__(self, build: Path, real: Callable[[str], str]) -> None:
        self._file, self._real = build / ".ninja_log", real

    def lines(self) -> list[bytes]:
        return self._file.read_bytes().splitlines(keepends=True) if self._file.exists() else []

    def outputs_since(self, earlier: Collection[bytes]) -> set[bytes]:
        return set(map(self._output, set(self.lines()).difference(earlier))) - {b""}

    def forget(self, outputs: Collection[bytes]) -> None:
        lines = self.lines() if outputs else []
        kept = [line for line in lines if self._output(line) not in outputs]
        if kept != lines:
            write_atomically(self._file, b"".join(kept))

    def _output(self, line: bytes) -> bytes:
        for name in line.split(b"\t")[3:4]:
            return os.fsencode(self._real(str(self._file.parent / os.fsdecode(name))))
        return b""
