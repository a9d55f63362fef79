"""The comparison as GitHub's Markdown, short enough for a comment on a pull request."""

import re
from collections.abc import Iterable, Sequence

from compiler_opt.analysis.comparison import Change, Comparison, in_turns
from compiler_opt.analysis.ranking import Ranking
from compiler_opt.report.cases import change_cells
from compiler_opt.report.gate import LISTED, Gate
from compiler_opt.report.headline import headline
from compiler_opt.report.ranking import counter_columns, rank_marks, ranking_headline, remarks
from compiler_opt.report.table import SUMMARY, all_notes, all_warnings, summary_cells, unmatched
from compiler_opt.report.text import case_label, paragraphs
from compiler_opt.report.wording import count_of
from compiler_opt.results.model import case_of
from compiler_opt.support.console import printable

# GitHub refuses a comment of more than 65,536 characters. These shares, in bytes, leave room for
# the headline, the headings and some words of the user's own.
_GATE, _FAILURES, _SUMMARY, _WARNINGS, _CHANGES, _UNMATCHED, _NOTES = (
    kilobytes * 1000 for kilobytes in (4, 9, 7, 5, 22, 3, 3)
)
_LONGEST_TEXT = 160
_MOST_ROWS = 100
_TOO_SMALL = 0.001  # Smaller changes are only counted.


def markdown(comparison: Comparison, gate: Gate | None = None) -> str:
    details = [_changes(comparison, gate), _unmatched(comparison)]
    opening = _gate([comparison], gate) + "\n\n".join(headline(comparison, code, _bold))
    return _comment([comparison], opening, _summary(comparison), details)


def ranking_markdown(ranking: Ranking, gate: Gate | None = None) -> str:
    columns = counter_columns(ranking)
    rows = [
        [mark, code(name), *(_ours(cell.strip()) for cell in cells), code(remark)]
        for mark, name, remark, *cells in zip(
            rank_marks(ranking), ranking.names, remarks(ranking), *columns.values(), strict=True
        )
    ]
    heading = ["Rank", "Variant", *map(code, columns), "Remarks"]
    table = _table(heading, "<<" + ">" * len(columns) + "<", rows, len(rows), _CHANGES)
    opening = _gate(ranking.comparisons, gate) + "\n\n".join(ranking_headline(ranking, code, _bold))
    return _comment(ranking.comparisons, opening, table, [])


def _gate(comparisons: Sequence[Comparison], gate: Gate | None) -> str:
    if not gate:
        return ""
    findings = list(map(gate.check, comparisons))
    failed = any(each.failures for each in findings)
    reasons = [
        f"{each.variant}: " * (len(findings) > 1) + line
        for each in findings
        for line in (each.failures if failed else each.doubts)
    ]
    lines = _fitting((f"- {code(line)}" for line in reasons[:LISTED]), _GATE)
    lines += [f"- and {len(reasons) - len(lines):,} more"] * (len(reasons) > len(lines))
    why = "" if failed else ", as no case is lost or shown to be worse than its limit"
    said = f"**The gate {'failed' if failed else 'passed'}** ({code(str(gate))}){why}"
    said += ":" if failed else ". But:" if lines else "."
    return "\n\n".join(filter(None, [said, "\n".join(lines)])) + "\n\n"


