"""Finds the cases whose exact counts may miss what a variant changed, and has them simulated.

Exact counts leave out libraries, so they suffice only where all variants provably ask the same of
those. A lone variant may later be compared with any other, so all its cases are in doubt.
"""

import itertools
import statistics
from collections.abc import Iterator, Sequence

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.engines.ir_digest import ir_sha256
from compiler_opt.engines.valgrind import Valgrind
from compiler_opt.harnesses.outcome import Chance, Reading
from compiler_opt.measuring.executables import BuiltVariant, Side
from compiler_opt.measuring.schedule.simulation import Simulation, why_not_simulated
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.record import Record
from compiler_opt.measuring.store.samples import vary
from compiler_opt.results.fields import EXTERNAL_CALLS, TOTAL_INSTRUCTIONS
from compiler_opt.results.model import NO_CALLS

_SLOWDOWN, _SECONDS_A_CASE = 40, 0.05  # About what a simulation takes.
_STOPS_EARLY = "under Valgrind, {} does only a part of its work. Raise its own limit on time"
_OVER_BUDGET = "that would take too long. Raise simulation_budget, or measure less"


def whole_pass(passes: Sequence[Pass], settings: Measurement) -> Pass | None:
    """The pass that some cases may need after these."""
    if not settings.seconds_to_simulate or _exact(passes) is None or any(_totals(passes)):
        return None
    counter = Counter(TOTAL_INSTRUCTIONS, TOTAL_INSTRUCTIONS, traits={"automatic": True})
    return Valgrind().passes([counter])[0]


def may_simulate(variants: Sequence[BuiltVariant]) -> bool:
    """Judged by their instrumented builds. Variants of the same IR all but never need it."""
    digests: dict[str, set[str | None]] = {}
    for variant in variants:
        for program in variant.builds["instrumented"].programs:
            if not why_not_simulated(program):
                digest = ir_sha256(program, variant.directories["instrumented"])
                digests.setdefault(program.name, set()).add(digest)
    return any(len(variants) == 1 or len(own) > 1 or None in own for own in digests.values())


def count_whole_processes(
    records: Sequence[Record],
    groups: Sequence[Sequence[Side]],
    settings: Measurement,
    simulation: Simulation | None,
) -> None:
    """`groups` has each executable's sides that were measured."""
    passes = records[0].passes
    if (exact := _exact(passes)) is None:
        return
    record_of = {samples: each for each in records for samples in each.samples.values()}

    def counted(side: Side, name: str) -> list[Reading]:
        taken = [] if side.samples.has_failed(name) else side.samples.of(name, exact).values()
        return [each for each in taken if each.calls is not None]

    for side in itertools.chain(*groups):
        readings = ((name, counted(side, name)) for name in side.index_of)
        side.samples.facts.library_calls = {name: _calls(own) for name, own in readings if own}

    def in_doubt(sides: Sequence[Side]) -> Iterator[tuple[Sequence[Side], str]]:
        entries = {side: record_of[side.samples].entry(side.samples.executable) for side in sides}
        for name in dict.fromkeys(name for side in sides for name in side.index_of):
            if not (live := [side for side in sides if counted(side, name)]):
                continue
            first, *others = (entries[side] for side in live)
            if len(records) == 1 or not all(first.asks_the_same(other, name) for other in others):
                yield live, name

    def runs(sides: Sequence[Side], name: str) -> int:
        """The exact counts have shown whether one run is enough."""
        taken = [counted(side, name) for side in sides]
        if any(vary(own, passes[exact]) for own in taken):
            return max(map(len, taken))
        return max(min(len(own), 2) if own[0].chance else 1 for own in taken)

    def seconds(case: tuple[Sequence[Side], str]) -> float:
        sides, name = case
        native = (min(each.seconds for each in counted(side, name)) for side in sides)
        return runs(*case) * sum(_SLOWDOWN * each + _SECONDS_A_CASE for each in native)

    if simulation:
        left = settings.seconds_to_simulate
        for sides, name in sorted(itertools.chain(*map(in_doubt, groups)), key=seconds):
            why = next(filter(None, map(simulation.why_not, sides)), None)
            left -= 0 if why else seconds((sides, name))
            if why or left < 0:
                for side in sides:
                    side.samples.facts.not_simulated = why or _OVER_BUDGET
            else:
                simulation.add(sides, name, runs(sides, name))
        simulated = {side.samples: side for side in simulation.run()}
        for samples, record in record_of.items():
            if ran := simulated.get(samples.twin or samples):
                region = ran.harness.region(ran.programs["plain"])
                record.declare(samples.executable, passes[-1], region, settings.iterations or 0)

    for side, (number, total) in itertools.product(itertools.chain(*groups), _totals(passes)):
        side.samples.facts.library_instructions = in_libraries = {}
        for name in side.index_of:
            own, whole = counted(side, name), [*side.samples.of(name, number).values()]
            if own and whole and _stops_early(own, whole):
                side.samples.keep_first(name, number, 0)
                side.samples.facts.not_simulated = _STOPS_EARLY.format(name)
            elif own and whole:
                mean = statistics.fmean(each.counts[total] for each in whole)
                in_libraries[name] = mean - statistics.fmean(each.own_instructions for each in own)


def _stops_early(native: Sequence[Reading], simulated: Sequence[Reading]) -> bool:
    """Whether a limit on its time cut the simulation short."""
    most = max(each.own_instructions for each in simulated)
    return all(
        (each.chance or 0) >= Chance.CLOCK and most < 0.9 * each.own_instructions for each in native
    )


def _calls(readings: Sequence[Reading]) -> str:
    """Where the number of calls is a matter of chance, only the callees can be held equal."""
    if len({each.calls for each in readings}) > 1:
        return f"~{min(each.callees or 0 for each in readings):x}"
    return f"{readings[0].calls:x}" if readings[0].calls else NO_CALLS


def _exact(passes: Sequence[Pass]) -> int | None:
    """The number of the pass whose counts leave out libraries."""
    for number, counting in enumerate(passes):
        blind = (each for each in counting.counters if each.traits.get("blind_to_prebuilt"))
        if any(each.source != EXTERNAL_CALLS for each in blind):
            return number
    return None


def _totals(passes: Sequence[Pass]) -> Iterator[tuple[int, str]]:
    """The pass's number and the user's spelling, if one counts the whole process."""
    for number, counting in enumerate(passes):
        yield from ((number, c.name) for c in counting.counters if c.source == TOTAL_INSTRUCTIONS)
