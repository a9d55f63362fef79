"""How each side measured a counter, and where the two are not alike."""

import numpy as np

from compiler_opt.analysis.cases import SIDES, Matching, Sides
from compiler_opt.analysis.counters import SelectedCounter
from compiler_opt.analysis.estimate import CounterSamples
from compiler_opt.results.fields import is_named_as_rate, is_time
from compiler_opt.results.model import Method
from compiler_opt.results.remarks import Remark, remark
from compiler_opt.results.table import Floats, Indices, Labels, Table
from compiler_opt.statistics.resolution import OVERHEADS

_KERNEL_EVENTS = ("type=1,", "type=2,")  # Software events and tracepoints.
_CLOCKS = ("task-clock", "cpu-clock", "cycles")


class Methods:
    """Says how one counter was measured. Each array has an entry for each of `cases`."""

    def __init__(
        self,
        sides: Sides,
        matching: Matching,
        counter: SelectedCounter,
        cases: Indices,
        *samples: CounterSamples,
    ) -> None:
        used = Labels.of(matching.executables.numbers[cases].tolist())
        names = [column or counter.name for column in counter.columns]
        base, exp = (side.about for side in sides)
        pairs = [
            (base.method(names[0], a), exp.method(names[1], b))
            for a, b in (matching.executables.names[number] for number in used.names)
        ]
        overheads = [OVERHEADS.get(a.region or "", 0) * is_time(counter.name) for a, _ in pairs]
        self.overhead = np.array(overheads, float)[used.numbers]  # What its clock adds to a time.
        self.exact = np.array([not (a.noisy or b.noisy) for a, b in pairs], bool)[used.numbers]
        # Why the sides cannot be compared, or None.
        self.unlike = np.array([_difference(*pair) for pair in pairs], object)[used.numbers]

        fixed = np.array([(a.iterations, b.iterations) for a, b in pairs], float).reshape(-1, 2)
        of_base, of_exp = map(_iterations, sides, samples, fixed[used.numbers].T)
        differ = np.abs(of_base - of_exp).sum(axis=0) > 0  # False where either is unknown.
        self.unlike[differ & ~self.unlike.astype(bool)] = remark("unlike_iterations")

        everyone = [method for pair in pairs for method in pair]
        self.blind_to_prebuilt = any(method.blind_to_prebuilt for method in everyone)
        events = [method.event or "" for method in everyone]
        self.moves_with_layout = is_time(counter.name) or any(events)
        is_clock = counter.unit == "ns" or any(each in counter.name.lower() for each in _CLOCKS)
        self.goes_by_a_clock = is_clock or is_named_as_rate(counter.name)
        # Neither a busy core nor the machine's speed changes how much memory a program uses.
        self.moves_with_machine = any(each.engine not in ("memory", "heap") for each in everyone)
        self.hardware = any(
            e.startswith("type=") and not e.startswith(_KERNEL_EVENTS) for e in events
        )
        ours = bool(base.counters and exp.counters)
        described = (each for pair in pairs for each in _described(*pair, ours))
        self.descriptions = list(dict.fromkeys(described))


def _described(base: Method, exp: Method, ours: bool) -> list[Remark]:
    a, b = (remark("method", m.engine, m.region, m.event, m.substitute) for m in (base, exp))
    if (a, base.unit, base.noisy) != (b, exp.unit, exp.noisy):
        return [remark("about", "base", a), remark("about", "exp", b)]
    # With no engine it is not among our counters.
    return [remark("own_counter") if ours and not base.engine else a]


def _difference(base: Method, exp: Method) -> Remark | None:
    for field in ("engine", "region", "substitute", "event"):
        a, b = getattr(base, field), getattr(exp, field)
        if (a or "").lower() != (b or "").lower():
            return remark("unlike", field, a or None, b or None)
    if base.unit and exp.unit and base.unit != exp.unit:
        return remark("unlike", "unit", base.unit, exp.unit)
    if base.definition != exp.definition:
        return remark("unlike_definitions", SIDES[(base.definition or 1) > (exp.definition or 1)])
    if base.weights != exp.weights:
        return remark("unlike_weights")
    return None


def _iterations(side: Table, samples: CounterSamples, fixed: Floats) -> Floats:
    """Gives the least and most iterations of each case's samples.

    `fixed` has the number that each case was asked to run, or NaN where that is not fixed.
    """
    asked, own = fixed[samples.case], side.iterations[samples.sample]
    # The rows come first, because a benchmark's own Iterations() overrides what was asked for.
    known = np.where(np.isfinite(own), own, np.where(asked > 0, asked, np.nan))
    return samples.ranges(np.where(np.isnan(asked), np.nan, known), len(fixed))
