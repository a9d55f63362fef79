"""Keeps what served advisors replied for each output of a build, to ask them again.

A Python policy may read anything, so only its replies can show that it still decides the same.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from compiler_opt.advisors.models import Model
from compiler_opt.advisors.transcripts import Transcript
from compiler_opt.errors import OptbenchError
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import data_hash, write_atomically


class _Served(msgspec.Struct):
    output: bytes
    trained: str  # A hash of the models that are not Python.
    transcript: Transcript


class ServedOutputs:
    def __init__(self, directory: Path, models: Sequence[Model]) -> None:
        self._folder = directory / MARKER / "served"
        self._asks = any(model.is_python for model in models)
        self._trained = data_hash(
            [(each.kind.key, each.is_python or each.sha256) for each in models]
        )

    def note(self, output: str, transcript: Transcript) -> None:
        """On disk at once, because the objects outlast a kill and are not compiled again."""
        path = Path(output).parent.resolve() / Path(output).name
        kept = transcript if self._asks else msgspec.structs.replace(transcript, packed=b"")
        served = _Served(bytes(path), self._trained, kept)
        write_atomically(self._file(path), msgspec.msgpack.encode(served))

    def forget(self, output: Path) -> None:
        self._file(output).unlink(missing_ok=True)

    def outdated(self, agrees: Callable[[str, Transcript], bool]) -> set[Path]:
        """The outputs for which a reply would now be another."""
        return {
            Path(os.fsdecode(each.output))
            for each in self._all()
            if each.trained != self._trained
            or (self._asks and not agrees(os.fsdecode(each.output), each.transcript))
        }

    def decisions(self) -> Counter[str]:
        """By the key of the advisor's kind. They include those of earlier runs."""
        return sum((Counter(each.transcript.decisions) for each in self._all()), Counter())

    def _all(self) -> Iterator[_Served]:
        for file in self._folder.glob("[!.]*"):
            try:
                yield msgspec.msgpack.decode(file.read_bytes(), type=_Served)
            except msgspec.DecodeError:
                raise OptbenchError(
                    f"{file} is damaged. Delete the build {file.parents[2]}, and run again."
                ) from None

    def _file(self, output: Path) -> Path:
        return self._folder / data_hash(output)[:24]
