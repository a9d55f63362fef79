"""The numbers that report.html's script reads.

They are packed as arrays that the script unpacks only when it shows them, so the time to open
the page hardly depends on the number of cases.
"""

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from compiler_opt.analysis.cases import match_cases
from compiler_opt.analysis.comparison import Comparison
from compiler_opt.analysis.counters import spelling
from compiler_opt.analysis.side import Indices, Side
from compiler_opt.analysis.summary import VERDICTS
from compiler_opt.report.text import printable
from compiler_opt.results.model import Row

_CASES_A_CHUNK = 512
_REPEAT, _ABSENT = 4, 255  # A case's state is its verdict's index, plus _REPEAT where it repeats.


class PageData:
    """`comparisons` has the first side against each other one, or against itself if it is alone."""

    def __init__(self, sides: Sequence[Side], comparisons: Sequence[Comparison]) -> None:
        self._sides, self._comparisons = sides, comparisons
        self.numbers: dict[tuple[str, str], int] = {}  # By (executable, name).
        self._case_of_row = [
            np.array([self.numbers.setdefault(case, len(self.numbers)) for case in cases], np.intp)
            for cases in map(_cases, comparisons)
        ]
        entries = [entry for comparison in comparisons for entry in comparison.summary]
        self.counters = {entry["counter"]: entry for entry in entries}

    def main(self, variants: Sequence[str]) -> Row:
        executable, executables = pd.factorize(np.array([key[0] for key in self.numbers], object))
        traits = ("unit", "higher_is_better", "per_executable")
        return {
            "variants": [printable(name) for name in variants],
            "names": [printable(name) for _, name in self.numbers],
            "executables": [printable(name) for name in executables],
            "executable": _packed(executable, "<u4"),
            "counters": [
                {"name": printable(name), **{key: entry[key] for key in traits}}
                for name, entry in self.counters.items()
            ],
            "comparisons": list(map(self._comparison, self._comparisons, self._case_of_row)),
            "casesAChunk": _CASES_A_CHUNK,
        }

    def sample_chunks(self) -> Iterator[str]:
        """Deflated columns of doubles: the case, the variant, the pair, then each counter."""
        tables = []
        for variant, (side, case) in enumerate(zip(self._sides, self._sampled(), strict=True)):
            values = [side.values(spelling(name, side.counters)) for name in self.counters]
            tables.append(
                np.array([case, np.full(len(case), variant), side.values("pair"), *values])
            )
        table = np.concatenate(tables, axis=1)
        order = np.argsort(table[0], kind="stable")
        starts = np.searchsorted(table[0, order], range(0, len(self.numbers), _CASES_A_CHUNK))
        for chunk in np.split(order, starts)[1:]:
            deflated = zlib.compress(table[:, chunk].astype("<f8").tobytes(), level=1)
            yield base64.b64encode(deflated).decode()

    def _sampled(self) -> list[Indices]:
        """For each side, the case of each sample; or -1."""
        base, *others = self._sides
        of_base, of_others = np.full(len(base.samples), -1), []
        for other in others or [base]:
            matching = match_cases(base, other)
            cases = zip(matching.shown_executables, matching.names, strict=True)
            numbers = np.array([*(self.numbers.get(case, -1) for case in cases), -1])
            of_base = np.maximum(of_base, numbers[matching.case_of_sample[0]])
            of_others.append(numbers[matching.case_of_sample[1]])
        return [of_base, *of_others][: len(self._sides)]

    def _comparison(self, comparison: Comparison, case: Indices) -> Row:
        rows = comparison.rows
        reason, reasons = pd.factorize(rows["reason"])
        state = pd.Index(VERDICTS).get_indexer(pd.Index(rows["verdict"]))
        if comparison.repeats is not None:
            state += _REPEAT * comparison.repeats
        counter = pd.Index(list(self.counters)).get_indexer(pd.Index(rows["counter"]))

        def by_case(values: Any, own: Indices, dtype: str, absent: float = np.nan) -> str:
            dense = np.full(len(self.numbers), absent)
            dense[case[own]] = np.asarray(values)[own]
            return _packed(dense, dtype)

        series = [
            {
                **{key: by_case(rows[key], own, "<f8") for key in ("base", "exp")},
                **{key: by_case(rows[key], own, "<f4") for key in ("change", "ci_low", "ci_high")},
                "state": by_case(state, own, "u1", _ABSENT),
                "reason": by_case(reason, own, "<u2", 0),
            }
            for own in (np.flatnonzero(counter == index) for index in range(len(self.counters)))
        ]
        external = {
            self.numbers[key]: [row["base"], row["exp"]]
            for row in comparison.external_calls
            if (key := (row["executable"], row["name"])) in self.numbers
        }
        return {"series": series, "reasons": list(map(printable, reasons)), "external": external}


def _cases(comparison: Comparison) -> Iterator[tuple[str, str]]:
    rows = comparison.rows
    return zip(rows["executable"].tolist(), rows["name"].tolist(), strict=True)


@np.errstate(over="ignore")
def _packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()
