"""What becomes of exact counts where the variants may ask other work of libraries."""

import numpy as np
from numpy.typing import NDArray

from compiler_opt.analysis.cases import Matching, Sides
from compiler_opt.analysis.code_facts import CodeFacts
from compiler_opt.analysis.estimate import CounterSamples, collect, collect_values
from compiler_opt.results.fields import EXTERNAL_CALLS, TOTAL_INSTRUCTIONS, spelling
from compiler_opt.results.remarks import Remark, remark
from compiler_opt.results.table import Floats, Indices, Values

ONLY_A_PART = remark("only_a_part")
SEE_TOTAL = remark("see_total")

# Counts keep their verdicts if the libraries' change is within this share of the total, or of the
# change in the compiled code. Alignment alone moves them a little.
_OF_THE_TOTAL, _OF_OWN_CHANGE = 0.01, 0.5


def _means(sides: Sides, matching: Matching, counter: str) -> Floats:
    """Each side's mean in each case, or NaN."""
    columns = [spelling(counter, side.counters) for side in sides]
    cases, *samples = collect(sides, matching, (columns[0], columns[1]))
    means = np.full((2, len(matching.cases)), np.nan)
    for mean, own in zip(means, samples, strict=True):
        mean[cases] = np.bincount(own.case, own.value, len(cases)) / own.counts(len(cases))
    return means


class LibraryWork:
    """Each array has an entry for each matched case."""

    def __init__(self, sides: Sides, matching: Matching, code: CodeFacts) -> None:
        self._sides, self._matching, self._code = sides, matching, code
        size = len(matching.cases)
        totals = _means(sides, matching, TOTAL_INSTRUCTIONS)
        self.has_total = ~np.isnan(totals[0] + totals[1])
        simulated = np.flatnonzero(code.partial & self.has_total).tolist()
        self.simulated = set(simulated)
        outside = np.full((2, size), np.nan)
        from_samples = totals - _means(sides, matching, "instructions")  # For version 1.
        for case in simulated:
            for side, entry in enumerate(code.executables[case]):
                known = entry.library_instructions or {}
                outside[side, case] = known.get(matching.cases[case][1], from_samples[side, case])
        rise, outside_rise = totals[1] - totals[0], outside[1] - outside[0]
        allowed = np.maximum(_OF_THE_TOTAL * totals[0], _OF_OWN_CHANGE * abs(rise - outside_rise))
        self._moved = code.partial & self.has_total & ~(abs(outside_rise) <= allowed)
        self._turned = code.partial & (rise * (rise - outside_rise) < 0)

    def reasons(self, counter: str, is_blind: bool) -> NDArray[np.object_]:
        """Why a case's count has no verdict, or None."""
        reasons = np.full(len(self.has_total), None, object)
        if is_blind and counter.lower() != EXTERNAL_CALLS:
            reasons[self._code.partial & ~self.has_total] = ONLY_A_PART
            reasons[self._moved | (self._turned & (counter.lower() == "instructions"))] = SEE_TOTAL
        return reasons

    def warnings(self, counter: str) -> list[Remark]:
        if counter.lower() == EXTERNAL_CALLS:
            return []
        named, by_cause = self._matching.named, dict[Remark, list[int]]()
        for case in np.flatnonzero(self._code.partial & ~self.has_total & ~self._matching.failed):
            why = next(filter(None, (e.not_simulated for e in self._code.executables[case])), None)
            cause = remark("not_simulated", why) if why else remark("measure_total")
            by_cause.setdefault(cause, []).append(int(case))
        found = [remark("counts_a_part", named(own), cause) for cause, own in by_cause.items()]
        moved = named(np.flatnonzero(self._moved))
        return found + [remark("work_moved", moved)] * bool(moved)

    def totals(self) -> tuple[Indices, CounterSamples, CounterSamples]:
        """The samples of the total. So that its summary covers all cases, `instructions` stand in
        where they suffice."""
        columns = []
        for side, case_of in zip(self._sides, self._matching.case_of_sample, strict=True):
            is_exact = bool(side.about.method("instructions").blind_to_prebuilt)
            uses = {
                TOTAL_INSTRUCTIONS: self.has_total,
                "instructions": ~self._code.partial & ~self.has_total & is_exact,
            }
            parts = []
            for counter, used in uses.items():
                samples, values = side.values(spelling(counter, side.counters))
                kept = np.append(used, False)[case_of[samples]]  # An unmatched sample's case is -1.
                parts.append((samples[kept], values[kept]))
            columns.append(Values(*map(np.concatenate, zip(*parts, strict=True))))
        return collect_values(self._matching, columns)
