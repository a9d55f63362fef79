"""An explanation as DataFrames."""

import dataclasses
from typing import Any

import pandas as pd

from compiler_opt.analysis.cases import SIDES
from compiler_opt.report.explanation.table import table

_FUNCTION = ["function", "symbol", "file", "module", "only_in"]
_FIGURES = ["base", "exp", "difference", "change", "share", "base_count", "exp_count"]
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
            for ranking in self.data["counters"]
            for row in [*ranking["functions"], {**ranking["others"], "function": "(others)"}]
        ]
        return pd.DataFrame(rows, columns=["counter", *_FUNCTION, *_FIGURES])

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

    def _blocks(self) -> list[dict[str, Any]]:
        return [
            {**listing, "pair": number, "side": side, **pair[side]}
            for listing in self.data["listings"]
            for number, pair in enumerate(listing["blocks"])
            for side in SIDES
            if pair[side]
        ]
