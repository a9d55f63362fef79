"""Gives heavy benchmarks fewer iterations, unless the user has named a number.

Counts compare only if their iterations agree. So the steps are coarse, the first variant to have a
case chooses for all, and the cache keeps that choice for later calls.
"""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from compiler_opt.cache import store
from compiler_opt.engines.base import Pass
from compiler_opt.engines.perf import weighing_pass
from compiler_opt.measuring.executables import Executable
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.settings import Measurement
from compiler_opt.model.options import USUAL_ITERATIONS
from compiler_opt.results.model import Row
from compiler_opt.support import console
from compiler_opt.support.files import data_hash

MOST_INSTRUCTIONS = 10**8  # Of one case.
_PER_NANOSECOND = 4  # About the instructions that a CPU executes, where they cannot be counted.
_STEPS = (USUAL_ITERATIONS, 10, 1)
_KIND = "iterations"


def choose_iterations(
    groups: Sequence[Sequence[Executable]],
    passes: Sequence[Pass],
    suite: Mapping[str, Any],
    settings: Measurement,
    executor: Executor,
) -> None:
    """Sets each side's `fewer`."""
    counting = next((each for each in passes if each.traced), None)
    if not counting and not any(each.events for each in passes):
        return
    counting = counting or weighing_pass()
    build = counting.instrumented
    project = [counting.engine, suite.get("kind"), suite.get("source")]
    keys = {
        # With no suite, only its cases tell an executable from others of that name.
        data_hash([project, sides[0].samples.executable, suite == {} and sides[0].cases]): sides
        for sides in groups
        if sides[0].harness.region(sides[0].programs[build]) == "loop"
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
    trials: Sequence[tuple[Executable, dict[str, int]]],
    counting: Pass,
    settings: Measurement,
    executor: Executor,
) -> None:
    limits = dataclasses.replace(settings.limits, iterations=1)
    done, total = 0, sum(len(side.passed()) for side, _ in trials)

    def trial(side: Executable, chosen: dict[str, int]) -> Pair:
        def deliver(position: int, outcome: Row) -> None:
            nonlocal done
            done += 1
            advance(min(done, total), total)
            if (name := side.chosen.get(outcome["case"])) is None:
                return
            if outcome.get("status") == "timeout":  # It would take no less with more iterations.
                del outcome["case"]
                side.samples.add_failure(name, 0, outcome)
            else:
                counts = outcome.get("counts", {})
                weight = counts.get("instructions", counts.get("task-clock", 0) * _PER_NANOSECOND)
                fitting = (each for each in _STEPS if each * weight <= MOST_INSTRUCTIONS)
                chosen.setdefault(name, next(fitting, 1))

        request = side.steady_request(side.passed(), counting, limits)
        unchecked = dataclasses.replace(request.program, verify=None)
        request = dataclasses.replace(request, program=unchecked)
        return Pair([request], Pinning.NONE, deliver, cores=settings.cores)

    with console.progress("Choosing iterations") as advance:
        executor.run(trial(*each) for each in trials)


def _remembered(key: str) -> dict[str, int]:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.msgpack.decode(store.read(_KIND, key), type=dict[str, int])
    return {}


def _remember(key: str, chosen: dict[str, int]) -> dict[str, int]:
    """Another run may have chosen meanwhile, and then its choice stands."""
    with store.locked():
        earlier = _remembered(key)
        if (agreed := chosen | earlier) != earlier:
            store.write(_KIND, key, msgspec.msgpack.encode(agreed))
    return agreed
