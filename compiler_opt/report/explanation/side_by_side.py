"""Two blocks in two columns, with like instructions on the same line."""

import difflib
import itertools
import re
from collections import Counter
from pathlib import PurePath
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size

from compiler_opt.report.wording import count_of
from compiler_opt.support.console import printable

Line = list[tuple[str, str]]  # Pieces of text, each with a style of rich's.
Instruction = dict[str, Any]
Row = tuple[Instruction | None, Instruction | None]

_CONTEXT = 2
_SOURCE_LINES = 4
_LONGEST_ALIGNED = 1000  # Aligning takes quadratic time or more.
_VECTOR_MOVE = re.compile(r"mov(?:[au]p[sd]|dq[au])")
_INNERMOST_ARGUMENTS = re.compile(r"(?<!operator)(?<!operator<)<[^<>]*>")
_MARKS = {
    "spill": ("spill", "red"),
    "reload": ("reload", "yellow"),
    "reload+spill": ("both", "red"),
}


def amount(value: float) -> str:
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:,.2f}".rstrip("0").removesuffix(".")


def signed(value: float) -> str:
    return f"+{amount(value)}" if value > 0 else amount(value)


def clip_function(name: str, width: int) -> str:
    """Leaves out template arguments first, since the function's own name comes after them."""
    name = printable(name.replace("(anonymous namespace)::", ""))
    while len(name) > width and _INNERMOST_ARGUMENTS.search(name):
        name = _INNERMOST_ARGUMENTS.sub("\0", name)
    return clip(name.replace("\0", "<>"), width)


def clip(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 3, 0)) + "..."


class Cell(NamedTuple):
    text: str
    style: str = ""
    mark: str | None = None  # Only an instruction has one, which may be empty.
    place: str = ""  # Its source line.


class Listing(NamedTuple):
    sources: list[str]
    rows: list[tuple[Cell, str, Cell]]  # The divider is "<" or ">" if only one side has the row.


def listing(pair: dict[str, Any], variants: dict[str, str], most: int) -> Listing:
    """Sets two blocks side by side, in at most `most` rows of instructions unless that is 0."""
    blocks = [pair[side] for side in variants]
    sources = _sources(blocks)
    home = sources[0]["file"] if sources else None
    titles = [_title(name, block) for name, block in zip(variants.values(), blocks, strict=True)]
    out = [
        (Cell(titles[0], "bold"), "|", Cell(titles[1], "bold")),
        (Cell(_contents(blocks[0]), "dim"), "|", Cell(_contents(blocks[1]), "dim")),
    ]
    left, right = (_instructions(block) for block in blocks)
    rows = (
        _align(left, right) if pair["corresponding"] else list(itertools.zip_longest(left, right))
    )
    kept = _worth_showing(rows, most)
    for shown, group in itertools.groupby(enumerate(rows), lambda each: each[0] in kept):
        some = [row for _, row in group]
        if not shown:
            gaps = [_gap([each for row in some if (each := row[side])]) for side in (0, 1)]
            out.append((gaps[0], "|", gaps[1]))
            continue
        for first, second in some:
            divider = (
                "|" if (first and second) or not pair["corresponding"] else "<" if first else ">"
            )
            out.append((_cell(first, home), divider, _cell(second, home)))
    return Listing(list(map(_source_line, sources)), out)


