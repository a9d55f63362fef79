"""The warnings of a comparison."""

import re
from collections import Counter
from collections.abc import Iterator

from compiler_opt.analysis.estimate import Estimates, Samples
from compiler_opt.analysis.methods import Methods
from compiler_opt.analysis.side import Mask, Side
from compiler_opt.analysis.verdicts import ONE_SAMPLE, Verdicts
from compiler_opt.results.model import Row

_NAMED_CASES = 5


def count_of(number: int, noun: str = "case") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def concerns_of(
    estimates: Estimates, methods: Methods, verdicts: Verdicts, same_code: Mask, noun: str
) -> Iterator[str]:
    """`noun` is what has one value of the counter: a case or an executable."""

    def among(which: Mask) -> str:
        count = int((which & verdicts.counted).sum())
        return count_of(count, noun) if count else ""

    for difference, count in Counter(methods.unlike[verdicts.counted].tolist()).items():
        if difference:
            where = count_of(count, noun)
            yield f"{difference} in {where}, so no verdict; measure both sides alike"
    if where := among(methods.exact & estimates.vary):
        yield f"exact counts vary between samples in {where}; treated as noisy"
    if where := among(~verdicts.certain & (estimates.fewest == 1)):
        yield (
            f"{ONE_SAMPLE} in {where}; measure with "
            "--repetitions=10 (Google Benchmark: --benchmark_repetitions=10)"
        )
    if among(verdicts.tested & ~estimates.paired):
        yield (
            "the samples were not taken in pairs, so drift between the two runs is not "
            "accounted for; `optbench run` takes them in pairs"
        )
    if where := among(same_code & verdicts.tested):
        yield f"both variants produced the same code in {where}, so any change there is not theirs"


def unlike_machines(base: Side, exp: Side) -> Iterator[str]:
    """These matter to noisy counters only."""
    cpus = base.ours.get("cpu"), exp.ours.get("cpu")
    if all(cpus) and cpus[0] != cpus[1]:
        yield f"measured on different CPUs ({cpus[0]} against {cpus[1]})"
    if base.hosts and exp.hosts and base.hosts != exp.hosts:
        hosts = (", ".join(side.hosts) for side in (base, exp))
        yield f"measured on different hosts ({' against '.join(hosts)})"


def dead_counter(methods: Methods, *sides: Samples) -> Iterator[str]:
    """A PMU takes any event code, and counts nothing for one that it lacks."""
    hardware = any(re.search(r"event type=(?![12],)", each) for each in methods.descriptions)
    if hardware and any(side.value.size and not side.value.any() for side in sides):
        yield "0 in every sample of a side; the CPU or the hypervisor may not count this event"


def uncounted_work(cases: list[Row]) -> str:
    named = [
        f"{case['name']} ({case['base']:g} to {case['exp']:g})" for case in cases[:_NAMED_CASES]
    ]
    rest = f" and {len(cases) - len(named):,} more" if len(cases) > len(named) else ""
    return (
        f"external_calls, the calls that leave instrumented code, differ in {', '.join(named)}"
        f"{rest}. Work in libc and other prebuilt code is not counted, so a change there may be "
        "work that only moved; check it with time or the valgrind engine"
    )
