"""What a result says about one of its counters."""

import dataclasses

from compiler_opt.analysis.counters import Selected, higher_is_better, is_time, spelling
from compiler_opt.analysis.side import Side
from compiler_opt.results.model import Row


@dataclasses.dataclass(frozen=True)
class Traits:
    """These are fields of the counter's summary too."""

    unit: str = ""
    higher_is_better: bool = False
    per_executable: bool = False  # Every case of an executable carries the same value.
    automatic: bool = False  # Neither the run nor the comparison was asked for it.


def traits_of(sides: tuple[Side, Side], counter: Selected, named: bool = False) -> Traits:
    fields = declared(sides[1].ours, counter.name) | declared(sides[0].ours, counter.name)
    higher = fields.get("higher_is_better")
    return Traits(
        unit="ns" if is_time(counter.name) else fields.get("unit") or "",
        higher_is_better=higher_is_better(counter.name) if higher is None else higher,
        per_executable=fields.get("region") == "executable",
        automatic=bool(fields.get("automatic")) and not named,
    )


def declared(owner: Row, counter: str) -> Row:
    """`owner` is `context.optbench`, or one of its executables."""
    counters = owner.get("counters") or {}
    return counters.get(spelling(counter, counters)) or {}
