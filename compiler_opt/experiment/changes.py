"""The flags of `optbench run` that stand for keys of the suite or of the variants."""

import dataclasses
from typing import Any

Table = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Changes:
    pgo: bool = False

    def applied(self, table: Table) -> Table:
        """Takes a config that is known to be valid."""
        table = _lowered(table)
        if self.pgo:
            suite = _lowered(table.get("suite", {"kind": "builtin"}))
            suite.pop("profile", None)
            table["suite"] = {**suite, "pgo": True}
        return table


UNCHANGED = Changes()


def _lowered(table: Table) -> Table:
    return {key.lower(): value for key, value in table.items()}
