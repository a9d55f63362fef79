"""Looks for the fewest decisions that, changed, take a count back to the other side's."""

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from compiler_opt.advisors.kinds import Reply
from compiler_opt.explaining.trials import Decision, Trial

ENOUGH = 0.9  # Removing this share of a change counts as removing it.

Place = tuple[bool, int]
Changes = Mapping[str, Reply]  # By the decision's name.


class Outcome(NamedTuple):
    trial: Trial
    removed: float  # The share of the change that the trial removed.


class _OutOfTimeError(Exception):
    pass


class Search:
    def __init__(
        self, replay: Callable[[Callable[[Decision], Reply]], Outcome], deadline: float
    ) -> None:
        self._replay, self._deadline = replay, deadline
        self._goal = ENOUGH
        self.outcomes: list[Outcome] = []
        self.is_finished = False

    @property
    def best(self) -> Outcome | None:
        """Gives the smallest change that is enough, or else the one that removes the most."""
        if enough := list(filter(self._is_enough, self.outcomes)):
            return min(enough, key=lambda each: len(each.trial.changed))
        helpful = [each for each in self.outcomes if each.removed > 0 and each.trial.changed]
        return max(helpful, key=lambda each: each.removed, default=None)

    def run(self, unchanged: Trial) -> None:
        with contextlib.suppress(_OutOfTimeError):
            unknown = [each for each in unchanged.decisions if each.other is None]
            if any(each.is_disputed for each in unchanged.decisions):
                self._put_back(unchanged, must_suffice=bool(unknown))
            if not any(map(self._is_enough, self.outcomes)):
                self._try_alternatives(unknown)
            self.is_finished = True

    def _put_back(self, unchanged: Trial, must_suffice: bool) -> None:
        everything = self._try({}, start=(False, 0))
        if everything.removed < ENOUGH:  # The rest lies in other files, or in the flags.
            if must_suffice or everything.removed <= 0:
                return
            self._goal = ENOUGH * everything.removed
        changes = self._bisect(unchanged)
        for name in list(changes)[:-1]:
            fewer = {key: reply for key, reply in changes.items() if key != name}
            changes = fewer if self._is_enough(self._try(fewer)) else changes
        if len(changes) > 1:  # Bisection takes the latest that help, and an earlier one may do.
            for decision in unchanged.decisions:
                if decision.is_disputed and self._is_enough(self._try(_put_back(decision))):
                    break

    def _bisect(self, trial: Trial) -> dict[str, Reply]:
        """Finds the last place from which the other side can still take over, keeps its decision
        there, and goes on behind it. Nothing before that place changes, so no name is lost."""
        changes: dict[str, Reply] = {}
        behind = (False, -1)
        while left := [
            each for each in trial.decisions if each.is_disputed and each.place > behind
        ]:
            low, high = 0, len(left)
            while high - low > 1:
                middle = (low + high) // 2
                in_time = self._is_enough(self._try(changes, left[middle].place))
                low, high = (middle, high) if in_time else (low, middle)
            changes |= _put_back(left[low])
            behind = left[low].place
            outcome = self._try(changes)
            if self._is_enough(outcome):
                break
            trial = outcome.trial
        return changes

    def _try_alternatives(self, decisions: list[Decision]) -> None:
        """Changes one decision at a time: each to its likeliest reply, then to the next one."""
        alternatives = [
            (rank, decision.place, decision.name, reply)
            for decision in decisions
            for rank, reply in enumerate(decision.question.kind.replies(decision.question.features))
            if reply != decision.own
        ]
        for _, _, name, reply in sorted(alternatives):
            if self._is_enough(self._try({name: reply})):
                break

    def _try(self, changes: Changes, start: Place | None = None) -> Outcome:
        """Replays with these changes. From `start` on, the other side decides."""

        def choose(decision: Decision) -> Reply:
            if start and decision.place >= start and decision.other is not None:
                return decision.other
            return changes.get(decision.name, decision.own)

        if time.monotonic() > self._deadline:
            raise _OutOfTimeError
        self.outcomes.append(self._replay(choose))
        return self.outcomes[-1]

    def _is_enough(self, outcome: Outcome) -> bool:
        return outcome.removed >= self._goal


def _put_back(decision: Decision) -> dict[str, Reply]:
    assert decision.other is not None
    return {decision.name: decision.other}
