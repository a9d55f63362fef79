"""What a compile asked its advisors, and their replies. The same replies give the same code."""

import itertools
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self

import msgspec

from compiler_opt.toolchain.advisors.channel import Answer, Question
from compiler_opt.toolchain.advisors.features import AdviceError, Layout, Observation
from compiler_opt.toolchain.advisors.kinds import KINDS, Reply

_Decisions = list[tuple[str, bytearray, Reply]]  # With a kind's key and the features.


class _Function(msgspec.Struct):
    counts: dict[str, int]  # By kind's key.
    packed: bytes  # A decision takes 3 kB, mostly zeros, and a large file has thousands.


class Transcript(msgspec.Struct):
    features: dict[str, list[dict[str, Any]]]  # By kind's key, also if it was never asked.
    functions: dict[str, _Function] = {}

    @classmethod
    def read(cls, file: Path) -> Self:
        return msgspec.msgpack.decode(file.read_bytes(), type=cls)

    def write(self, file: Path) -> None:
        file.write_bytes(msgspec.msgpack.encode(self))

    @property
    def decisions(self) -> dict[str, int]:
        counts = [each.counts for each in self.functions.values()]
        return {key: sum(each.get(key, 0) for each in counts) for key in self.features}

    def keep_only(self, functions: Collection[str]) -> None:
        self.functions = {name: each for name, each in self.functions.items() if name in functions}

    def joined(self, later: "Transcript") -> "Transcript":
        asked = {key: specs for key, specs in later.features.items() if specs}
        return Transcript(self.features | asked, self.functions | later.functions)

    def disputed(self, answer: Answer, most: int | None) -> list[str]:
        """The functions in which `answer` gives another reply."""
        layouts = {key: Layout(specs) for key, specs in self.features.items()}

        def differs(name: str) -> bool:
            packed = zlib.decompress(self.functions[name].packed)
            for key, data, reply in msgspec.msgpack.decode(packed, type=_Decisions):
                try:
                    new = answer(Question(KINDS[key], name, Observation(layouts[key], data)))
                except AdviceError as error:
                    raise error.within(name, key) from None
                if new != reply:
                    return True
            return False

        return list(itertools.islice(filter(differs, self.functions), most))


class Recorder:
    """Answers one compiler call."""

    def __init__(self, answer: Answer, records: bool) -> None:
        self._answer, self._records = answer, records
        self._layouts: dict[str, Layout] = {}
        self._functions = defaultdict[str, _Decisions](list)

    def __call__(self, question: Question) -> Reply:
        reply, key, features = self._answer(question), question.kind.key, question.features
        if self._records:
            self._layouts[key] = features.layout
            self._functions[question.function].append((key, features.data, reply))
        return reply

    def transcript(self, keys: Iterable[str]) -> Transcript:
        specs = {key: each.specs for key, each in self._layouts.items()}
        transcript = Transcript({key: specs.get(key, []) for key in keys})
        for name, decisions in self._functions.items():
            counts = Counter(key for key, _, _ in decisions)
            packed = zlib.compress(msgspec.msgpack.encode(decisions), 1)
            transcript.functions[name] = _Function(dict(counts), packed)
        return transcript
