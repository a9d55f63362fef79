"""An explanation as headings, tables and listings, which the terminal and the page lay out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from compiler_opt.report.compilers import compiler_notes
from compiler_opt.report.explanation.cause import cause_sentence, remark_lines
from compiler_opt.report.explanation.decisions import sentences
from compiler_opt.report.explanation.side_by_side import (
    Listing,
    amount,
    clip,
    clip_function,
    listing,
    signed,
)
from compiler_opt.report.text import aligned, percent
from compiler_opt.report.wording import count_of
from compiler_opt.results.functions import STATIC_COUNTERS
from compiler_opt.support.console import printable

LINES = 40  # The most lines that a pair of blocks gets by default.
_SHORTEST_NAME = 40


class Heading(NamedTuple):
    text: str
    rest: str = ""
    rule: str = ""  # "=" opens a function's section, and "-" a pair of its blocks.


class Prose(NamedTuple):
    text: str
    style: str = ""
    wraps: bool = True
    apart: bool = False  # It does not belong to what comes before it.


class Figures(NamedTuple):
    """Columns of numbers, and one of names. Each starts with its heading."""

    columns: list[list[str]]
    names: list[str]
    ends_with_rest: bool = False


Part = Heading | Prose | Figures | Listing


def parts(data: dict[str, Any], width: int, lines: int) -> Iterator[Part]:
    """Names are shortened for a line of `width` characters."""
    variants = {side: printable(data[side]["variant"]) for side in ("base", "exp")}
    case = data["name"] + (
        f" in {data['executable']}" if data["executable"] != data["name"] else ""
    )
    title = f"{printable(case)}: {' -> '.join(variants.values())}, per iteration"
    yield Heading(title)
    compilers = {name: data["compilers"][side] for side, name in variants.items()}
    yield from (Prose(note, "dim") for note in compiler_notes(compilers, data["same_run"]))
    names = _Names(data, variants)
    for ranking in data["counters"]:
        yield from _ranking(ranking, names, variants, width)
    if data["callees"]:
        yield Heading("external_calls", " by callee")
        yield _callees(data["callees"], names, variants, width)
    for called in data["callers"]:
        yield Heading(f"Callers of {names.of(called, width - 19)}", rule="=")
        yield _callers(called, names, variants, width)
    if ranking := next((each for each in data["counters"] if each.get("lines")), None):
        yield from _sources(ranking, variants, width)
    for function in data["listings"]:
        yield Heading(names.of(function, width - 7), rule="=")
        yield from _blocks(function, variants, lines)
    for cause in data["passes"]:
        yield Heading(f"Passes of {names.of(cause, width - 17)}", rule="=")
        yield Prose(cause_sentence(cause, variants))
        yield from (Prose(clip(line, width), wraps=False) for line in remark_lines(cause, variants))
    if found := data["decisions"]:
        yield Heading(f"Decisions of {names.of(found, width - 20)}", rule="=")
        yield from map(Prose, sentences(found, variants))
    yield from (Prose(note, apart=not at) for at, note in enumerate(_notes(data)))


def _blocks(function: dict[str, Any], variants: dict[str, str], lines: int) -> Iterator[Part]:
    yield Prose(_differences(function["difference"]), wraps=False)
    if static := _static(function["static"]):
        yield Prose(static, "dim")
    for pair in function["blocks"]:
        unlike = pair["base"] and pair["exp"] and not pair["corresponding"]
        remark = " (different blocks, paired by how often they run)" if unlike else ""
        yield Heading(_differences(pair["difference"]) + remark, rule="-")
        yield listing(pair, variants, lines)
    others = function["others"]
    if any(others["difference"].values()):
        rest = f"In its other blocks ({others['blocks']}): {_differences(others['difference'])}"
        yield Prose(f"{rest}. `optbench explain --blocks=N` shows more.", "dim", apart=True)


class _Names:
    """Says no more about a function than it takes to tell it from the others."""

    def __init__(self, data: dict[str, Any], variants: dict[str, str]) -> None:
        rows = [row for ranking in data["counters"] for row in ranking["functions"]]
        symbols = {(row["function"], row["symbol"]) for row in rows + data["listings"]}
        self._spellings = Counter(function for function, _ in symbols)
        self._executable, self._variants = data["executable"], variants

    def of(self, row: dict[str, Any], width: int) -> str:
        remarks = [
            row["file"],
            row["module"] if row["module"] != self._executable else "",
            row["symbol"] if self._spellings[row["function"]] > 1 else "",
            f"only in {self._variants[row['only_in']]}" if row["only_in"] else "",
        ]
        tail = printable(f"  [{', '.join(filter(None, remarks))}]") if any(remarks) else ""
        return clip_function(row["function"], max(width - len(tail), _SHORTEST_NAME)) + tail


def _ranking(
    ranking: dict[str, Any], names: _Names, variants: dict[str, str], width: int
) -> Iterator[Part]:
    counter, others = printable(ranking["counter"]), ranking["others"]
    if not ranking["functions"] and not others["changed"]:
        yield Heading(counter, f"  {amount(ranking['base'])}, no function changed")
        return
    summary = f"  {amount(ranking['base'])} -> {amount(ranking['exp'])}"
    if ranking["change"] is not None:
        summary += f"  ({percent(ranking['change'])})"
    rows = list(ranking["functions"])
    if others["changed"] or others["base"]:
        rows.append(others)
    columns = _columns(rows, variants)
    if ranking.get("simulated"):
        inclusive = (row.get("inclusive") for row in rows)
        columns.append(
            ["with callees", *(signed(own["difference"]) if own else "" for own in inclusive)]
        )
    room = _room(columns, width)
    rest = count_of(others["functions"], "other") + ", "
    rest += f"{others['changed']} changed" if others["changed"] else "unchanged"
    texts = [f"({rest})" if row is others else names.of(row, room) for row in rows]
    yield Heading(counter, summary)
    yield Figures(columns, ["function", *texts], rows[-1] is others)


def _room(columns: list[list[str]], width: int) -> int:
    return width - len(aligned(columns, ">" * len(columns))[0]) - 4


def _columns(rows: list[dict[str, Any]], variants: dict[str, str]) -> list[list[str]]:
    return [
        ["share", *("" if row.get("share") is None else f"{row['share']:.1%}" for row in rows)],
        ["change", *(signed(row["difference"]) for row in rows)],
        *([variants[side], *(amount(row[side]) for row in rows)] for side in variants),
    ]


def _titled(columns: list[list[str]], title: str, texts: list[str], width: int) -> Figures:
    room = max(_room(columns, width), _SHORTEST_NAME)
    return Figures(columns, [title, *(clip(text, room) for text in texts)])


def _callees(
    callees: list[dict[str, Any]], names: _Names, variants: dict[str, str], width: int
) -> Figures:
    rows, texts = [], []
    for callee in callees:
        rows += [callee, *callee["callers"]]
        texts.append(clip_function(callee["function"], width // 2) or "(no symbol)")
        texts += [f"  <- {names.of(caller, width // 2)}" for caller in callee["callers"]]
    return _titled(_columns(rows, variants)[1:], "callee, and its callers", texts, width)


def _callers(
    called: dict[str, Any], names: _Names, variants: dict[str, str], width: int
) -> Figures:
    rows = called["callers"]
    counts = (f"{amount(row['base_calls'])} -> {amount(row['exp_calls'])}" for row in rows)
    texts = [
        f"{'  ' * (row['depth'] - 2)}{'<- ' * (row['depth'] > 1)}{names.of(row, width // 2)}"
        for row in rows
    ]
    columns = [*_columns(rows, variants)[1:], ["calls", *counts]]
    return _titled(
        columns, f"caller, with the {printable(called['counter'])} of its calls", texts, width
    )


def _sources(ranking: dict[str, Any], variants: dict[str, str], width: int) -> Iterator[Part]:
    def line(row: dict[str, Any]) -> str:
        place = f"{row['file']}:{row['line']}" if row["line"] else "no single line"
        text = (row["text"] or "").expandtabs(1)
        name = clip_function(row["function"], _SHORTEST_NAME if text else width)
        return f"{printable(place)} in {name}  {printable(text)}".rstrip()

    tables = {"source line": (ranking["lines"], list(map(line, ranking["lines"])))}
    inlined = ranking["inlined"]
    if any(row["inlined"] for row in inlined):
        tables = {
            "inlined function": (
                inlined,
                [clip_function(row["function"], width // 2) for row in inlined],
            )
        } | tables
    for title, (rows, texts) in tables.items():
        calls = ", with its calls of libraries" if ranking.get("simulated") else ""
        yield Heading(printable(ranking["counter"]), f" by {title}{calls}")
        yield _titled(_columns(rows, variants), title, texts, width)


def _notes(data: dict[str, Any]) -> list[str]:
    notes = [f"warning: {warning}" for warning in data["warnings"]]
    rows = [row for ranking in data["counters"] for row in ranking["functions"]]
    if any(row.get("library") for row in rows):
        notes.append("A library function's count includes all the library code that it ran.")
    if any(row["only_in"] and not row.get("library") for row in rows):
        notes.append(
            "A function that ran in one variant only was most likely inlined in the other: "
            "look for the opposite change in its callers."
        )
    if any(ranking["counter"].lower() in STATIC_COUNTERS for ranking in data["counters"]):
        notes.append("The static counts cover only the functions that this case ran.")
    problems = dict.fromkeys(each for listing in data["listings"] for each in listing["problems"])
    notes += [f"Listings are incomplete: {problem}" for problem in problems]
    lost = (each for each in dict.fromkeys(data["sources"]["problems"]) if each not in problems)
    notes += [f"Source lines are not ranked: {problem}" for problem in lost]
    if any(each["lacks_debug_info"] for each in data["listings"] or [data["sources"]]):
        notes.append('For source lines, add "-g" to the flags of both variants.')
    return notes


def _static(counts: dict[str, dict[str, int]]) -> str:
    base, exp = counts["base"], counts["exp"]
    return ", ".join(f"{name} {base[name]:,} -> {exp[name]:,}" for name in base if name in exp)


def _differences(differences: dict[str, float]) -> str:
    changed = (f"{printable(name)} {signed(value)}" for name, value in differences.items() if value)
    return ", ".join(changed)
