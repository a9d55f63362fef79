"""Two blocks in two columns, with like instructions on the same line."""

import difflib
import itertools
import re
from collections import Counter
from pathlib import PurePath
from typing import Any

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


def pair_lines(pair: dict[str, Any], variants: dict[str, str], width: int, most: int) -> list[Line]:
    """Sets two blocks side by side, in at most `most` lines of instructions unless that is 0."""
    blocks = [pair[side] for side in variants]
    column = max((width - 3) // 2, 30)
    sources = _sources(blocks)
    home = sources[0]["file"] if sources else None

    def beside(left: tuple[str, str], right: tuple[str, str], divider: str = "|") -> Line:
        cell = set_cell_size(clip(left[0], column), column)
        rest = (f" {clip(right[0], column)}".rstrip(), right[1])
        return [(cell, left[1]), (f" {divider}", "dim"), rest]

    out: list[Line] = [[(clip(_source_line(each), width), "cyan")] for each in sources]
    titles = [_title(name, block) for name, block in zip(variants.values(), blocks, strict=True)]
    out.append(beside((titles[0], "bold"), (titles[1], "bold")))
    out.append(beside((_contents(blocks[0]), "dim"), (_contents(blocks[1]), "dim")))
    left, right = (_instructions(block) for block in blocks)
    rows = (
        _align(left, right) if pair["corresponding"] else list(itertools.zip_longest(left, right))
    )
    kept = _worth_showing(rows, most)
    for shown, group in itertools.groupby(enumerate(rows), lambda each: each[0] in kept):
        some = [row for _, row in group]
        if not shown:
            gaps = [_gap([each for row in some if (each := row[side])]) for side in (0, 1)]
            out.append(beside((gaps[0], "dim"), (gaps[1], "dim")))
            continue
        for first, second in some:
            divider = (
                "|" if (first and second) or not pair["corresponding"] else "<" if first else ">"
            )
            out.append(beside(_cell(first, home, column), _cell(second, home, column), divider))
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


def _gap(instructions: list[Instruction]) -> str:
    if not instructions:
        return ""
    marks = Counter(mark for each in instructions for mark in (each["mark"] or "").split("+"))
    among = _counted({mark: marks[mark] for mark in ("spill", "reload")})
    return f"       ... {len(instructions)} more" + (f" ({among})" if among else "")


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(count_of(n, noun) for noun, n in counts.items() if n)


def _cell(instruction: Instruction | None, home: str | None, width: int) -> tuple[str, str]:
    if instruction is None:
        return "", ""
    mark, style = _MARKS.get(instruction["mark"], ("", ""))
    mnemonic, _, operands = printable(instruction["text"]).partition(" ")
    text = f"{mark:6} {mnemonic:7} {operands}".replace("(anonymous namespace)::", "")
    if source := instruction["source"]:
        file = "" if source["file"] == home else printable(PurePath(source["file"]).name)
        place = f" {clip(file, 16)}:{source['line']}"
        room = width - cell_len(place)
        text = set_cell_size(clip(text, room), room) + place
    return text, style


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
