"""Which of a served policy's decisions changed a function. docs/results.md lists the fields."""

import contextlib
import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from compiler_opt.advisors.channel import AdvisorQuestion
from compiler_opt.advisors.kinds import INLINER, KINDS, Kind, Reply, option_value
from compiler_opt.advisors.server import Policies
from compiler_opt.analysis.cases import SIDES
from compiler_opt.engines.exact import COUNTERS
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.explaining.counts import Counts, Weights, weighted
from compiler_opt.explaining.decision_search import Outcome, Search
from compiler_opt.explaining.functions import Match, named
from compiler_opt.explaining.ranking import Scale
from compiler_opt.explaining.trials import Decision, OpenReplay, Replay, Tally, Trial
from compiler_opt.results.fields import EXTERNAL_CALLS
from compiler_opt.results.functions import STATIC_COUNTERS
from compiler_opt.results.profiles_format import plain_name
from compiler_opt.support import console

_DRIFT = 0.05  # A replay with nothing changed may be off the result by this share of the change.


@dataclasses.dataclass(frozen=True)
class DecisionQuery:
    open_replay: OpenReplay
    function: str | None = None  # By default the one that did most for the change.
    search_seconds: float | None = None  # With no time, it only finds where the policies part.


def find_decisions(
    sides: Sequence[Counts], matches: Sequence[Match], scale: Scale, query: DecisionQuery
) -> dict[str, Any] | None:
    """Finds the decisions behind a change. Gives None if there are none and no one asked."""
    asked = query.search_seconds is not None or query.function is not None
    differing = [kind for kind in KINDS.values() if _made(sides[0], kind) != _made(sides[1], kind)]
    served = [[kind for kind in differing if _mode(side, kind) == "served"] for side in sides]
    if not any(served):
        if asked:
            raise UsageError(
                "Decisions can be followed only where the variants differ in a served model."
            )
        return None
    replayed = 1 if served[1] else 0
    # A replay has only what its blocks weigh.
    weighed = set(COUNTERS) - {EXTERNAL_CALLS, *STATIC_COUNTERS}
    counters = {name: own for name, own in scale.counters.items() if own.keys() <= weighed}
    scale = Scale(counters or {"instructions": {"instructions": 1}}, scale.iterations)
    chosen = _choose(matches, scale, replayed, query.function)
    if not chosen:
        if asked:
            which = "That function has not" if query.function else "No function has"
            raise UsageError(f"{which} changed, so there is no decision to look for.")
        return None
    match, counter = chosen
    data = {
        **match.describe(),
        "counter": counter,
        "replayed": SIDES[replayed],
        **dict.fromkeys(("first_difference", "search", "problem")),
    }
    investigation = _Investigation(
        sides, replayed, match, scale.counters[counter], served[replayed]
    )
    data["comparable"] = investigation.is_comparable
    try:
        if investigation.is_comparable or query.search_seconds is not None:
            data |= investigation.find_decisions(query)
    except (OptbenchError, OSError) as error:
        if asked:
            raise
        data["problem"] = str(error)
    return data


def _mode(side: Counts, kind: Kind) -> str:
    return str((side.variant.context.get(kind.field) or {}).get("mode", "default"))


def _made(side: Counts, kind: Kind) -> object:
    context = side.variant.context
    own = context.get(kind.field) or {}
    return (
        _mode(side, kind),
        own.get("model_sha256"),
        own.get("model") and context.get("parameters"),
        kind.selector_option and option_value(context.get("flags", []), kind.selector_option),
    )


def _choose(
    matches: Sequence[Match], scale: Scale, side: int, name: str | None
) -> tuple[Match, str] | None:
    """Picks the function to follow, and the first counter that it made worse, or else better."""
    ran = [match for match in matches if match.functions[side]]
    if name is not None:
        ran = named(ran, name, "the served variant")
    changes = {match: scale.differences(match.counts) for match in ran}
    totals = scale.differences(*(match.counts for match in (ran if name else matches)))
    for counter in sorted(filter(totals.__getitem__, totals), key=lambda each: totals[each] < 0):
        parts = {match: own[counter] / totals[counter] for match, own in changes.items()}
        if parts and parts[most := max(parts, key=parts.__getitem__)] > 0:
            return most, counter
    # An inlined callee's work may all have gone, and its caller have grown.
    moved = scale.most_changed({match: match.counts for match in ran})
    return (moved[0], next(filter(changes[moved[0]].get, totals))) if moved else None


