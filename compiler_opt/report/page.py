"""report.html: one file that works offline. docs/reports.md describes it."""

import dataclasses
import functools
import importlib.resources
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from compiler_opt.analysis.comparison import (
    Comparison,
    compare_results,
    own_warnings,
    sides_by_name,
)
from compiler_opt.analysis.ranking import Ranking, rank
from compiler_opt.report import page_facts
from compiler_opt.report.headline import headline, subject
from compiler_opt.report.kernels import figures as kernel_figures
from compiler_opt.report.page_code import explain_views
from compiler_opt.report.page_data import PageData
from compiler_opt.report.page_flames import flame_graphs
from compiler_opt.report.page_history import history
from compiler_opt.report.ranking import ranking_headline
from compiler_opt.report.table import all_notes, all_warnings, merged_failures, unmatched
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.model import Result, Row
from compiler_opt.support.console import printable
from compiler_opt.support.files import write_atomically

_SCRIPTS = (
    "data.js",
    "baseline.js",
    "plots.js",
    "flame.js",
    "detail.js",
    "history.js",
    "summary.js",
    "cases.js",
    "view.js",
)


def write_report(
    results: Mapping[str, Result],
    paths: Mapping[str, Path],
    output: Path,
    comparisons: Sequence[Comparison] | None = None,
) -> None:
    """Writes report.html.

    The baseline comes first. `comparisons` are its own with the others, if already made.
    """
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
    sides = sides_by_name(compared)
    variants, tables = list(sides), list(sides.values())
    comparisons = compared if len(sides) > 1 else []
    ranking = rank(compared) if len(compared) > 1 else None
    data = PageData(variants, compared)
    warnings = all_warnings(compared) if comparisons else list(map(words, own_warnings(tables[0])))
    histories = [
        history(paths.get(name), side, data.counters, len(sides)) for name, side in sides.items()
    ]
    assets = importlib.resources.files(__package__) / "assets"
    return _template().render(
        variants=variants,
        comparisons=comparisons,
        base=tables[0],
        case_count=len(data.numbers),
        ranking=ranking,
        failures=merged_failures(compared),
        unmatched=[(each.names, *part) for each in compared for part in unmatched(each).items()],
        warnings=warnings,
        notes=all_notes(compared),
        explanations=[explain_views(each, paths, len(comparisons)) for each in comparisons],
        flames=[flame_graphs(each, paths, len(comparisons)) for each in comparisons],
        numbers=data.numbers,
        provenance=page_facts.provenance(sides),
        executables=page_facts.executables(sides),
        kernels=kernels,
        data=data.main(ranking.counter if ranking else subject(compared[0]), ranking)
        | {"histories": histories},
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
    environment.filters.update(count_of=count_of, headline=_headline)
    return environment.get_template("page.html")


def _visible(value: object) -> object:
    """Control characters in users' text are spelled out, as in every other format."""
    if type(value) is not str:
        return value
    return "\n".join(map(printable, value.expandtabs().split("\n")))


def _headline(of: Comparison | Ranking) -> list[Markup]:
    def name(text: str) -> str:
        return f"<b>{escape(printable(text))}</b>"

    def stress(verdict: str, text: str) -> str:
        return f'<strong class="{verdict}">{text}</strong>'

    if isinstance(of, Ranking):
        return list(map(Markup, ranking_headline(of, name, stress)))
    return list(map(Markup, headline(of, name, stress)))
