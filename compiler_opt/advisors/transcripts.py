"""What a compile asked its advisors, and their replies. The same replies give the same code."""

import zlib
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import msgspec

from compiler_opt.advisors.channel import AdvisorQuestion, Answer
from compiler_opt.advisors.features import AdviceError, FeatureLayout, Observation
from compiler_opt.advisors.kinds import KINDS, Reply

_Decisions = list[tuple[str, str, bytearray, Reply]]  # A kind's key, function, features and reply.


class Transcript(msgspec.Struct):
    features: dict[str, list[dict[str, Any]]]  # By kind's key, also if it was never asked.
    decisions: dict[str, int]  # By the same keys.
    packed: bytes  # A decision takes 3 kB, mostly zeros, and a large file has thousands.

    @classmethod
    def read(cls, file: Path) -> Self:
        return msgspec.msgpack.decode(file.read_bytes(), type=cls)

    def write(self, file: Path) -> None:
        file.write_bytes(msgspec.msgpack.encode(self))

    def agrees_with(self, answer: Answer) -> bool:
        """Whether `answer` gives the same reply to every question."""
        layouts = {key: FeatureLayout(specs) for key, specs in self.features.items()}
        decisions = msgspec.msgpack.decode(zlib.decompress(self.packed), type=_Decisions)
        for key, function, data, reply in decisions:
            try:
                new = answer(AdvisorQuestion(KINDS[key], function, Observation(layouts[key], data)))
            except AdviceError as error:
                raise error.within(function, key) from None
            if new != reply:
                return False
        return True


class Recorder:
    """Answers one compiler call."""

    def __init__(self, answer: Answer, records: bool) -> None:
        self._answer, self._records = answer, records
        self._layouts: dict[str, FeatureLayout] = {}
        self._decisions: _Decisions = []
        self._counts = Counter[str]()

    def __call__(self, question: AdvisorQuestion) -> Reply:
        reply, key, features = self._answer(question), question.kind.key, question.features
        self._counts[key] += 1
        if self._records:
            self._layouts[key] = features.layout
            self._decisions.append((key, question.function, features.data, reply))
        return reply

    def transcript(self, keys: Collection[str]) -> Transcript:
        specs = {key: each.specs for key, each in self._layouts.items()}
        return Transcript(
            {key: specs.get(key, []) for key in keys},
            {key: self._counts[key] for key in keys},
            zlib.compress(msgspec.msgpack.encode(self._decisions), 1),
        )
