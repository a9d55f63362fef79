"""An explanation as DataFrames."""

import dataclasses
from typing import Any

import pandas as pd

from compiler_opt.analysis.cases import SIDES
from compiler_opt.report.explanation.table import table

_FUNCTION = ["function", "symbol", "file", "module", "only_in"]
_CHANGE = ["base", "exp", "difference", "change"]
_FIGURES = [*_CHANGE, "share", "base_count", "exp_count"]
_PLACE = ["function", "symbol", "file", "module", "pair", "side", "label", "executions"]


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation:
    data: dict[str, Any]  # What --format=json prints.

    def __repr__(self) -> str:
        return table(self.data)

    @property
    def warnings(self) -> list[str]:
        return list(self.data["warnings"])

    @property
    def totals(self) -> pd.DataFrame:
        """Has a row for each counter, with the whole case's figures."""
        return pd.DataFrame(self.data["counters"], columns=["counter", *_FIGURES])

    @property
    def functions(self) -> pd.DataFrame:
        """Each counter's ranking. Its last row, `(others)`, makes the columns sum to the totals."""
        rows = [
            {**row, "counter": ranking["counter"]}
            | {f"inclusive_{key}": value for key, value in (row.get("inclusive") or {}).items()}
            for ranking in self.data["counters"]
            for row in [*ranking["functions"], {**ranking["others"], "function": "(others)"}]
        ]
        simulated = any(ranking.get("simulated") for ranking in self.data["counters"])
        more = ["library", *(f"inclusive_{key}" for key in _CHANGE)] * simulated
        return pd.DataFrame(rows, columns=["counter", *_FUNCTION, *_FIGURES, *more])

    @property
    def callers(self) -> pd.DataFrame:
        """Who called the functions that changed most. A row of a greater `depth` calls the last."""
        rows = [
            {**row, "counter": called["counter"], "called": called["function"]}
            for called in self.data["callers"]
            for row in called["callers"]
        ]
        columns = ["counter", "called", "depth", *_FUNCTION, *_CHANGE, "base_calls", "exp_calls"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def inlined(self) -> pd.DataFrame:
        """Each counter's ranking of functions as the source has them. It needs `-g`."""
        return self._of_source("inlined")

    @property
    def lines(self) -> pd.DataFrame:
        """Each counter's ranking of source lines. It needs `-g`."""
        return self._of_source("lines", "line", "text")

    @property
    def blocks(self) -> pd.DataFrame:
        """A row for each side of each listed pair, with a column a weight."""
        blocks = self._blocks()
        weights = dict.fromkeys(weight for block in blocks for weight in block["weights"])
        rows = [block | block["weights"] for block in blocks]
        return pd.DataFrame(rows, columns=[*_PLACE, "address", "loops", *weights])

    @property
    def instructions(self) -> pd.DataFrame:
        """A row for each instruction of those blocks."""
        rows = [
            block | each | {f"source_{key}": value for key, value in (each["source"] or {}).items()}
            for block in self._blocks()
            for each in block["instructions"]
        ]
        own = ["address", "mnemonic", "text", "mark", "source_file", "source_line", "source_text"]
        return pd.DataFrame(rows, columns=[*_PLACE, *own])

    def _of_source(self, key: str, *columns: str) -> pd.DataFrame:
        rows = [
            {**row, "counter": ranking["counter"]}
            for ranking in self.data["counters"]
            for row in ranking.get(key, ())
        ]
        return pd.DataFrame(rows, columns=["counter", *_FUNCTION[:3], *columns, *_FIGURES])

    def _blocks(self) -> list[dict[str, Any]]:
        return [
            {**listing, "pair": number, "side": side, **pair[side]}
            for listing in self.data["listings"]
            for number, pair in enumerate(listing["blocks"])
            for side in SIDES
            if pair[side]
        ]
