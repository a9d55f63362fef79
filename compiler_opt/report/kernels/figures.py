"""Kernel figures for the terminal and for the report."""

from collections.abc import Mapping, Sequence
from html import escape

from compiler_opt.report.kernels import data, roofline
from compiler_opt.report.kernels.data import Figures
from compiler_opt.report.kernels.tables import Table, kernel_table, peak_notes, speed_up_table
from compiler_opt.report.text import aligned
from compiler_opt.results.model import Result
from compiler_opt.support.console import printable

_ROWS_IN_TEXT = 60
_ROWS_IN_HTML = 600
_NO_VERDICT = (
    "Speed-ups are ratios of median times, and their mean is geometric. They carry no verdict."
)

_STYLE = """<style>
#kernels .card { margin-top: 12px; }
#kernels tbody tr.first { border-top: 1px solid var(--line); }
#kernels th, #kernels td { padding: 4px 10px; white-space: nowrap; }
#kernels summary { padding: 8px 12px; font-weight: 600; }
#kernels p { margin: 8px 0 0; color: var(--muted); font-size: 12px; }
#kernels .plots { display: flex; flex-wrap: wrap; justify-content: center; padding: 10px 4px 0; }
#kernels figure { flex: 1 1 330px; max-width: 480px; }
#kernels figcaption { color: inherit; font-size: 13px; font-weight: 600; text-align: center; }
#kernels .key { margin: 0 12px 10px; text-align: center; }
#kernels .key span { margin: 0 7px; }
#kernels .key svg { width: 12px; margin-right: 4px; vertical-align: -2px; }
#kernels text { fill: var(--muted); font-size: 11px; }
#kernels .rule { fill: none; stroke: var(--line); }
#kernels .roof { stroke: currentColor; stroke-width: 1.3; stroke-linecap: round; opacity: .75; }
#kernels .stem { stroke: var(--muted); stroke-dasharray: 1 3; }
#kernels .native { fill: var(--text); }
#kernels .node { fill: #d9861c; }
#kernels .chromium { fill: var(--accent); opacity: .85; }
</style>"""


def text(results: Mapping[str, Result]) -> str | None:
    figures = data.collect(results)
    if not figures:
        return None
    baseline = next(iter(results))
    parts = [
        f"Kernels of {printable(variant)}{_cut(own, _ROWS_IN_TEXT)}:\n"
        + _text_table(kernel_table(own[:_ROWS_IN_TEXT], baseline))
        for variant, own in figures.items()
    ]
    if notes := peak_notes(data.peaks_of(results[baseline]), _all(figures)):
        parts.append("".join(f"{note}\n" for note in notes))
    if speed_ups := data.speed_ups(figures, baseline)[:_ROWS_IN_TEXT]:
        parts.append(f"{_text_table(speed_up_table(speed_ups))}{_NO_VERDICT}\n")
    return "\n".join(parts)


def section(results: Mapping[str, Result]) -> str | None:
    """HTML for report.html, whose colours and table styles it uses."""
    figures = data.collect(results)
    if not figures:
        return None
    baseline = next(iter(results))
    peaks = data.peaks_of(results[baseline])
    parts = [_STYLE, "<h2>Kernel throughput</h2>"]
    if speed_ups := data.speed_ups(figures, baseline)[:_ROWS_IN_HTML]:
        parts.append(f'<div class="card">{_html_table(speed_up_table(speed_ups))}</div>')
        parts.append(f"<p>{_NO_VERDICT}</p>")
    if plots := roofline.rooflines(figures, peaks):
        shown = "".join(
            f"<figure><figcaption>Roofline of {_html(variant)}</figcaption>{plot}</figure>"
            for variant, plot in plots.items()
        )
        key = roofline.legend(_all(figures))
        parts.append(
            f'<div class="card"><div class="plots">{shown}</div><p class="key">{key}'
            "<span>Only kernels that declare both floating-point operations and bytes.</span>"
            "</p></div>"
        )
    for number, (variant, own) in enumerate(figures.items()):
        parts.append(
            f'<details class="card"{" open" * (number == 0)}>'
            f"<summary>Kernels of {_html(variant)}{_cut(own, _ROWS_IN_HTML)}</summary>"
            f"{_html_table(kernel_table(own[:_ROWS_IN_HTML], baseline))}</details>"
        )
    parts += [f"<p>{escape(note)}</p>" for note in peak_notes(peaks, _all(figures))]
    return f'<div id="kernels">{"".join(parts)}</div>'


def _all(figures: Mapping[str, Sequence[Figures]]) -> list[Figures]:
    return [each for own in figures.values() for each in own]


def _cut(figures: Sequence[Figures], limit: int) -> str:
    return f", the first {limit} of {len(figures):,}" if len(figures) > limit else ""


def _html(words: str) -> str:
    return escape(printable(words))


def _text_table(table: Table) -> str:
    sides = "".join("<" if heading in table.words else ">" for heading in table.header)
    lines = aligned(zip(table.header, *table.rows, strict=True), sides)
    return "".join(f"{line}\n" for line in lines)


def _html_table(table: Table) -> str:
    def cells(tag: str, row: Sequence[str]) -> str:
        kinds = ("" if heading in table.words else ' class="number"' for heading in table.header)
        pairs = zip(kinds, row, strict=True)
        return "".join(f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in pairs)

    # A row that continues the last one's kernel or variant does not name it again.
    body = "".join(
        f"<tr>{cells('td', ['', *row[1:]])}</tr>"
        if row[0] == above[0]
        else f'<tr class="first">{cells("td", row)}</tr>'
        for above, row in zip([[""], *table.rows], table.rows, strict=False)
    )
    head = f"<thead><tr>{cells('th', table.header)}</tr></thead>"
    return f'<div class="scroll"><table>{head}<tbody>{body}</tbody></table></div>'
