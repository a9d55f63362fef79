"""optbench: did this compiler change make the generated code better, and where?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from compiler_opt.api.frames import explain, measure, run
    from compiler_opt.report.frames import compare, load
    from compiler_opt.tuning.scorer import scorer

__all__ = ["compare", "explain", "load", "measure", "run", "scorer"]

# Imported on first use: pandas alone takes longer than `optbench --help` should.
_HOMES = {
    "compare": "report.frames",
    "explain": "api.frames",
    "load": "report.frames",
    "measure": "api.frames",
    "run": "api.frames",
    "scorer": "tuning.scorer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
