"""The flags of `optbench run` that stand for keys of the suite or of the variants."""

import dataclasses
from typing import Any

from compiler_opt.errors import UsageError

Table = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Changes:
    pgo: bool = False
    against: str | None = None

    def applied(self, table: Table) -> Table:
        """Takes a config that is known to be valid."""
        table = _lowered(table)
        if self.pgo:
            suite = _lowered(table.get("suite", {"kind": "builtin"}))
            suite.pop("profile", None)
            table["suite"] = {**suite, "pgo": True}
        if self.against is not None:
            variant, *others = map(_lowered, table["variants"].values())
            if others or {"sweep", "revision", "build_path"} & variant.keys():
                raise UsageError(
                    "--against builds one variant twice, so it takes no second one, and none with "
                    "a `sweep`, `revision` or `build_path`. In a config, give the baseline a "
                    "`revision` instead."
                )
            table["variants"] = {"base": {**variant, "revision": self.against}, "exp": variant}
        return table


UNCHANGED = Changes()


def _lowered(table: Table) -> Table:
    return {key.lower(): value for key, value in table.items()}