class _Investigation:
    def __init__(
        self, sides: Sequence[Counts], side: int, match: Match, weights: Weights, kinds: list[Kind]
    ) -> None:
        self._ours, self._theirs, self._side = sides[side], sides[1 - side], side
        self._match, self._weights, self._kinds = match, weights, kinds
        # Inlining moves work between functions, so then only the whole case's count says much.
        self._inlining = INLINER in kinds
        self._served = [kind for kind in kinds if _mode(self._theirs, kind) == "served"]
        self._by_default = self._inlining and _mode(self._theirs, INLINER) == "default"
        self.is_comparable = bool(self._served or self._by_default)
        self._replies: dict[tuple[Policies, Kind, bytes], Reply] = {}

    def find_decisions(self, query: DecisionQuery) -> dict[str, Any]:
        with contextlib.ExitStack() as stack:
            function = self._match.functions[self._side][0]
            replay = stack.enter_context(query.open_replay(self._ours, function))
            models = []
            if self._served:
                theirs = (self._match.functions[1 - self._side] or [*self._theirs.functions])[0]
                with query.open_replay(self._theirs, theirs) as other:
                    models = [model for model in other.models if model.kind in self._served]
            self._policies = [
                stack.enter_context(Policies(each)) for each in (replay.models, models)
            ]
            unchanged = self._compile(replay, lambda decision: decision.own)
            first = next((each for each in unchanged.decisions if each.is_disputed), None)
            data: dict[str, Any] = {
                "comparable": any(each.other is not None for each in unchanged.decisions)
                or (self.is_comparable and not unchanged.decisions),
                "first_difference": first and self._describe(unchanged, first, first.other),
            }
            if query.search_seconds is not None:
                data["search"] = self._search(replay, unchanged, query.search_seconds)
            return data

    def _search(self, replay: Replay, unchanged: Trial, seconds: float) -> dict[str, Any]:
        ours, theirs = (self._score(_tally(each), each) for each in (self._ours, self._theirs))
        if ours == theirs:
            raise UsageError("The case's total has not changed. Name another of --counters.")
        start = self._score(replay.count(self._own), self._ours)
        if abs(start - ours) > _DRIFT * abs(ours - theirs):
            raise OptbenchError(
                f"With no decision changed, a replay counts {start:,.0f} in place of {ours:,.0f}, "
                "so a search would mislead. Does the program do the same in every run?"
            )

        def attempt(choose: Callable[[Decision], Reply]) -> Outcome:
            trial = self._compile(replay, choose)
            score = self._score(replay.count(self._own), self._ours)
            advance(len(search.outcomes) + 1, len(search.outcomes) + 1)
            return Outcome(trial, (start - score) / (ours - theirs))

        search = Search(attempt, time.monotonic() + seconds)
        with console.progress("Replaying decisions") as advance:
            search.run(unchanged)
        trial, removed = search.best or (None, 0.0)
        return {
            "of": "case" if self._inlining else "function",
            "difference": ours - theirs if self._side else theirs - ours,
            "removed": removed,
            "decisions": [self._describe(trial, e, e.reply) for e in trial.changed]
            if trial
            else [],
            "replays": len(search.outcomes),
            "finished": search.is_finished,
        }

    def _compile(self, replay: Replay, choose: Callable[[Decision], Reply]) -> Trial:
        trial = Trial(self._match.symbol, self._inlining, self._own, self._other, choose)
        trial.remarks = replay.compile(trial.answer)
        return trial

    def _own(self, question: AdvisorQuestion) -> Reply:
        return self._ask(self._policies[0], question)

    def _other(self, question: AdvisorQuestion) -> Reply | None:
        if question.kind not in self._kinds:
            return self._own(question)
        if question.kind in self._served:
            return self._ask(self._policies[1], question)
        default = question.features.get("inlining_default")
        return int(default[0]) if self._by_default and default is not None else None

    def _ask(self, policies: Policies, question: AdvisorQuestion) -> Reply:
        """Remembers the replies, since most questions come again in every replay."""
        key = policies, question.kind, bytes(question.features.data)
        if key not in self._replies:
            self._replies[key] = policies.answer(question)
        return self._replies[key]

    def _score(self, tally: Tally, side: Counts) -> float:
        counts = tally.values() if self._inlining else [tally.get(self._match.symbol, Counter())]
        return sum(weighted(each, self._weights) for each in counts) / side.iterations

    def _describe(self, trial: Trial, decision: Decision, other: Reply | None) -> dict[str, Any]:
        """`other` is the other side's reply, or an alternative that stands in for it."""
        replies = {SIDES[self._side]: decision.own, SIDES[1 - self._side]: other}
        return trial.describe(decision) | replies | {"guessed": decision.other is None}


def _tally(side: Counts) -> Tally:
    tally: dict[str, Counter[str]] = {}
    for function, counts in side.functions.items():
        tally.setdefault(plain_name(function.symbol), Counter()).update(counts)
    return tally
