"""Comparisons of results in memory, as users get them."""

from types import SimpleNamespace

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.report.commands import FORMATS
from compiler_opt.report.frames import compare, samples


def compare_in_words(base, exp, counters=None):
    """`rows` is the DataFrame, `text(format)` the output, and the rest are the JSON's parts."""
    rows = compare(samples(base), samples(exp), counters)
    return SimpleNamespace(
        rows=rows,
        text=lambda format: FORMATS[format](compare_results(base, exp, counters)),
        **rows.attrs,
    )
