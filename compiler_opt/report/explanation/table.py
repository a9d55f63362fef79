"""An explanation as text for a terminal."""

from typing import Any

from compiler_opt.report.explanation.parts import LINES, Figures, Heading, Part, Prose, parts
from compiler_opt.report.explanation.side_by_side import Line, clip, listing_lines
from compiler_opt.report.text import aligned, paragraphs


def table(data: dict[str, Any], width: int = 120, lines: int = LINES) -> str:
    return "".join("".join(text for text, _ in line) + "\n" for line in _styled(data, width, lines))


def coloured(data: dict[str, Any], width: int, lines: int) -> str:
    from rich.console import Console
    from rich.text import Text

    terminal = Console(soft_wrap=True)
    with terminal.capture() as captured:
        for line in _styled(data, width, lines):
            terminal.print(Text.assemble(*line))
    return captured.get()


def _styled(data: dict[str, Any], width: int, lines: int) -> list[Line]:
    # Nothing needs setting apart from the top of the output.
    return [line for part in parts(data, width, lines) for line in _lines(part, width)][1:]


def _lines(part: Part, width: int) -> list[Line]:
    if isinstance(part, Heading):
        if not (rule := part.rule):
            return [[], [(part.text, "bold"), (part.rest, "")]]
        return [[], [(clip(f"{rule * 2} {part.text} ", width).ljust(width, rule), "bold")]]
    if isinstance(part, Prose):
        texts = paragraphs([part.text], width) if part.wraps else [part.text]
        gap: list[Line] = [[]] if part.apart else []
        return gap + [[(text, part.style)] for text in texts]
    if isinstance(part, Figures):
        rows = zip(aligned(part.columns, ">" * len(part.columns)), part.names, strict=True)
        dim = {0, len(part.names) - 1} if part.ends_with_rest else {0}
        return [
            [(f"  {cells}  {name}", "dim" * (at in dim))] for at, (cells, name) in enumerate(rows)
        ]
    return listing_lines(part, width)