def listing_lines(shown: Listing, width: int) -> list[Line]:
    column = max((width - 3) // 2, 30)

    def text(cell: Cell) -> str:
        own = cell.text if cell.mark is None else f"{cell.mark:6} {cell.text}"
        if not cell.place:
            return clip(own, column)
        room = column - cell_len(cell.place) - 1
        return f"{set_cell_size(clip(own, room), room)} {cell.place}"

    out: list[Line] = [[(clip(source, width), "cyan")] for source in shown.sources]
    for left, divider, right in shown.rows:
        first, second = set_cell_size(text(left), column), f" {text(right)}".rstrip()
        out.append([(first, left.style), (f" {divider}", "dim"), (second, right.style)])
    return out


def _instructions(block: dict[str, Any] | None) -> list[Instruction]:
    return block["instructions"] if block else []


def _title(variant: str, block: dict[str, Any] | None) -> str:
    if block is None:
        return f"{variant}: no such block"
    times = "once" if block["executions"] == 1 else f"{amount(block['executions'])} times"
    title = f"{variant}: {block['label']} runs {times}"
    if loops := block["loops"]:
        title += ", heads a loop" if loops[-1] == block["label"] else f", in loop {loops[-1]}"
        title += f" (depth {len(loops)})" if len(loops) > 1 else ""
    return title


def _contents(block: dict[str, Any] | None) -> str:
    weights = block["weights"] if block else {}
    return _counted(
        {name[:-1]: weights.get(name, 0) for name in ("instructions", "spills", "reloads")}
    )


def _gap(instructions: list[Instruction]) -> Cell:
    if not instructions:
        return Cell("", "dim")
    marks = Counter(mark for each in instructions for mark in (each["mark"] or "").split("+"))
    among = _counted({mark: marks[mark] for mark in ("spill", "reload")})
    return Cell(f"... {len(instructions)} more" + (f" ({among})" if among else ""), "dim", "")


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(count_of(n, noun) for noun, n in counts.items() if n)


def _cell(instruction: Instruction | None, home: str | None) -> Cell:
    if instruction is None:
        return Cell("")
    mark, style = _MARKS.get(instruction["mark"], ("", ""))
    mnemonic, _, operands = printable(instruction["text"]).partition(" ")
    text = f"{mnemonic:7} {operands}".replace("(anonymous namespace)::", "")
    if not (source := instruction["source"]):
        return Cell(text, style, mark)
    file = "" if source["file"] == home else printable(PurePath(source["file"]).name)
    return Cell(text, style, mark, f"{clip(file, 16)}:{source['line']}")


def _sources(blocks: list[dict[str, Any] | None]) -> list[dict[str, Any]]:
    """The lines with the most spills and reloads, then with the most instructions."""
    found, marked, plain = {}, Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    for block in filter(None, blocks):
        for instruction in block["instructions"]:
            if source := instruction["source"]:
                place = source["file"], source["line"]
                found[place] = source
                (marked if instruction["mark"] else plain)[place] += 1
    best = sorted(found, key=lambda place: (-marked[place], -plain[place]))[:_SOURCE_LINES]
    return [found[each] for each in sorted(best, key=lambda each: (each[0] != best[0][0], each))]


def _source_line(source: dict[str, Any]) -> str:
    text = " ".join((source["text"] or "").split())
    return printable(f"{PurePath(source['file']).name}:{source['line']}  {text}".rstrip())


def _likeness(instruction: Instruction | None) -> tuple[str, str | None] | None:
    if instruction is None:
        return None
    # A register allocator's choice decides which spelling of a vector move is used.
    return _VECTOR_MOVE.sub("movaps", instruction["mnemonic"]), instruction["mark"]


def _align(left: list[Instruction], right: list[Instruction]) -> list[Row]:
    keys = [[_likeness(each) for each in side[:_LONGEST_ALIGNED]] for side in (left, right)]
    rows: list[Row] = []
    for _, a, a_end, b, b_end in difflib.SequenceMatcher(
        None, keys[0], keys[1], False
    ).get_opcodes():
        rows += itertools.zip_longest(left[a:a_end], right[b:b_end])
    return [*rows, *itertools.zip_longest(left[_LONGEST_ALIGNED:], right[_LONGEST_ALIGNED:])]


def _worth_showing(rows: list[Row], most: int) -> set[int]:
    """Picks the rows of a long block around its differences, first those that spill or reload."""
    if not most or len(rows) <= most:
        return set(range(len(rows)))
    differing = [n for n, row in enumerate(rows) if _likeness(row[0]) != _likeness(row[1])]
    differing.sort(key=lambda n: not any(each and each["mark"] for each in rows[n]))
    kept = {len(rows) - 1}  # The branch says where the loop goes.
    for index in differing or range(len(rows)):
        near = range(max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(rows)))
        if len(kept.union(near)) > most:
            break
        kept.update(near)
    # A line that says "1 more" might as well be that one.
    return kept | {n for n in range(len(rows)) if n + 1 in kept and (n == 0 or n - 1 in kept)}
