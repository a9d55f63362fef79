"""What one counter's summary can support, and the words for its amounts."""

import numpy as np

from compiler_opt.analysis.comparison import Change
from compiler_opt.analysis.verdicts import WITHIN_NOISE
from compiler_opt.results.fields import is_named_as_rate, is_time
from compiler_opt.results.model import Row

_EXECUTED = ("instructions", "loads", "stores", "branches", "spills", "reloads", "external_calls")
OPPOSITE = {"worse": "better", "better": "worse"}
# An interval whose ends are further apart than this factor cannot show a compiler's few percent.
_TOO_WIDE = 1.25


def hidden_total(entry: Row, rows: list[Change]) -> str:
    """The change of the sum over all cases, if it goes the other way or is far larger."""
    total, mean = entry["total_change"], entry["change"] or 0
    if not total or (entry["verdict"] in OPPOSITE and not mean):  # The verdict has it already.
        return ""
    if total * mean > 0 and abs(total) <= max(3 * abs(mean), 0.01):
        return ""
    # A total has no test of its own, so it must hold at the far end of every case's interval.
    least = sum(
        row.exp - row.base if row.certain else row.base * (row.ci_low if total > 0 else row.ci_high)
        for row in rows
        if row.judged
    )
    key = "worse" if (total > 0) != entry["higher_is_better"] else "better"
    return f"{size_of(total)} {ways_of(entry)[key]} in total" if least * total > 0 else ""


def sized(entry: Row) -> str:
    way = ways_of(entry)[entry["verdict"]]
    if not entry["change"]:  # Cases with a zero can decide while the geomean stands still.
        return f"in total {size_of(entry['total_change'])} {way}" if entry["total_change"] else way
    if is_vague(entry):
        bounds = (entry["ci_low"], entry["ci_high"])
        return f"at least {size_of(min(abs(each) for each in bounds if each is not None))} {way}"
    return f"{size_of(entry['change'])} {way}"


def ways_of(entry: Row) -> dict[str, str]:
    if is_time(entry["counter"]):
        return {"better": "faster", "worse": "slower"}
    fewer = "fewer" if entry["counter"].lower().endswith("s") or is_rate(entry) else "less"
    ways = ("more", fewer) if entry["higher_is_better"] else (fewer, "more")
    return dict(zip(("better", "worse"), ways, strict=True))


def verb_of(entry: Row) -> str:
    executed = entry["counter"].lower().endswith(_EXECUTED) and entry["verdict"] != "inconclusive"
    return "executes" if executed else "has"


def noun_of(entry: Row) -> str:
    return "executable" if entry["per_executable"] else "case"


def judged_count(entry: Row) -> int:
    return int(entry["cases"] + entry["zero_cases"])


def has_moved(entry: Row) -> bool:
    return bool(entry["verdict"] in OPPOSITE or entry["better"] or entry["worse"])


def has_numbers(entry: Row) -> bool:
    return entry["reason"] in (None, WITHIN_NOISE) or has_moved(entry)


def is_carried_by_few(entry: Row, rows: list[Change]) -> bool:
    """Whether the median case moves far less than the geomean. Noise alone does not do that."""
    if not entry["change"] or not 0 < 2 * entry[entry["verdict"]] < judged_count(entry):
        return False
    changes = [row.change for row in rows if row.judged and not np.isnan(row.change)]
    return bool(changes and np.median(changes) / entry["change"] < 1 / 3)


def is_rate(entry: Row) -> bool:
    return is_named_as_rate(entry["counter"])


def is_vague(entry: Row) -> bool:
    low, high = entry["ci_low"], entry["ci_high"]
    if low is None:
        return not has_numbers(entry)
    return high is None or is_too_wide(low, high)


def is_too_wide(low: float, high: float) -> bool:
    return not 1 + high <= _TOO_WIDE * (1 + low)


def signed(change: float) -> str:
    return f"{'-' if change < 0 else '+'}{size_of(change)}"


def size_of(change: float) -> str:
    """Writes a percentage with one decimal, or more if it would round to 0% or to -100%."""
    size = 100 * abs(change)
    if size >= 1000:
        return f"{size:,.0f}%"
    digits = 2 if size < 1 else 6 if change < 0 and size > 99.9 else 1
    return np.format_float_positional(size, digits, fractional=size >= 1, trim="-") + "%"
