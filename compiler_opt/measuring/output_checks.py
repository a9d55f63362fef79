"""Checks what an executable's cases printed, once they have been sampled."""

from collections.abc import Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import UNCOUNTED, Limits
from compiler_opt.measuring.executables import Executable
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM

_PLAIN_RUN = Pass("none", timed=True)  # With no runtime, and with addresses that vary.
_RERUNS = 3


def check_cases(side: Executable, passes: Sequence[Pass], limits: Limits, compared: bool) -> None:
    """`compared` says that there are other variants, which ought to print the same."""
    if not (names := side.passed()):
        return
    for failure in side.harness.check(
        side.request(names, UNCOUNTED, limits, build=min(side.programs))
    ):
        del failure["case"]
        side.samples.add_failure(WHOLE_PROGRAM, 0, failure)
    for name in names if compared or len(side.programs) > 1 else ():
        outputs = _steady_outputs(side, name, passes, limits)
        if len(set(outputs)) == 1:
            side.samples.facts.setdefault("outputs", {})[name] = outputs[0]
        elif outputs:
            how = "prints something else" if outputs[0].isalnum() else outputs[0]
            message = (
                f"the plain build {how}, unlike the instrumented one, so counting has changed the "
                "program. Use another engine. If it prints a time or an address, add a `verify`"
            )
            side.samples.add_failure(name, 0, {"status": "wrong_output", "message": message})


def _steady_outputs(
    side: Executable, name: str, passes: Sequence[Pass], limits: Limits
) -> list[str]:
    """What each build prints, or one output for all. Nothing if a build differs from itself."""

    def run(build: bool) -> str:
        (outcome,) = side.harness.outcomes(side.request([name], _PLAIN_RUN, limits, build=build))
        return (
            f"fails ({outcome['message']})" if "status" in outcome else f"{outcome['printed']:016x}"
        )

    seen: dict[bool, list[str]] = {build: [] for build in sorted(side.programs)}
    for number, counting in enumerate(passes):
        printed = (each.printed for each in side.samples.of(name, number).values())
        seen[counting.instrumented] += [f"{each:016x}" for each in printed if each is not None]
    known = [each for outputs in seen.values() for each in outputs]
    if not known or any(len(set(outputs)) > 1 for outputs in seen.values()):
        return []
    if len(known) == 1 or not any(counting.timed for counting in passes):
        known.append(run(min(seen)))
    if len(set(known)) == 1:
        return known[:1]
    # Counted runs have fixed addresses, which the program may print. So start again, by turns.
    first = list(map(run, seen))
    return first if all(list(map(run, seen)) == first for _ in range(_RERUNS - 1)) else []
