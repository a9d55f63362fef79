"""An explanation as text for a terminal."""

from collections import Counter
from typing import Any

from compiler_opt.report.compilers import compiler_notes
from compiler_opt.report.explanation.cause import cause_sentence, remark_lines
from compiler_opt.report.explanation.decisions import sentences
from compiler_opt.report.explanation.side_by_side import (
    Line,
    amount,
    clip,
    clip_function,
    pair_lines,
    signed,
)
from compiler_opt.report.text import aligned, paragraphs, percent
from compiler_opt.report.wording import count_of
from compiler_opt.results.functions import STATIC_COUNTERS
from compiler_opt.support.console import printable

LINES = 40  # The most lines that a pair of blocks gets by default.
_SHORTEST_NAME = 40


def table(data: dict[str, Any], width: int = 120, lines: int = LINES) -> str:
    return "".join("".join(text for text, _ in line) + "\n" for line in styled(data, width, lines))


def coloured(data: dict[str, Any], width: int, lines: int) -> str:
    from rich.console import Console
    from rich.text import Text

    terminal = Console(soft_wrap=True)
    with terminal.capture() as captured:
        for line in styled(data, width, lines):
            terminal.print(Text.assemble(*line))
    return captured.get()


def styled(data: dict[str, Any], width: int, lines: int) -> list[Line]:
    variants = {side: printable(data[side]["variant"]) for side in ("base", "exp")}
    case = data["name"] + (
        f" in {data['executable']}" if data["executable"] != data["name"] else ""
    )
    out = [_line(f"{printable(case)}: {' -> '.join(variants.values())}, per iteration", "bold")]
    compilers = {name: data["compilers"][side] for side, name in variants.items()}
    for note in compiler_notes(compilers, data["same_run"]):
        out += _wrapped(note, width, "dim")
    names = _Names(data, variants)
    for ranking in data["counters"]:
        out += [[], *_ranking(ranking, names, variants, width)]
    if data["callees"]:
        out += [[], *_callees(data["callees"], names, variants, width)]
    for called in data["callers"]:
        title = clip(f"== Callers of {names.of(called, width - 19)} ", width).ljust(width, "=")
        out += [[], _line(title, "bold"), *_callers(called, names, variants, width)]
    if ranking := next((each for each in data["counters"] if each.get("lines")), None):
        out += _sources(ranking, variants, width)
    for listing in data["listings"]:
        title = clip(f"== {names.of(listing, width - 7)} ", width).ljust(width, "=")
        out += [[], _line(title, "bold"), _line(_differences(listing["difference"]))]
        if static := _static(listing["static"]):
            out += _wrapped(static, width, "dim")
        for pair in listing["blocks"]:
            unlike = pair["base"] and pair["exp"] and not pair["corresponding"]
            heading = f"-- {_differences(pair['difference'])} "
            heading += "(unlike blocks, paired by heat) " if unlike else ""
            heading = clip(heading, width).ljust(width, "-")
            out += [[], _line(heading, "bold"), *pair_lines(pair, variants, width, lines)]
        others = listing["others"]
        if any(others["difference"].values()):
            rest = f"In its other blocks ({others['blocks']}): {_differences(others['difference'])}"
            out += [[], *_wrapped(f"{rest}. --blocks shows more.", width, "dim")]
    for cause in data["passes"]:
        title = clip(f"== Passes of {names.of(cause, width - 17)} ", width).ljust(width, "=")
        out += [[], _line(title, "bold"), *_wrapped(cause_sentence(cause, variants), width)]
        out += [_line(clip(line, width)) for line in remark_lines(cause, variants)]
    if found := data["decisions"]:
        title = clip(f"== Decisions of {names.of(found, width - 20)} ", width).ljust(width, "=")
        out += [[], _line(title, "bold")]
        out += [line for text in sentences(found, variants) for line in _wrapped(text, width)]
    if notes := _notes(data):
        out += [[], *(line for note in notes for line in _wrapped(note, width))]
    return out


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
) -> list[Line]:
    counter, others = printable(ranking["counter"]), ranking["others"]
    if not ranking["functions"] and not others["changed"]:
        return [[(counter, "bold"), (f"  {amount(ranking['base'])}, no function changed", "")]]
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
    figures = aligned(columns, ">" * len(columns))
    room = width - len(figures[0]) - 4
    rest = count_of(others["functions"], "other") + ", "
    rest += f"{others['changed']} changed" if others["changed"] else "unchanged"
    return [
        [(counter, "bold"), (summary, "")],
        _line(f"  {figures[0]}  function", "dim"),
        *(
            _line(f"  {cells}  ({rest})", "dim")
            if row is others
            else _line(f"  {cells}  {names.of(row, room)}")
            for cells, row in zip(figures[1:], rows, strict=True)
        ),
    ]


