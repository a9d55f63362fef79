"""One replay of a function's code generation: its decisions, some of them changed, and its count.

A build keeps no decisions. Policies answer from the features alone, so a replay makes them again.
"""

import contextlib
import dataclasses
import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from compiler_opt.advisors.channel import AdvisorQuestion, Answer
from compiler_opt.advisors.kinds import Reply
from compiler_opt.advisors.models import Model
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.functions import demangled
from compiler_opt.explaining.llvm_remarks import parse_remarks
from compiler_opt.results.profiles_format import Function, plain_name

Tally = Mapping[str, Counter[str]]  # Counts over all iterations, by each function's plain name.


class Replay(Protocol):
    models: list[Model]  # The models that were served to its build.

    def compile(self, answer: Answer) -> str:
        """Compiles again, and gives the inliner's remarks. Each call asks from its own thread."""

    def count(self, answer: Answer) -> Tally:
        """Runs the case with the latest code. `answer` is for what the link itself asks."""


OpenReplay = Callable[[Counts, Function], contextlib.AbstractContextManager[Replay]]


@dataclasses.dataclass(eq=False)
class Decision:
    question: AdvisorQuestion
    # A hash of what it was asked, and a number if that was asked before. Unlike its place, it
    # stays when decisions come or go before it.
    name: str
    place: tuple[bool, int]  # Whether it is in code generation, and its number there.
    own: Reply
    other: Reply | None  # The other side's reply, if that can be had.
    reply: Reply  # The reply that was sent.

    @property
    def is_disputed(self) -> bool:
        return self.other is not None and self.other != self.own


class Trial:
    """Follows one function's decisions, and with `inlining` those of all the calls in its file."""

    def __init__(
        self,
        symbol: str,
        inlining: bool,
        own: Answer,
        other: Callable[[AdvisorQuestion], Reply | None],
        choose: Callable[[Decision], Reply],
    ) -> None:
        self._symbol, self._inlining = symbol, inlining
        self._own, self._other, self._choose = own, other, choose
        self._call = threading.local()  # The launcher may start over, with another call.
        self._stages: dict[bool, list[Decision]] = {}
        self.remarks = ""

    @property
    def decisions(self) -> list[Decision]:
        return [each for _, stage in sorted(self._stages.items()) for each in stage]

    @property
    def changed(self) -> list[Decision]:
        return [each for each in self.decisions if each.reply != each.own]

    def answer(self, question: AdvisorQuestion) -> Reply:
        own, late = self._own(question), not question.kind.before_code_generation
        if not (plain_name(question.function) == self._symbol if late else self._inlining):
            return own
        stage, seen = vars(self._call).setdefault(str(late), ([], Counter[str]()))
        self._stages[late] = stage
        digest = _digest(question)
        seen[digest] += 1
        name = digest if seen[digest] == 1 else f"{digest}.{seen[digest]}"
        decision = Decision(question, name, (late, len(stage)), own, self._other(question), own)
        decision.reply = self._choose(decision)
        stage.append(decision)
        return decision.reply

    def describe(self, decision: Decision) -> dict[str, Any]:
        kind = decision.question.kind
        alike = [each for each in self.decisions if each.question.kind is kind]
        call = _call_sites(alike, self.remarks).get(decision) if not decision.place[0] else None
        return {
            "name": decision.name,
            "number": alike.index(decision) + 1,
            "of": len(alike),
            "call": call,
            **decision.question.describe(),
        }


def _digest(question: AdvisorQuestion) -> str:
    kind, features = question.kind, question.features
    steady = b"".join(features[name].tobytes() for name in features if name not in kind.shifting)
    return hashlib.sha256(kind.key.encode() + steady).hexdigest()[:10]


def _call_sites(decisions: Sequence[Decision], remarks: str) -> dict[Decision, dict[str, Any]]:
    """LLVM remarks on each decision in turn, and between them on the calls that it forces."""
    sites = {}
    unread = parse_remarks(remarks)
    for decision in decisions:
        features = {name: str(each[0]) for name, each in decision.question.features.items()}
        for remark in unread:
            fields = dict(remark.arguments)
            shared = features.keys() & fields.keys()
            if shared and all(fields[name] == features[name] for name in shared):
                sites[decision] = {
                    "caller": demangled(remark.function),
                    "callee": demangled(fields["Callee"]),
                    "file": remark.file or None,
                    "line": remark.line if remark.file else None,
                }
                break
    return sites
