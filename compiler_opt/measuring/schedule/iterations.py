"""Makes each counted loop as long as a budget allows, unless the user has named a number.

A short loop misses work that comes once in many iterations. Counts compare only if their iterations
agree, so the steps are coarse, the first variant to have a case chooses for all, and the cache
keeps that choice for later calls.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from compiler_opt.cache import store
from compiler_opt.engines.base import Pass
from compiler_opt.engines.perf import weighing_pass
from compiler_opt.harnesses.outcome import Outcome, Reading
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.options import USUAL_ITERATIONS
from compiler_opt.support import console
from compiler_opt.support.files import data_hash

MOST_INSTRUCTIONS = 10**8
# Libraries and pauses take time but have no counts. Time differs between runs, so these limits are
# far beyond what the budget of instructions takes.
_MOST_SECONDS, _MOST_SECONDS_IF_SHORT = 0.25, 2.5
_SIMULATION_SLOWDOWN = 100
_PER_NANOSECOND = 4  # About the instructions that a CPU executes, where they cannot be counted.
_STEPS = (1, 10, *(digit * 10**power for power in range(2, 8) for digit in (1, 3)))
_MOST_GROWTH = 100  # From one trial to the next, since a loop's iterations may grow heavier.
_MOST_EXCESS = 30  # Code that takes this many budgets chooses anew, for all variants.
_KIND = "iterations"


def choose_iterations(
    groups: Sequence[Sequence[Side]],
    passes: Sequence[Pass],
    suite: Mapping[str, Any],
    settings: Measurement,
    executor: Executor,
    is_counted: Callable[[Side], bool],
) -> None:
    """Fills each side's `case_iterations`. A side that `is_counted` already needs no trial."""
    counting = next((each for each in passes if each.traced), None)
    if not counting and not any(each.events for each in passes):
        return
    counting = counting or weighing_pass()
    project = [_STEPS, counting.engine, suite.get("kind"), suite.get("source")]
    keys = {
        # With no suite, only its cases tell an executable from others of that name.
        data_hash([project, sides[0].samples.executable, suite == {} and sides[0].cases]): sides
        for sides in groups
        if sides[0].harness.region(sides[0].programs[counting.role]) == "loop"
    }
    earlier = {key: _remembered(key) for key in keys}
    chosen = {key: dict(earlier[key]) for key in keys}
    for variant in range(max(map(len, keys.values()), default=0)):
        sides = ((own[variant], chosen[key]) for key, own in keys.items() if variant < len(own))
        searches = [
            _Search(side, own, counting)
            for side, own in sides
            if not side.samples.twin and not (is_counted(side) and own.keys() >= {*side.passed()})
        ]
        _search(searches, settings, executor)
    for key, group in keys.items():
        agreed = _remember(key, chosen[key], earlier[key])
        for side in group:
            own = side.index_of.items()
            side.case_iterations = {index: agreed[name] for name, index in own if name in agreed}


class _Search:
    """Tries one variant's cases with more and more iterations."""

    def __init__(self, side: Side, chosen: dict[str, int], counting: Pass) -> None:
        self.side, self.counting, self._chosen = side, counting, chosen
        # The iterations of each open case's next trial.
        self.open = {name: 1 for name in side.passed() if "/iterations:" not in name}

    def note(self, name: str, outcome: Outcome) -> None:
        if not (tried := self.open.pop(name, None)):
            return
        if not isinstance(outcome, Reading):
            if outcome.status == "timeout":  # It would take no less with more iterations.
                self.side.samples.add_failure(name, outcome)
            else:  # The real run shows the failure.
                self._chosen.setdefault(name, max(tried, USUAL_ITERATIONS))
            return
        counts, seconds = outcome.counts, outcome.seconds / tried
        seconds /= _SIMULATION_SLOWDOWN if self.counting.simulated else 1
        weight = counts.get("instructions", counts.get("task-clock", 0) * _PER_NANOSECOND)
        weight *= (outcome.iterations or tried) / tried  # Each of its threads runs them all.

        def budgets(iterations: int) -> float:
            most = _MOST_SECONDS if iterations > USUAL_ITERATIONS else _MOST_SECONDS_IF_SHORT
            return iterations * max(weight / MOST_INSTRUCTIONS, seconds / most)

        if name in self._chosen and budgets(self._chosen[name]) <= _MOST_EXCESS:
            return
        fitting = (each for each in _STEPS if each <= _MOST_GROWTH * tried and budgets(each) <= 1)
        best = max(fitting, default=1)
        if best > tried:
            self.open[name] = best
        else:
            self._chosen[name] = min(best, self._chosen.get(name, best))


def _search(searches: Sequence[_Search], settings: Measurement, executor: Executor) -> None:
    limits = dataclasses.replace(settings.limits, iterations=1)

    def trial(search: _Search) -> Pair:
        side = search.side
        # A fork is spared its set-up only if it runs the same cases.
        forks = side.shared_set_up and side.shared_set_up.forks
        request = side.steady_request(
            side.passed() if forks else [*search.open], search.counting, limits
        )
        request = dataclasses.replace(
            request,
            program=dataclasses.replace(request.program, verify=None),
            case_iterations={side.index_of[name]: n for name, n in search.open.items()},
        )
        return _Trial([request], Pinning.NONE, search, tick, cores=settings.cores)

    def tick() -> None:
        advance(min(next(done), total), total)

    while searches := [each for each in searches if each.open]:
        done, total = itertools.count(1), sum(len(each.open) for each in searches)
        trials = [trial(each) for each in searches]
        with console.progress("Choosing iterations") as advance:
            executor.run(trials)


@dataclasses.dataclass(eq=False)
class _Trial(Pair):
    search: _Search
    after_case: Callable[[], None]

    def receive(self, position: int, index: int, outcome: Outcome) -> None:
        super().receive(position, index, outcome)
        self.after_case()

    def finish(self, seconds: float, pinning: Pinning) -> None:
        """A request may have been run twice, and then its last outcomes stand."""
        names = self.search.side.chosen
        for index, outcome in {index: each for _, index, each in self.outcomes}.items():
            if index in names:
                self.search.note(names[index], outcome)


def _remembered(key: str) -> dict[str, int]:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.msgpack.decode(store.read(_KIND, key), type=dict[str, int])
    return {}


def _remember(key: str, chosen: dict[str, int], earlier: dict[str, int]) -> dict[str, int]:
    """Stores the choice and gives it back. Where another run has chosen meanwhile, that stands."""
    with store.locked():
        now = _remembered(key)
        agreed = chosen | {name: each for name, each in now.items() if each != earlier.get(name)}
        if agreed != now:
            store.write(_KIND, key, msgspec.msgpack.encode(agreed))
    return agreed
