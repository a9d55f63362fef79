"""Takes samples in rounds: one pair of every case, then the next, until there are enough.

A disturbance then costs each case one sample, and a run that ends early has treated all alike.
"""

import collections
import dataclasses
import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence

from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.chance import NEW_SECOND
from compiler_opt.measuring.schedule.layout_sampler import LayoutSampler
from compiler_opt.measuring.schedule.pairs import Executor
from compiler_opt.measuring.schedule.sampler import MOST_PAIRS, Sampler
from compiler_opt.measuring.settings import Measurement
from compiler_opt.support import console

# Sampling of several variants stops at these, unless the user says otherwise.
_USUAL_PERCENT, _USUAL_SECONDS = 0.5, 30
_PATIENT_ROUNDS = 30  # A budget for fewer would not hold ten rounds that wait for a calm core.
_TRIALS_SHARE = 0.25
_WORTH_WAITING = 3600  # Seconds, or ten times what a long run has already taken.
_FEWEST_PAIRS = 2  # A single pair cannot show the noise.
# When to ask whether a case is precise enough: from 10 pairs on, each time a fifth more.
LOOKS = [pairs for step in range(26) if (pairs := 2 * round(5 * 1.2**step)) <= MOST_PAIRS]


@dataclasses.dataclass
class Schedule:
    samplers: Sequence[Sampler]
    settings: Measurement
    executor: Executor
    advance: console.Advance = lambda done, total: None
    checkpoint: Callable[[], None] = lambda: None  # Called when no time is being taken here.
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        kept = {side.samples for sampler in self.samplers for side in sampler.sides}
        self._done = sum(samples.count() for samples in kept)
        self._total = sum(sampler.size * sampler.pairs for sampler in self.samplers)
        self._spent = sum(samples.seconds for samples in kept)
        self._last = self.clock()
        self._second = int(time.time())  # The latest round began in this second.
        for sampler in self.samplers:
            sampler.after_case = functools.partial(self._after_case, sampler)
            sampler.after_pair = functools.partial(self._after_pair, sampler)

    def run(self) -> str:
        """Gives what ended the sampling: repetitions, precision, time_budget or limit."""
        steady = [sampler for sampler in self.samplers if not sampler.noisy]
        self._fixed(steady)
        self._fixed(steady, retake=True)
        unproven = [sampler for sampler in steady if sampler.go_on_with_unproven()]
        self._total += sum(each.size * (each.pairs - each.first_pair) for each in unproven)
        self._fixed(unproven)
        self._fixed(unproven, retake=True)
        for side in (side for sampler in steady for side in sampler.sides):
            side.stop_sharing_set_up()
        if any(sampler.unchecked() for sampler in steady):
            console.warn(
                "Some cases were counted once only, in a process that began after the break. If a "
                "case's count depends on those before it, measure again with --repetitions=2."
            )
        if varying := sum(sampler.go_on_with_varying() for sampler in steady):
            console.note(f"The counts of {varying} of the cases vary, so they are taken as noisy.")
        noisy = [sampler for sampler in self.samplers if sampler.names]
        settings = self.settings
        asked = bool(settings.precision or settings.time_budget)
        open_ended = [
            each
            for each in noisy
            if asked
            or (
                isinstance(each, LayoutSampler)
                and len(each.sides) > 1
                and not settings.repetitions
                and not each.counting.self_paced
            )
        ]
        self._last = self._last if asked else self.clock()
        for sampler in noisy:
            if isinstance(sampler, LayoutSampler):
                sampler.warm_up(self.executor.run)
        # The trials take as long as they must, and sampling still needs most of the budget.
        allowed = (settings.time_budget or _USUAL_SECONDS) * _TRIALS_SHARE
        self._last = max(self._last, self.clock() - allowed)
        reason = "repetitions"
        if open_ended and asked:
            reason = self._until_enough(
                open_ended, settings.precision, settings.time_budget, _FEWEST_PAIRS
            )
        elif open_ended:
            reason = self._until_enough(open_ended, _USUAL_PERCENT, _USUAL_SECONDS, LOOKS[0])
        self._fixed([each for each in noisy if each not in open_ended])
        for sampler in noisy:
            if isinstance(sampler, LayoutSampler):
                sampler.choose_clocks()
        return reason

    def _fixed(self, samplers: Sequence[Sampler], retake: bool = False) -> None:
        for number in range(max((sampler.pairs for sampler in samplers), default=0)):
            self._round([each for each in samplers if number < each.pairs], number, retake)

    def _until_enough(
        self, samplers: Sequence[Sampler], percent: float | None, budget: float | None, fewest: int
    ) -> str:
        tests = collections.Counter(each.number for each in samplers for _ in each.names)
        relinked = {each.number for each in samplers if each.relinks}
        reached: dict[tuple[Sampler, str], float] = {}  # Half-widths, in percent.

        def look(sampler: Sampler, pairs: int) -> None:
            family = tests[sampler.number], sampler.number in relinked
            shown = _half_widths(sampler, pairs, *family, to_stop=False)
            reached.update({(sampler, name): width for name, width in shown.items()})
            widths = _half_widths(sampler, pairs, *family, to_stop=True)
            sampler.names = [
                name for name in sampler.names if not percent or widths.get(name, 0) > percent
            ]

        reason, last_round = "limit", 0.0
        for pairs in range(1, max(each.most_pairs for each in samplers) + 1):
            before = self._spent
            due = [each for each in samplers if pairs <= each.most_pairs]
            self._total = max(self._total, self._done + sum(each.size for each in due))
            self._round(due, pairs - 1)
            # A round that was all in the journal took no time now.
            last_round = self._spent - before or self._spent / pairs
            spent = bool(budget and pairs >= fewest and self._spent + last_round > budget)
            for sampler in due:
                if pairs == 1 and budget and last_round * _PATIENT_ROUNDS <= budget:
                    sampler.patient = True
                sampler.names = [name for name in sampler.names if sampler.live(name)]
                if (percent and pairs in LOOKS) or spent or pairs == sampler.most_pairs:
                    look(sampler, pairs)
            if not any(sampler.names for sampler in samplers):
                reason = "precision" if percent else "limit"
                break
            if spent:
                reason = "time_budget"
                break
        if budget and self._spent > 1.1 * budget and pairs == _FEWEST_PAIRS:
            console.warn(f"The time budget is too short: two pairs took {self._spent:.1f} s.")
        if reached:
            self._say_what_was_reached(reached, percent, pairs, last_round)
        return reason

    def _say_what_was_reached(
        self,
        reached: dict[tuple[Sampler, str], float],
        percent: float | None,
        pairs: int,
        last_round: float,
    ) -> None:
        median, (_, widest) = (
            statistics.median(reached.values()),
            max(reached, key=reached.__getitem__),
        )
        compared = any(len(sampler.sides) > 1 for sampler, _ in reached)
        unit, known = ("pairs of samples", "change") if compared else ("samples", "value")
        text = f"After {pairs} {unit} in {self._spent:.0f} s, a typical case's {known} is "
        if median >= 99.5:  # So few pairs cannot tell what more would cost either.
            console.warn(f"{text}not even known to ±100%. Raise --time_budget.")
            return
        most = max(reached.values())
        rest = f"to ±{most:.2g}%" if most < 99.5 else "not even to ±100%"
        text += f"known to ±{median:.2g}%, and that of the noisiest, {widest}, {rest}."
        aim = percent or median / 2
        if short := [width for width in reached.values() if width > aim]:
            origin = "" if percent else ", half the typical figure"
            text += f" {len(short)} of the cases did not reach ±{aim:.2g}%{origin}. "
            text += _forecast([width / aim for width in short], pairs, last_round, self._spent)
        (console.warn if short and self.settings.precision else console.note)(text)

    def _round(self, samplers: Sequence[Sampler], number: int, retake: bool = False) -> None:
        # Pass by pass, so that no executable runs twice at once on a cluster.
        due = [sampler for sampler in samplers if number >= sampler.first_pair]
        if any(sampler.awaits_a_new_second(number) for sampler in due):
            time.sleep(max(0, self._second + NEW_SECOND - time.time()))
        self._second = int(time.time())
        for counting in sorted({sampler.number for sampler in due}):
            alike = (sampler for sampler in due if sampler.number == counting)
            self.executor.run(
                pair
                for each in alike
                for pair in (each.retakes if retake else each.lacking)(number)
            )
        if held_back := [sampler for sampler in due if sampler.review(self.executor.run)]:
            self._round(held_back, number)

    def _after_case(self, sampler: Sampler) -> None:
        self._done += 1
        self.advance(self._done, max(self._done, self._total))
        if not sampler.noisy:
            self.checkpoint()

    def _after_pair(self, sampler: Sampler) -> None:
        self.checkpoint()
        if sampler.noisy or self.settings.time_budget:
            seconds = self.clock() - self._last
            self._last += seconds
            self._spent += seconds
            sampler.sides[0].samples.spend(seconds)


