"""Gives heavy benchmarks fewer iterations, unless the user has named a number.

Counts compare only if their iterations agree. So the steps are coarse, the first variant to have a
case chooses for all, and the cache keeps that choice for later calls.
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
from compiler_opt.harnesses.outcome import (
    Outcome,
    Reading,
)
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.options import USUAL_ITERATIONS
from compiler_opt.support import console
from compiler_opt.support.files import data_hash

MOST_INSTRUCTIONS = 10**8  # A case gets fewer iterations if it would execute more.
_PER_NANOSECOND = 4  # About the instructions that a CPU executes, where they cannot be counted.
_STEPS = (USUAL_ITERATIONS, 10, 1)
_KIND = "iterations"


def choose_iterations(
    groups: Sequence[Sequence[Side]],
    passes: Sequence[Pass],
    suite: Mapping[str, Any],
    settings: Measurement,
    executor: Executor,
) -> None:
    """Finds the heavy cases, and writes their iterations into each side's `fewer`."""
    counting = next((each for each in passes if each.traced), None)
    if not counting and not any(each.events for each in passes):
        return
    counting = counting or weighing_pass()
    project = [counting.engine, suite.get("kind"), suite.get("source")]
    keys = {
        # With no suite, only its cases tell an executable from others of that name.
        data_hash([project, sides[0].samples.executable, suite == {} and sides[0].cases]): sides
        for sides in groups
        if sides[0].harness.region(sides[0].programs[counting.role]) == "loop"
    }
    chosen = {key: _remembered(key) for key in keys}
    trials = []
    for key, sides in keys.items():
        known = set(chosen[key])
        for side in sides:
            if not side.samples.twin and not known.issuperset(side.passed()):
                trials.append((side, chosen[key]))
                known.update(side.passed())
    if trials:
        _try_once(trials, counting, settings, executor)
    for key, sides in keys.items():
        agreed = _remember(key, chosen[key])
        for side in sides:
            side.fewer = {
                index: agreed[name]
                for name, index in side.index_of.items()
                if agreed.get(name, USUAL_ITERATIONS) != USUAL_ITERATIONS
            }


def _try_once(
    trials: Sequence[tuple[Side, dict[str, int]]],
    counting: Pass,
    settings: Measurement,
    executor: Executor,
) -> None:
    limits = dataclasses.replace(settings.limits, iterations=1)
    done, total = itertools.count(1), sum(len(side.passed()) for side, _ in trials)

    def trial(side: Side, chosen: dict[str, int]) -> Pair:
        request = side.steady_request(side.passed(), counting, limits)
        unchecked = dataclasses.replace(request.program, verify=None)
        requests = [dataclasses.replace(request, program=unchecked)]
        return _Weighing(requests, Pinning.NONE, side, chosen, tick, cores=settings.cores)

    def tick() -> None:
        advance(min(next(done), total), total)

    with console.progress("Choosing iterations") as advance:
        executor.run(trial(*each) for each in trials)


@dataclasses.dataclass(eq=False)
class _Weighing(Pair):
    """One iteration of each case, which shows how many it can be given."""

    side: Side
    chosen: dict[str, int]  # Gets the iterations, by case.
    after_case: Callable[[], None]

    def receive(self, position: int, index: int, outcome: Outcome) -> None:
        self.after_case()
        if (name := self.side.chosen.get(index)) is None:
            return
        if isinstance(outcome, Reading):
            counts = outcome.counts
            weight = counts.get("instructions", counts.get("task-clock", 0) * _PER_NANOSECOND)
            fitting = (each for each in _STEPS if each * weight <= MOST_INSTRUCTIONS)
            self.chosen.setdefault(name, next(fitting, 1))
        elif outcome.status == "timeout":  # It would take no less with more iterations.
            self.side.samples.add_failure(name, outcome)
        else:
            self.chosen.setdefault(name, USUAL_ITERATIONS)


def _remembered(key: str) -> dict[str, int]:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.msgpack.decode(store.read(_KIND, key), type=dict[str, int])
    return {}


def _remember(key: str, chosen: dict[str, int]) -> dict[str, int]:
    """Stores the choice and gives it back. Where another run has chosen meanwhile, that stands."""
    with store.locked():
        earlier = _remembered(key)
        if (agreed := chosen | earlier) != earlier:
            store.write(_KIND, key, msgspec.msgpack.encode(agreed))
    return agreed