def _columns(rows: list[dict[str, Any]], variants: dict[str, str]) -> list[list[str]]:
    return [
        ["share", *("" if row.get("share") is None else f"{row['share']:.1%}" for row in rows)],
        ["change", *(signed(row["difference"]) for row in rows)],
        *([variants[side], *(amount(row[side]) for row in rows)] for side in variants),
    ]


def _titled(columns: list[list[str]], title: str, texts: list[str], width: int) -> list[Line]:
    heading, *figures = aligned(columns, ">" * len(columns))
    room = max(width - len(heading) - 4, _SHORTEST_NAME)
    rows = zip(figures, texts, strict=True)
    return [
        _line(f"  {heading}  {title}", "dim"),
        *(_line(f"  {cells}  {clip(text, room)}") for cells, text in rows),
    ]


def _callees(
    callees: list[dict[str, Any]], names: _Names, variants: dict[str, str], width: int
) -> list[Line]:
    rows, texts = [], []
    for callee in callees:
        rows += [callee, *callee["callers"]]
        texts.append(clip_function(callee["function"], width // 2) or "(no symbol)")
        texts += [f"  <- {names.of(caller, width // 2)}" for caller in callee["callers"]]
    table = _titled(_columns(rows, variants)[1:], "callee, and its callers", texts, width)
    return [[("external_calls", "bold"), (" by callee", "")], *table]


def _callers(
    called: dict[str, Any], names: _Names, variants: dict[str, str], width: int
) -> list[Line]:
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


def _sources(ranking: dict[str, Any], variants: dict[str, str], width: int) -> list[Line]:
    def line(row: dict[str, Any]) -> str:
        place = f"{row['file']}:{row['line']}" if row["line"] else "no one line"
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
    out: list[Line] = []
    for title, (rows, texts) in tables.items():
        calls = ", with its calls of libraries" if ranking.get("simulated") else ""
        out += [[], [(printable(ranking["counter"]), "bold"), (f" by {title}{calls}", "")]]
        out += _titled(_columns(rows, variants), title, texts, width)
    return out


def _notes(data: dict[str, Any]) -> list[str]:
    notes = [f"warning: {warning}" for warning in data["warnings"]]
    rows = [row for ranking in data["counters"] for row in ranking["functions"]]
    if any(row.get("library") for row in rows):
        notes.append("A library function's count has all the library code that it ran.")
    if any(row["only_in"] and not row.get("library") for row in rows):
        notes.append(
            "A function that ran in one variant only was most likely inlined in the other: "
            "look for the opposite change in its callers."
        )
    if any(ranking["counter"].lower() in STATIC_COUNTERS for ranking in data["counters"]):
        notes.append("These static counts are of the functions that the case ran, not of all.")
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


def _wrapped(text: str, width: int, style: str = "") -> list[Line]:
    return [_line(line, style) for line in paragraphs([text], width)]


def _line(text: str, style: str = "") -> Line:
    return [(text, style)]