def _forecast(excesses: list[float], pairs: int, last_round: float, spent: float) -> str:
    """Says what it would take to narrow each interval by its excess, a factor."""
    if pairs < LOOKS[0]:  # The intervals are wide mostly because the noise is not yet known.
        return "So few pairs cannot tell how long that would take. Raise --time_budget."
    # An interval narrows with the root of the number of pairs.
    needed = [pairs * excess * excess for excess in excesses]
    possible = [each for each in needed if each <= MOST_PAIRS]
    budget = spent + sum(each - pairs for each in possible) * last_round / len(needed)
    if not possible or budget > max(_WORTH_WAITING, 10 * spent):
        return (
            "More time is unlikely to get there: try a quieter machine, fewer cases (--filter) or "
            "a larger --precision."
        )
    who = "They" if len(possible) == len(needed) else f"{len(possible)} of those"
    return f"{who} would with about --time_budget={math.ceil(budget)}."


def _half_widths(
    sampler: Sampler, pairs: int, cases: int, relinked: bool, *, to_stop: bool
) -> dict[str, float]:
    """Each case's widest interval among counters and variants, after the first `pairs` pairs.

    A case that is too short to time has none.
    """
    import numpy as np

    from compiler_opt.statistics.resolution import OVERHEADS, too_short
    from compiler_opt.statistics.stopping import half_widths
    from compiler_opt.statistics.yuen import families

    tests = cases * families(cases, relinked)
    counting = sampler.counting
    keys = ["real_time"] if counting.timed else [counter.name for counter in counting.counters]
    first = sampler.sides[0]
    region = first.harness.region(first.programs[counting.role])
    overhead = OVERHEADS.get(region, 0) * counting.timed

    def series(side: Side, name: str, key: str) -> list[float]:
        readings = map(sampler.taken(side, name).__getitem__, range(pairs))
        return [(each.times or each.counts).get(key, math.nan) for each in readings]

    alone, compared = [], []
    for name, key in itertools.product(sampler.names, keys):
        base, *others = (series(side, name, key) for side in sampler.live(name))
        alone += [] if others else [(name, [base])]
        compared += [(name, [base, other]) for other in others]
    widths: dict[str, float] = {}
    for group in filter(None, (alone, compared)):
        values = np.array([sides for _, sides in group], dtype=float)
        exp = values[:, 1] if group is compared else None
        # More runs would not bring a counter that a case does not have.
        own = half_widths(values[:, 0], exp, tests, to_stop=to_stop)
        own[np.isnan(values).any(axis=(1, 2))] = 0
        judged = ~too_short(overhead * (exp is not None), np.median(values, axis=2).T)
        for (name, _), width in itertools.compress(zip(group, own.tolist(), strict=True), judged):
            widths[name] = max(widths.get(name, 0), width)
    return widths
