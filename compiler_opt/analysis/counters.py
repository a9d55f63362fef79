"""Which counters to compare, under which of their names."""

import dataclasses
from collections.abc import Collection, Sequence

from compiler_opt.analysis.cases import SIDES
from compiler_opt.analysis.side import Side
from compiler_opt.errors import UsageError, did_you_mean


@dataclasses.dataclass(frozen=True)
class Selected:
    name: str
    columns: tuple[str | None, str | None]  # Each side's own spelling.


def higher_is_better(counter: str) -> bool:
    return counter.lower().endswith("_per_second")


def is_time(counter: str) -> bool:
    return counter.lower() in ("time", "real_time", "cpu_time")


def spelling(name: str, known: Collection[str]) -> str | None:
    if name in known:
        return name
    wanted = "time" if name.lower() == "real_time" else name.lower()
    return next((other for other in known if other.lower() == wanted), None)


def select_counters(
    base: Side, exp: Side, asked: Sequence[str] | None
) -> tuple[list[Selected], list[str]]:
    """The counters, and warnings about those left out."""
    known = _known(base), _known(exp)
    names = [asked] if isinstance(asked, str) else asked
    # cpu_time nearly repeats time, so it is compared only on request.
    names = names or [name for name in known[0] + known[1] if name != "cpu_time"]
    selected: dict[tuple[str | None, str | None], Selected] = {}
    warnings = []
    for name in names:
        columns = spelling(name, known[0]), spelling(name, known[1])
        # A side whose every case failed has no counters to show, and its failures say why.
        lacking = [
            label
            for label, side, column in zip(SIDES, (base, exp), columns, strict=True)
            if column is None and len(side.samples)
        ]
        if asked and columns == (None, None) and any(known):
            raise _unknown(name, "either result", known[0] + known[1])
        if asked and lacking:
            raise _unknown(name, lacking[0], known[SIDES.index(lacking[0])])
        if lacking:
            warnings.append(f"'{name}' is not compared: {lacking[0]} does not have it")
        else:
            selected.setdefault(columns, Selected(name, columns))
    return list(selected.values()), warnings


def _known(side: Side) -> list[str]:
    """In the order asked for when measuring. That includes counters without a single sample."""
    columns = side.counters
    declared = [spelling(name, columns) or name for name in side.ours.get("counters") or {}]
    return list(dict.fromkeys(declared + columns))


def _unknown(name: str, where: str, known: list[str]) -> UsageError:
    listed = ", ".join(dict.fromkeys(known)) or "none"
    return UsageError(
        f"There is no counter '{name}' in {where}.{did_you_mean(name, known)} Counters: {listed}."
    )
