"""Keeps what served advisors replied for each output of a build, to ask them again.

A Python policy may read anything, so only its replies can show that it still decides the same.
"""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec

from compiler_opt.advisors.models import Model
from compiler_opt.advisors.transcripts import Transcript
from compiler_opt.building.commands.record import link_behind
from compiler_opt.errors import OptbenchError
from compiler_opt.support.build_dirs import MARKER
from compiler_opt.support.files import data_hash, write_atomically


class _Served(msgspec.Struct):
    output: bytes
    trained: str  # A hash of the models that are not Python.
    transcript: Transcript


class ServedOutputs:
    def __init__(self, directory: Path, models: Sequence[Model]) -> None:
        self._build, self._folder = directory, directory / MARKER / "served"
        self._asks = any(model.is_python for model in models)
        self._trained = data_hash(
            [(each.kind.key, each.is_python or each.sha256) for each in models]
        )

    def note(self, output: str, transcript: Transcript) -> None:
        """On disk at once, because the objects outlast a kill and are not compiled again."""
        path = Path(output).parent.resolve() / Path(output).name
        kept = transcript if self._asks else msgspec.structs.replace(transcript, packed=b"")
        file = self._file(path)
        if link := link_behind(self._build, path):  # The build tool knows only the link.
            self._file(link).unlink(missing_ok=True)
            file = self._back_ends(link) / path.name
            file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, msgspec.msgpack.encode(_Served(bytes(path), self._trained, kept)))

    def forget(self, output: Path) -> None:
        self._file(output).unlink(missing_ok=True)
        shutil.rmtree(self._back_ends(output), ignore_errors=True)

    def outdated(self, agrees: Callable[[str, Transcript], bool]) -> set[Path]:
        """The outputs for which a reply would now be another."""
        found: set[Path] = set()
        for each in self._all():
            output = Path(os.fsdecode(each.output))
            made = link_behind(self._build, output) or output
            if made not in found and (
                each.trained != self._trained
                or (self._asks and not agrees(str(output), each.transcript))
            ):
                found.add(made)
        return found

    def decisions(self) -> Counter[str]:
        """By the key of the advisor's kind. They include those of earlier runs."""
        return sum((Counter(each.transcript.decisions) for each in self._all()), Counter())

    def _all(self) -> Iterator[_Served]:
        for file in filter(Path.is_file, self._folder.rglob("[!.]*")):
            try:
                served = msgspec.msgpack.decode(file.read_bytes(), type=_Served)
            except msgspec.DecodeError:
                raise OptbenchError(
                    f"{file} is damaged. Delete the build {self._build}, and run again."
                ) from None
            # A link may have fewer modules than it once had.
            if file.parent == self._folder or Path(os.fsdecode(served.output)).exists():
                yield served

    def _back_ends(self, link: Path) -> Path:
        return self._file(link).with_suffix(".lto")

    def _file(self, output: Path) -> Path:
        return self._folder / data_hash(output)[:24]
