"""The numbers that report.html's script reads.

They are packed as arrays that the script unpacks only when it shows them, so the time to open
the page hardly depends on the number of cases.
"""

import base64
import math
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from compiler_opt.analysis.comparison import Change, Comparison
from compiler_opt.analysis.ranking import Ranking, entry_of
from compiler_opt.analysis.verdicts import VERDICTS
from compiler_opt.report.ranking import rank_marks, remarks
from compiler_opt.report.wording import words
from compiler_opt.results.fields import spelling
from compiler_opt.results.model import Case, Row, case_of
from compiler_opt.results.table import Indices, Labels, Table
from compiler_opt.support.console import printable

_CASES_A_CHUNK = 512
_REPEAT = 4  # A case's state is its verdict's index, plus this where it repeats.
_NUMBERS = {"base": "<f8", "exp": "<f8", "change": "<f4", "ci_low": "<f4", "ci_high": "<f4"}
_SAMPLE = np.dtype([("value", "<f8"), ("pair", "<f4"), ("series", "<u4"), ("case", "<u4")])


class PageData:
    """`comparisons` has the first variant against each other one, or itself if it is alone."""

    def __init__(self, variants: Sequence[str], comparisons: Sequence[Comparison]) -> None:
        self._variants, self._comparisons = variants, comparisons
        cases = dict.fromkeys(row.case for each in comparisons for row in each.rows)
        self.numbers: dict[Case, int] = {case: number for number, case in enumerate(cases)}
        self.counters = {entry["counter"]: entry for each in comparisons for entry in each.summary}

    def main(self, opening_counter: str | None, ranking: Ranking | None) -> Row:
        executables = Labels.of(executable for executable, _ in self.numbers)
        traits = ("unit", "higher_is_better", "per_executable")
        return {
            "variants": [printable(name) for name in self._variants],
            "names": [printable(name) for _, name in self.numbers],
            "executables": [printable(name) for name in executables.names],
            "executable": _packed(executables.numbers, "<u4"),
            "counters": [
                {"name": printable(name), **{key: entry[key] for key in traits}}
                for name, entry in self.counters.items()
            ],
            "comparisons": list(map(self._comparison, self._comparisons)),
            "casesAChunk": _CASES_A_CHUNK,
            "openingCounter": [*self.counters].index(opening_counter) if opening_counter else 0,
            "standings": self._standings(ranking) if ranking else [],
        }

    def _standings(self, ranking: Ranking) -> list[Row]:
        own = zip(ranking.standings, rank_marks(ranking), remarks(ranking), strict=True)
        return [
            {
                "variant": self._variants.index(standing.name),
                "rank": mark,
                "remark": printable(remark.removeprefix("baseline").removeprefix("; ")),
            }
            for standing, mark, remark in own
        ]

    def sample_chunks(self) -> Iterator[str]:
        """The columns of _SAMPLE, deflated. A series is one counter of one variant."""
        parts = [np.zeros(0, _SAMPLE)]
        for variant, (side, case) in enumerate(self._sampled()):
            for counter, name in enumerate(self.counters):
                samples, values = side.values(spelling(name, side.counters))
                series = np.full(len(values), counter * len(self._variants) + variant)
                fields = [values, side.pair[samples], series, case[samples]]
                parts.append(np.rec.fromarrays(fields, _SAMPLE)[case[samples] >= 0])
        table = np.concatenate(parts)
        order = np.argsort(table["case"], kind="stable")
        starts = np.searchsorted(table["case"][order], range(0, len(self.numbers), _CASES_A_CHUNK))
        for chunk in np.split(order, starts)[1:]:
            columns = b"".join(table[field][chunk].tobytes() for field in _SAMPLE.names or ())
            yield base64.b64encode(zlib.compress(columns, level=1)).decode()

    def _sampled(self) -> list[tuple[Table, Indices]]:
        """Gives each variant's table, with each sample's case number on the page, or -1."""
        base = self._comparisons[0].sides[0]
        of_base, others = np.full(len(base.pair), -1), []
        for comparison in self._comparisons:
            matching = comparison.matching
            numbers = np.array([*(self.numbers.get(case, -1) for case in matching.cases), -1])
            of_base = np.maximum(of_base, numbers[matching.case_of_sample[0]])
            others.append((comparison.sides[1], numbers[matching.case_of_sample[1]]))
        return [(base, of_base), *others][: len(self._variants)]

    def _comparison(self, comparison: Comparison) -> Row:
        external = {
            self.numbers[case_of(row)]: [row["base"], row["exp"]]
            for row in comparison.external_calls
            if case_of(row) in self.numbers
        }
        series = [self._series(comparison.changes.get(name, [])) for name in self.counters]
        entries = (entry_of(comparison, name) for name in self.counters)
        summary = [_summary(entry) if entry else None for entry in entries]
        return {"series": series, "summary": summary, "external": external}

    def _series(self, rows: list[Change]) -> Row:
        """Arrays with an entry for each case that has the counter."""
        reasons = Labels.of(row.reason for row in rows)
        return {
            "cases": _packed([self.numbers[row.case] for row in rows], "<u4"),
            **{key: _packed([getattr(r, key) for r in rows], to) for key, to in _NUMBERS.items()},
            "margin": _packed(list(map(_margin, rows)), "<f4"),
            "state": _packed([VERDICTS.index(r.verdict) + _REPEAT * r.repeat for r in rows], "u1"),
            "reason": _packed(reasons.numbers, "<u2"),
            "reasons": [printable(words(reason)) for reason in reasons.names],
        }


def _summary(entry: Row) -> Row:
    kept = ("change", "ci_low", "ci_high", "total_change", "verdict", *VERDICTS)
    return {key: entry[key] for key in kept} | {"reason": printable(words(entry["reason"]))}


def _margin(row: Change) -> float:
    """Half the interval of log(exp / base), from which the page derives other baselines."""
    if not row.judged:
        return math.nan
    if row.certain:
        return 0
    return (math.log1p(row.ci_high) - math.log1p(row.ci_low)) / 2 if row.ci_low > -1 else math.inf


@np.errstate(over="ignore")
def _packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()
