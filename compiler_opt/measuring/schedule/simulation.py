"""Runs chosen cases under Callgrind, on all cores. One that it cannot run has not failed."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.engines.valgrind import Valgrind
from compiler_opt.harnesses.base import UNCOUNTED
from compiler_opt.harnesses.outcome import Outcome, Reading
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.engine_limits import why_not_on
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.schedule.sampler import Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.cached_counts import CachedCounts, Part
from compiler_opt.results.fields import TOTAL_INSTRUCTIONS
from compiler_opt.support import console

# The cases of one process. This is fixed, as a count can depend on the cases before it.
_SHARE = 32

OpenCache = Callable[[Mapping[int, Pass], Measurement, Part], CachedCounts]


def why_not_simulated(program: Program) -> str | None:
    engine = Valgrind()
    return engine.why_not(TOTAL_INSTRUCTIONS) or why_not_on(engine, program)


class Simulation:
    def __init__(
        self, number: int, counting: Pass, settings: Measurement, run: str, open_cache: OpenCache
    ) -> None:
        self._number, self.counting, self._settings, self._run = number, counting, settings, run
        self._open_cache = open_cache
        self._cases = collections.defaultdict[tuple[tuple[Side, ...], int], set[str]](set)
        self.why_not = functools.cache(self._find_why_not)

    def _find_why_not(self, side: Side) -> str | None:
        why = why_not_simulated(next(iter(side.programs.values())))
        if why or "plain" in side.programs:
            return why
        return "there is no plain build. Measure one, with total_instructions among the counters"

    def add(self, sides: Sequence[Side], name: str, runs: int) -> None:
        self._cases[tuple(sides), runs].add(name)

    def run(self) -> set[Side]:
        """Gives the sides that had cases to simulate."""
        shares = []
        for (sides, runs), wanted in self._cases.items():
            names = [name for name in sides[0].index_of if name in wanted]
            # The user's timeout is for a native run.
            changes = {"repetitions": runs, "timeout": self._settings.seconds_to_simulate}
            settings = self._settings.model_copy(update=changes)
            splits = sides[0].harness.can_split(sides[0].programs["plain"], settings.limits, True)
            size = _SHARE if splits else len(names)
            for own in (names[start : start + size] for start in range(0, len(names), size)):
                parts = [_part(side, own) for side in sides]
                share = _Share(parts, self._number, self.counting, settings, self._run, False)
                part = Part(sides[0].samples.executable, own)
                cache = self._open_cache({self._number: self.counting}, settings, part)
                cache.restore([share])
                shares.append((share, cache))
        self._take([share for share, _ in shares])
        for share, cache in shares:
            cache.store(share.sides)
        return {side for sides, _ in self._cases for side in sides}

    def _take(self, shares: Sequence["_Share"]) -> None:
        due = [
            (share, side)
            for share in shares
            for side in share.sides
            if any(share.lacks(side, number) for number in range(share.pairs))
        ]
        if not due:
            return
        total, done = sum(share.pairs * len(side.chosen) for share, side in due), 0
        console.note(
            "Simulating the cases that may ask other work of libraries, for total_instructions."
        )

        def tick() -> None:
            nonlocal done
            advance(done := min(done + 1, total), total)

        with console.progress("Simulating") as advance:
            # A native run alone is the quick way to learn which of them can run side by side.
            limits = self._settings.limits
            Executor().run(
                Pair([side.request(s.names, UNCOUNTED, limits, trace=side.trace)], Pinning.NONE)
                for s, side in due
                if side.trace and len(due) > 1 and self._settings.cores > 1
            )
            for share in shares:
                share.after_case = tick
            for number in range(max(share.pairs for share in shares)):
                open_ = (share for share in shares if number < share.pairs)
                Executor().run(pair for share in open_ for pair in share.lacking(number))


class _Share(Sampler):
    """The cases that one process runs."""

    def lacks(self, side: Side, number: int) -> bool:
        """After a break, all of them run again, so that each has the same cases before it."""
        taken = [self.taken(side, name) for name in self.names]
        return any(number not in own for own in taken) and (not number or any(taken))

    def _lacking(self, name: str, number: int) -> list[Side]:
        return [side for side in self.live(name) if self.lacks(side, number)]

    def add_chance(self, side: Side, reading: Reading) -> None:
        """The exact counts have looked for it."""

    def keep(
        self, side: Side, number: int, index: int, outcome: Outcome, midway: bool = False
    ) -> None:
        if isinstance(outcome, Reading):
            outcome.printed = None  # Valgrind shows libraries another CPU, so they may round apart.
            super().keep(side, number, index, outcome)
        elif index in side.chosen:
            name = side.chosen[index]
            side.samples.facts.not_simulated = f"under Valgrind, {name} failed: {outcome.message}"
            self.after_case()


def _part(side: Side, names: Sequence[str]) -> Side:
    """The side with only these cases and its plain build, whose output has been checked."""
    return dataclasses.replace(
        side,
        programs={"plain": dataclasses.replace(side.programs["plain"], verify=None)},
        chosen={side.index_of[name]: name for name in names},
        trace=Trace() if side.can_be_traced else None,
        shared_set_up=None,
        steady_outcomes={},
        profiled_modules=set(),
    )
