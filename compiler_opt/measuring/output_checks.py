"""Checks what an executable's cases printed, once they have been sampled."""

import functools
from collections.abc import Sequence

import msgspec

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import UNCOUNTED, Limits
from compiler_opt.harnesses.outcome import Reading
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.chance import chance_in_code
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM
from compiler_opt.results.model import WITHOUT_TIMES, Failure
from compiler_opt.suites.base import Role

_PLAIN_RUN = Pass("none", timed=True)  # With no runtime, and with addresses that vary.
_RERUNS = 3


def check_cases(side: Side, passes: Sequence[Pass], limits: Limits, compared: bool) -> None:
    """`compared` says that there are other variants, which ought to print the same."""
    if not (names := side.passed()):
        return
    request = side.request(names, UNCOUNTED, limits, role=next(iter(side.programs)))
    for failure in msgspec.convert(side.harness.check(request), list[Failure]):
        side.samples.add_failure(WHOLE_PROGRAM, failure)
    agreed = side.samples.facts.outputs = side.samples.facts.outputs or {}
    for name in names:
        outputs = _steady_outputs(side, name, passes, limits, compared or len(side.programs) > 1)
        if outputs is None:
            continue
        if (answer := common_answer(outputs)) or not outputs:
            agreed[name] = answer
        else:
            how = outputs[0] if outputs[0].startswith("fails") else "prints something else"
            message = (
                f"the plain build {how}, unlike the instrumented one, so counting has changed the "
                "program. Use another engine. If it prints a time or an address, add a `verify`"
            )
            side.samples.add_failure(name, Failure(status="wrong_output", message=message))


def common_answer(digests: Sequence[str]) -> str | None:
    """What all runs gave, without the times that varied. None if they differ in more than those."""
    parts = [each.partition(":") for each in digests]
    if len({rest for rest, _, _ in parts}) != 1:
        return None
    places = zip(*(times.split(",") for _, _, times in parts), strict=False)
    steady = ",".join(own[0] if len(set(own)) == 1 else "" for own in places)
    return f"{parts[0][0]}:{steady}".rstrip(":,")


def may_print_times(side: Side, names: Sequence[str], passes: Sequence[Pass]) -> bool:
    """False if counted runs read no clock, or else a build without counters is linked for none."""
    taken = (side.samples.of(name, number) for name in names for number in range(len(passes)))
    chances = [each.chance for own in taken for each in own.values() if each.chance is not None]
    if len(chances) > len(names):  # A single run is not searched for chance.
        return any(chances)
    return all(
        any(facts.instrumented for facts in program.facts) or chance_in_code(program, traced=True)
        for program in side.programs.values()
    )


def _steady_outputs(
    side: Side, name: str, passes: Sequence[Pass], limits: Limits, may_run: bool
) -> list[str] | None:
    """What the runs print. If the builds differ, the plain build's output comes first.

    It is empty if a build differs from itself, and None if there is nothing to go by.
    """
    has_times = functools.cache(lambda: may_print_times(side, [name], passes))

    def digest(reading: Reading) -> str:
        if reading.printed_without_times and has_times():
            return WITHOUT_TIMES + reading.printed_without_times
        return f"{reading.printed:016x}"

    def run(role: Role) -> str:
        ((_, outcome),) = side.harness.collect(side.request([name], _PLAIN_RUN, limits, role=role))
        return f"fails ({outcome.message})" if isinstance(outcome, Failure) else digest(outcome)

    seen: dict[Role, list[str]] = {role: [] for role in side.programs}
    for number, counting in enumerate(passes):
        readings = side.samples.of(name, number).values()
        seen[counting.role] += [digest(each) for each in readings if each.printed is not None]
    if not (known := [each for outputs in seen.values() for each in outputs]):
        return None
    if any(outputs and not common_answer(outputs) for outputs in seen.values()):
        return []
    if not may_run:  # The samples alone still let a later comparison see another answer.
        return known if len(known) > 1 else None
    if len(known) == 1 or not any(counting.timed for counting in passes):
        known.append(run(next(iter(seen))))
    if common_answer(known):
        return known
    # Counted runs have fixed addresses, which the program may print. So start again, by turns.
    rounds = [list(map(run, seen)) for _ in range(_RERUNS)]
    is_steady = all(map(common_answer, zip(*rounds, strict=True)))
    return [each for own in rounds for each in own] if is_steady else []
