"""report.html: one file that works offline. docs/comparing.md describes it."""

import dataclasses
import functools
import importlib.resources
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from compiler_opt.analysis.comparison import Comparison, compare_results, own_warnings
from compiler_opt.report import page_facts
from compiler_opt.report.headline import headline
from compiler_opt.report.kernels import figures as kernel_figures
from compiler_opt.report.page_code import explain_views
from compiler_opt.report.page_data import PageData
from compiler_opt.report.table import merged_failures, notes, unmatched
from compiler_opt.report.text import interval, percent
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.model import Result, Row
from compiler_opt.support.console import printable
from compiler_opt.support.files import write_atomically

_SCRIPTS = ("data.js", "plots.js", "detail.js", "cases.js")
_BOUNDS = ("ci_low", "change", "ci_high")


def write_report(
    results: Mapping[str, Result],
    paths: Mapping[str, Path],
    output: Path,
    comparisons: Sequence[Comparison] | None = None,
) -> None:
    """The baseline comes first. `comparisons` are its own with the others, if already made."""
    base, *others = results.values()
    # A lone variant's values are those that a comparison with itself shows.
    comparisons = comparisons or [compare_results(base, other) for other in others or [base]]
    names = list(results)
    named = [
        dataclasses.replace(comparison, variants=(names[0], name))
        for name, comparison in zip(names[1:] or names, comparisons, strict=True)
    ]
    write_atomically(output, page(named, paths, kernel_figures.section(results)))


def page(
    compared: Sequence[Comparison], paths: Mapping[str, Path], kernels: Row | None = None
) -> str:
    sides = {
        name: side
        for each in compared
        for name, side in zip(each.variants, each.sides, strict=True)
    }
    variants, tables = list(sides), list(sides.values())
    comparisons = compared if len(sides) > 1 else []
    data = PageData(variants, compared)
    warnings = [each.warnings for each in comparisons] or [own_warnings(tables[0])]
    assets = importlib.resources.files(__package__) / "assets"
    return _template().render(
        variants=variants,
        comparisons=comparisons,
        base=tables[0],
        case_count=len(data.numbers),
        counters=data.counters,
        failures=merged_failures(compared),
        unmatched=[(each.names, *part) for each in compared for part in unmatched(each).items()],
        warnings=_gathered(compared, [list(map(words, own)) for own in warnings]),
        notes=_gathered(compared, [notes(each.summary) for each in compared]),
        explanations=[explain_views(each, paths) for each in comparisons],
        numbers=data.numbers,
        places=_placer([entry for each in compared for entry in each.summary]),
        provenance=page_facts.provenance(tables),
        executables=page_facts.executables(tables),
        kernels=kernels,
        data=data.main(),
        sample_chunks=map(Markup, data.sample_chunks()),
        style=Markup((assets / "page.css").read_text("utf-8")),
        script=Markup("\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)),
    )


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("compiler_opt.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters.update(
        percent=percent, interval=interval, words=words, count_of=count_of, headline=_headline
    )
    return environment.get_template("page.html")


def _visible(value: object) -> object:
    """Control characters in users' text are spelled out, as in every other format."""
    if type(value) is not str:
        return value
    return "\n".join(map(printable, value.expandtabs().split("\n")))


def _headline(comparison: Comparison) -> Markup:
    def name(text: str) -> str:
        return f"<b>{escape(printable(text))}</b>"

    def stress(verdict: str, text: str) -> str:
        return f'<strong class="{verdict}">{text}</strong>'

    return Markup(headline(comparison, name, stress))


def _gathered(comparisons: Sequence[Comparison], texts: list[list[str]]) -> list[str]:
    """What holds for every comparison is said once. The rest names its variant."""
    common = set.intersection(*map(set, texts))
    labelled = (
        text if text in common else f"{comparison.variants[1]}: {text}"
        for comparison, own in zip(comparisons, texts, strict=True)
        for text in own
    )
    return list(dict.fromkeys(labelled))


def _placer(entries: list[Row]) -> Callable[[Row], list[float]]:
    """Gives where 0 and an entry's _BOUNDS lie, in percent of a log scale that holds them all."""

    def logs(entry: Row) -> list[float]:
        bounds = (entry["change"] if entry[key] is None else entry[key] for key in _BOUNDS)
        return [math.log(max(1 + (bound or 0), 1e-9)) for bound in (0, *bounds)]

    everyone = [0, *(value for entry in entries for value in logs(entry))]
    middle, span = (max(everyone) + min(everyone)) / 2, max(everyone) - min(everyone) or 1
    return lambda entry: [round(50 + 94 * (value - middle) / span, 2) for value in logs(entry)]
