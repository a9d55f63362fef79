"""A comparison's verdict in one sentence."""

from collections.abc import Callable

from compiler_opt.analysis.comparison import Comparison
from compiler_opt.report.table import losses
from compiler_opt.report.text import percent
from compiler_opt.report.wording import count_of
from compiler_opt.results.model import Row

_NAMED_COUNTERS = 6
_WORDS = {"worse": "worse", "better": "better", "same": "the same", "inconclusive": "inconclusive"}


def sentence(
    comparison: Comparison,
    name: Callable[[str], str],
    stress: Callable[[str, str], str] = lambda verdict, words: words,
) -> str:
    """`name` makes a user's text fit for the format; `stress` marks up a verdict's words."""
    base, exp = map(name, comparison.variants)
    lost = losses(comparison)
    ending = f"; {stress('worse', lost)}." if lost else "."
    entries = [entry for entry in comparison.summary if any(entry[key] for key in _WORDS)]
    # What nobody asked for is news only if it moved.
    entries = [each for each in entries if not each["automatic"] or each["better"] or each["worse"]]
    if not entries:
        return f"{exp} and {base} have nothing to compare{ending}"
    if any(entry["same_code_cases"] == comparison.case_count for entry in entries):
        # Its compile time can still differ.
        entries = [entry for entry in entries if entry["verdict"] != "same"]
        opening = f"{exp} produced {stress('same', 'the same code')} as {base}"
        opening += ", and is " if entries else ""
    else:
        opening = f"Against {base}, {exp} is "

    clauses = []
    for verdict, words in _WORDS.items():
        if own := [entry for entry in entries if entry["verdict"] == verdict]:
            counters = _listed([name(entry["counter"]) + _size(entry) for entry in own])
            clauses.append(f"{stress(verdict, words)} on {counters}")
    return opening + "; ".join(clauses) + ending


def _size(entry: Row) -> str:
    noun = "executable" if entry["per_executable"] else "case"
    if entry["verdict"] in ("same", "inconclusive"):
        moved = [f"{count_of(entry[key], noun)} {key}" for key in ("worse", "better") if entry[key]]
        return f" (but {', '.join(moved)})" if moved else ""
    # Cases with a zero can decide the verdict while the geomean stands still.
    total = entry["total_change"] and f"total {percent(entry['total_change'])}"
    parts = [percent(entry["change"]) if entry["change"] else total]
    if entry["verdict"] == "better" and entry["worse"]:
        parts.append(f"but {count_of(entry['worse'], noun)} worse")
    return f" ({', '.join(filter(None, parts))})" if any(parts) else ""


def _listed(items: list[str]) -> str:
    if len(items) > _NAMED_COUNTERS:
        items = [*items[: _NAMED_COUNTERS - 1], f"{len(items) - _NAMED_COUNTERS + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