def _comment(
    comparisons: Sequence[Comparison], opening: str, summary: str, details: list[str]
) -> str:
    blocks = [
        opening,
        _failures(comparisons),
        summary,
        _verbatim([f"warning: {warning}" for warning in all_warnings(comparisons)], _WARNINGS),
        *details,
        folded("How it was measured", _verbatim(all_notes(comparisons), _NOTES)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _bold(verdict: str, text: str) -> str:
    return f"**{text}**"


def _failures(comparisons: Sequence[Comparison]) -> str:
    rows = [
        [
            code(case_label(*case_of(row))),
            code(comparison.names[row["side"]]),
            code(row["status"]) + " **possible miscompile**" * row["possible_miscompile"],
            code(row["message"].strip().partition("\n")[0]),
        ]
        for comparison in comparisons
        for row in comparison.matching.failures
    ]
    rows = list({tuple(row): row for row in rows}.values())  # Each has the baseline's again.
    heading = ["Failed or not run", "Under", "Status", "Message"]
    return _table(heading, "<<<<", rows, len(rows), _FAILURES)


def _summary(comparison: Comparison) -> str:
    rows = [[code(row["counter"]), *map(_ours, summary_cells(row))] for row in comparison.summary]
    return _table([*map(str.capitalize, SUMMARY)], "<>><>>>", rows, len(rows), _SUMMARY)


def _changes(comparison: Comparison, gate: Gate | None) -> str:
    def matters(row: Change) -> bool:
        return row.size >= _TOO_SMALL and not (gate and gate.is_below_floor(row))

    units = {entry["counter"]: entry["unit"] for entry in comparison.summary}
    moved = [[row for row in comparison.shown(each) if row.moved] for each in comparison.summary]
    shown = [list(filter(matters, rows)) for rows in moved]
    blocks = []
    for verdict in ("worse", "better"):
        own = in_turns((row for row in rows if row.verdict == verdict) for rows in shown)
        rows = []
        for row in sorted(own[:_MOST_ROWS], key=lambda row: (-row.size, row.number)):
            *values, change, bounds = change_cells(row, units[row.counter])
            theirs = map(code, (case_label(*row.case), row.counter, *values))
            rows.append([*theirs, _ours(change), _ours(bounds)])
        heading = ["Case", "Counter", *map(code, comparison.variants), "Change", "95% interval"]
        table = _table(heading, "<<>>>>", rows, len(own), _CHANGES // 2)
        blocks.append(folded(f"{len(own):,} {verdict}, the largest first", table))
    if small := sum(map(len, moved)) - sum(map(len, shown)):
        floor = " or the gate's floor" * bool(gate and gate.floors)
        blocks.append(
            f"Not listed: {count_of(small, 'change')} of less than {_TOO_SMALL:.1%}{floor}."
        )
    return "\n\n".join(filter(None, blocks))


def _unmatched(comparison: Comparison) -> str:
    sides, count = unmatched(comparison), len(comparison.matching.unmatched)
    rows = ([code(case), code(comparison.names[side])] for side in sides for case in sides[side])
    table = _table(["Case", "Only in"], "<<", rows, count, _UNMATCHED)
    return folded(f"{count_of(count)} on one side only", table)


def _table(
    heading: list[str], alignments: str, rows: Iterable[Sequence[str]], count: int, room: int
) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    lines = _fitting(map(line, rows), room)
    rule = line("--:" if alignment == ">" else "---" for alignment in alignments)
    return "\n".join([line(heading), rule, *lines]) + _rest(count - len(lines)) if count else ""


def _verbatim(texts: list[str], room: int) -> str:
    """Warnings and notes quote users' names, so they go where no markup works."""
    kept = _fitting(("\n".join(paragraphs([text[: room // 5]])) for text in texts), room)
    return fenced("\n".join(kept), "text") + _rest(len(texts) - len(kept)) if texts else ""


def fenced(text: str, language: str) -> str:
    fence = "``" + _delimiter(text)
    return f"{fence}{language}\n{text}\n{fence}"


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    kept: list[str] = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0 or len(kept) == _MOST_ROWS:
            break
        kept.append(line)
    return kept


def _rest(count: int) -> str:
    return f"\n\nAnd {count:,} more, which `--format=html` shows." if count else ""


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""


def code(text: str) -> str:
    """Puts text in a code span, where no markup, @mention, #reference or link works."""
    text = printable(text)
    if len(data := text.encode()) > _LONGEST_TEXT:
        # Names that share a long start usually differ at the end.
        ends = data[: _LONGEST_TEXT // 2], data[-_LONGEST_TEXT // 2 :]
        text = "...".join(end.decode(errors="ignore") for end in ends)
    ticks = _delimiter(text)
    space = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{space}{text}{space}{ticks}" if text else ""


def _delimiter(text: str) -> str:
    return "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)


def _ours(cell: str) -> str:
    """Marks up a cell that we wrote ourselves, which is a number or a verdict."""
    return re.sub("better|worse", r"**\g<0>**", cell).replace("<", "&lt;")
