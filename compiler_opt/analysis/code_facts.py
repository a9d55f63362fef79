"""What is known of the code behind the counts: is it the same, does it call out, is it right?"""

from collections import Counter

import numpy as np

from compiler_opt.analysis.cases import SIDES, Matching, Sides
from compiler_opt.analysis.estimate import collect
from compiler_opt.results.fields import EXTERNAL_CALLS
from compiler_opt.results.model import Row, WrittenFile
from compiler_opt.results.remarks import Count, Remark, remark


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
        self.run_twice = self.same & (base.run != exp.run and commands[0] == commands[1])
        self.run_twice[[case for case, _ in _unlike(sides, matching, "instructions")]] = False
        layouts = [min(a.layouts or 1, b.layouts or 1) for a, b in pairs]
        self.layouts = np.array(layouts, int)[numbers]

        of_case = [pairs[number] for number in numbers.tolist()]
        digests = (
            {(a.outputs or {}).get(name), (b.outputs or {}).get(other)} - {None}
            for (_, name), other, (a, b) in zip(
                matching.cases, matching.exp_names, of_case, strict=True
            )
        )
        self.other_files = [
            _other_files((a.written or {}).get(name), (b.written or {}).get(other))
            for (_, name), other, (a, b) in zip(
                matching.cases, matching.exp_names, of_case, strict=True
            )
        ]
        answers = zip(digests, self.other_files, strict=True)
        self.other_output = np.array([len(own) > 1 or bool(files) for own, files in answers], bool)

        # The cases that leave instrumented code more often on one side, the largest gap first.
        self.external_calls: list[Row] = []
        # The cases whose variants may ask other work of libraries. Results that do not say what
        # they asked are doubted only where the number of calls differs.
        self.partial = ~self.copied & np.array(
            [
                bool(a.library_calls and b.library_calls) and not a.asks_the_same(b, name)
                for (_, name), (a, b) in zip(matching.cases, of_case, strict=True)
            ],
            bool,
        )
        outdated: dict[str, int] = {}
        for case, calls in _unlike(sides, matching, EXTERNAL_CALLS):
            a, b = of_case[case]
            if a.counts_corrected == b.counts_corrected:
                self.external_calls.append(calls)
                self.partial[case] = True
            else:
                older = SIDES[a.counts_corrected]
                outdated[older] = outdated.get(older, 0) + 1
        self.call_warnings: list[Remark] = [
            remark("calls_redefined", side, Count(number)) for side, number in outdated.items()
        ]
        self.executables = of_case  # Each case's entries on the two sides.


def _other_files(base: list[WrittenFile] | None, exp: list[WrittenFile] | None) -> list[str]:
    """Names the files whose content only one side writes. Two runs may call a file differently."""
    if base is None or exp is None:
        return []
    unsteady = {each.file for each in base + exp if not each.digest}
    a, b = ([each for each in own if each.file not in unsteady] for own in (base, exp))
    if Counter(each.digest for each in a) == Counter(each.digest for each in b):
        return []
    return sorted({each.file for each in {*a} ^ {*b}})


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
