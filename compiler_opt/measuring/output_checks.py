"""Checks what an executable's cases printed, once they have been sampled."""

from collections.abc import Sequence

import msgspec

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import UNCOUNTED, Limits
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM
from compiler_opt.results.model import Failure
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
        if len(set(outputs)) == 1:
            agreed[name] = outputs[0]
        elif outputs:
            how = "prints something else" if outputs[0].isalnum() else outputs[0]
            message = (
                f"the plain build {how}, unlike the instrumented one, so counting has changed the "
                "program. Use another engine. If it prints a time or an address, add a `verify`"
            )
            side.samples.add_failure(name, Failure(status="wrong_output", message=message))


def _steady_outputs(
    side: Side, name: str, passes: Sequence[Pass], limits: Limits, may_run: bool
) -> list[str]:
    """What each build prints, or one output for all. Nothing if a build differs from itself."""

    def run(role: Role) -> str:
        ((_, outcome),) = side.harness.collect(side.request([name], _PLAIN_RUN, limits, role=role))
        if isinstance(outcome, Failure):
            return f"fails ({outcome.message})"
        return f"{outcome.printed:016x}"

    seen: dict[Role, list[str]] = {role: [] for role in side.programs}
    for number, counting in enumerate(passes):
        printed = (each.printed for each in side.samples.of(name, number).values())
        seen[counting.role] += [f"{each:016x}" for each in printed if each is not None]
    known = [each for outputs in seen.values() for each in outputs]
    if not known or any(len(set(outputs)) > 1 for outputs in seen.values()):
        return []
    if not may_run:  # The samples alone still let a later comparison see another answer.
        return known[:1] if len(known) > 1 else []
    if len(known) == 1 or not any(counting.timed for counting in passes):
        known.append(run(next(iter(seen))))
    if len(set(known)) == 1:
        return known[:1]
    # Counted runs have fixed addresses, which the program may print. So start again, by turns.
    first = list(map(run, seen))
    return first if all(list(map(run, seen)) == first for _ in range(_RERUNS - 1)) else []
