"""What is known of the code behind the counts: is it the same, does it call out, is it right?"""

import numpy as np

from compiler_opt.analysis.answers import compare_answers
from compiler_opt.analysis.cases import Matching, Sides
from compiler_opt.analysis.estimate import collect
from compiler_opt.analysis.older_results import have_the_same_ir, may_ask_other_work
from compiler_opt.results.fields import EXTERNAL_CALLS
from compiler_opt.results.model import Row
from compiler_opt.results.private import are_equal
from compiler_opt.results.table import Mask


class CodeFacts:
    def __init__(self, sides: Sides, matching: Matching) -> None:
        base, exp = (side.about for side in sides)
        numbers, names = matching.executables
        pairs = [(base.executable(a), exp.executable(b)) for a, b in names]
        copied = [
            bool(a.same_code_as or b.same_code_as)
            and (a.same_code_as or base.variant, base.run)
            == (b.same_code_as or exp.variant, exp.run)
            for a, b in pairs
        ]
        hashed = [bool(a.code_sha256) and a.code_sha256 == b.code_sha256 for a, b in pairs]
        self.copied = np.array(copied, bool)[numbers]  # The cases measured once for both sides.
        self.same = self.copied | np.array(hashed, bool)[numbers]
        # The cases that two separate runs measured with the same code, command and counts.
        commands = [(each.arguments, each.suite, each.cpu, each.cpu_model) for each in (base, exp)]
        alike = are_equal(*commands)
        self.run_twice = self.same & (base.run != exp.run and alike is not False)
        if alike is None:  # Only equal counts can then show that the command was the same.
            self.run_twice &= _counts(sides, matching, "instructions")[0]
        self.run_twice[[case for case, _ in _unlike(sides, matching, "instructions")]] = False
        layouts = [min(a.layouts or 1, b.layouts or 1) for a, b in pairs]
        self.layouts = np.array(layouts, int)[numbers]

        of_case = [pairs[number] for number in numbers.tolist()]
        answers = [
            compare_answers(a, name, b, other)
            for (_, name), other, (a, b) in zip(
                matching.cases, matching.exp_names, of_case, strict=True
            )
        ]
        self.other_files = [each.other_files for each in answers]
        self.other_output = np.array([each.differ for each in answers], bool)
        self.unchecked = ~self.same & np.array([each.unchecked for each in answers], bool)

        # The cases that leave instrumented code more often on one side, the largest gap first.
        self.external_calls: list[Row] = []
        # The cases whose variants may ask other work of libraries.
        without_calls = _counts(sides, matching, EXTERNAL_CALLS)[1].tolist()
        same_ir = have_the_same_ir(base, exp)
        self.partial = ~self.copied & np.array(
            [
                not a.asks_the_same(b, name)
                if a.library_calls and b.library_calls
                else may_ask_other_work(a, b, name, same_ir=same_ir, without_calls=none)
                for (_, name), (a, b), none in zip(
                    matching.cases, of_case, without_calls, strict=True
                )
            ],
            bool,
        )
        for case, calls in _unlike(sides, matching, EXTERNAL_CALLS):
            a, b = of_case[case]
            if a.counts_corrected == b.counts_corrected:
                self.external_calls.append(calls)
                self.partial[case] = True
        self.executables = of_case  # Each case's entries on the two sides.


def _counts(sides: Sides, matching: Matching, counter: str) -> tuple[Mask, Mask]:
    """Gives the cases in which both sides have the counter, and those in which it is always 0."""
    cases, *samples = collect(sides, matching, (counter, counter))
    base, exp = (own.ranges(own.value, len(cases))[1] for own in samples)
    known, zero = np.zeros((2, len(matching.cases)), bool)
    known[cases], zero[cases] = ~np.isnan(base + exp), base + exp == 0
    return known, zero


def _unlike(sides: Sides, matching: Matching, counter: str) -> list[tuple[int, Row]]:
    cases, *samples = collect(sides, matching, (counter, counter))
    base, exp = (own.ranges(own.value, len(cases)) for own in samples)
    gap = np.maximum(base[0] - exp[1], exp[0] - base[1])  # Counts that vary must not overlap.
    differing = np.flatnonzero(gap > 0)
    found = []
    for at in differing[np.argsort(-gap[differing], kind="stable")].tolist():
        executable, name = matching.cases[cases[at]]
        middles = {"base": float(sum(base[:, at] / 2)), "exp": float(sum(exp[:, at] / 2))}
        found.append((int(cases[at]), {"executable": executable, "name": name, **middles}))
    return found
