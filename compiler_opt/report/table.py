"""The comparison as plain text: the failures, the cases, the summary, and the headline.

A terminal scrolls, so what matters most comes last.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from compiler_opt.analysis.cases import SIDES
from compiler_opt.analysis.comparison import Comparison, sides_by_name
from compiler_opt.analysis.verdicts import NO_ESTIMATE, SAME_CODE, WITHIN_NOISE
from compiler_opt.report.cases import case_blocks
from compiler_opt.report.compilers import compiler_notes
from compiler_opt.report.headline import headline, losses
from compiler_opt.report.text import case_label, interval, paragraphs, percent, table_lines
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.model import Row, case_of
from compiler_opt.support.console import printable, some_of

SUMMARY = ("counter", "geomean", "95% interval", "verdict", "totals", "better", "worse")
_MESSAGE_LINES = 5
_NAMED_VARIANTS = 5
_LISTED = 10  # Failures of a kind, and cases of one side.


def table(comparison: Comparison, details: bool = False, classic: bool = False) -> str:
    """`details` shortens no list. `classic` leaves out the headline and the cases."""
    whole = details or classic
    blocks = [
        *failure_blocks([comparison], whole),
        *([] if classic else case_blocks(comparison, details)),
        *(
            [f"Only in {_variant(comparison, side)}", *_some([[case] for case in cases], whole)]
            for side, cases in unmatched(comparison).items()
        ),
        paragraphs(f"warning: {warning}" for warning in all_warnings([comparison])),
        paragraphs(all_notes([comparison])),
        _summary(comparison),
        [] if classic else headline(comparison),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _some(items: list[list[str]], whole: bool) -> list[str]:
    if not whole and len(items) > _LISTED + 1:
        items = [*items[:_LISTED], [f"and {len(items) - _LISTED:,} more, which --details lists"]]
    return [f"  {line}" for item in items for line in item]


def _variant(comparison: Comparison, side: str) -> str:
    name = comparison.names[side]
    return side if name == side else f"{side} '{printable(name)}'"


def merged_failures(comparisons: Sequence[Comparison]) -> list[Row]:
    """Lists each failure once with its variants, and possible miscompiles first."""
    told: dict[tuple[str, ...], Row] = {}
    for comparison in comparisons:
        for row in comparison.matching.failures:
            key = *case_of(row), row["status"], row["message"]
            entry = told.setdefault(key, row | {"case": case_label(*case_of(row)), "variants": {}})
            entry["variants"][comparison.names[row["side"]]] = row["side"]
            entry["possible_miscompile"] |= row["possible_miscompile"]
    return sorted(told.values(), key=lambda entry: not entry["possible_miscompile"])


def failure_blocks(comparisons: Sequence[Comparison], whole: bool) -> Iterator[list[str]]:
    def label(name: str, side: str) -> str:
        return printable(name) if len(comparisons) > 1 else _variant(comparisons[0], side)

    for suspect, some in groupby(merged_failures(comparisons), itemgetter("possible_miscompile")):
        items = []
        for failure in some:
            where = (label(*each) for each in failure["variants"].items())
            what = f"{printable(failure['status'])} under {' and '.join(where)}"
            message = _message(what, failure["message"])
            items.append([failure["case"], *(f"  {line}" for line in message)])
        title = "POSSIBLE MISCOMPILE: fails under one variant only"
        yield [title if suspect else "Failed or not run", *_some(items, whole)]


def _message(what: str, message: str) -> list[str]:
    first, *rest = map(printable, message.strip().expandtabs().splitlines() or [""])
    if len(rest) > _MESSAGE_LINES:
        rest = ["... (--format=json has all of it)", *rest[1 - _MESSAGE_LINES :]]
    return [f"{what}: {first}" if first else what, *(f"  {line}" for line in rest)]


def unmatched(comparison: Comparison) -> dict[str, list[str]]:
    """The cases that only one side has, by that side."""
    cases = defaultdict(list)
    for case in comparison.matching.unmatched:
        cases[case["side"]].append(case_label(*case_of(case)))
    return cases


def all_warnings(comparisons: Sequence[Comparison]) -> list[str]:
    return _gathered(comparisons, [list(map(words, each.warnings)) for each in comparisons])


def all_notes(comparisons: Sequence[Comparison]) -> list[str]:
    sides = sides_by_name(comparisons)
    compilers = {name: side.ours.get("compiler") for name, side in sides.items()}
    same_run = len({str(side.about.run) for side in sides.values()}) == 1
    of_counters = _gathered(comparisons, [_notes(each.summary) for each in comparisons])
    return compiler_notes(compilers, same_run) + of_counters


def _gathered(comparisons: Sequence[Comparison], texts: list[list[str]]) -> list[str]:
    """Lists each text once. One that does not hold for every comparison names its variants."""
    variants = defaultdict(list)
    for comparison, own in zip(comparisons, texts, strict=True):
        for text in dict.fromkeys(own):
            variants[text].append(comparison.variants[1])
    return [
        text if len(names) == len(comparisons) else f"{some_of(names, _NAMED_VARIANTS)}: {text}"
        for text, names in variants.items()
    ]


def _notes(summary: list[Row]) -> list[str]:
    """How each counter was measured, and what its summary leaves out."""
    counters = defaultdict(list)
    for entry in summary:
        if entry["measured_by"]:
            counters["; ".join(map(words, entry["measured_by"]))].append(entry["counter"])
    for entry in summary:
        for note in _caveats(entry):
            counters[note].append(entry["counter"])
    return [f"{', '.join(names)}: {note}" for note, names in counters.items()]


def _caveats(entry: Row) -> Iterator[str]:
    noun = "executable" if entry["per_executable"] else "case"
    if entry["higher_is_better"]:
        yield "higher is better"
    if entry["same_code_cases"]:
        where = count_of(entry["same_code_cases"], noun)
        yield f"{words(SAME_CODE)} in {where}"
    if entry["zero_cases"]:
        yield f"the geomean leaves out {count_of(entry['zero_cases'], noun)} with a zero"
    if entry["unjudged_cases"]:
        yield (
            f"the summary leaves out {count_of(entry['unjudged_cases'], noun)} that could not be "
            "judged (--format=csv says why)"
        )
    if entry["reason"] not in (None, WITHIN_NOISE, *NO_ESTIMATE):  # A warning tells of those.
        yield f"inconclusive: {words(entry['reason'])}"


def summary_cells(entry: Row) -> list[str]:
    """Gives the cells under SUMMARY except the counter's name, which each format quotes itself."""
    geomean = percent(entry["change"]), interval(entry["ci_low"], entry["ci_high"])
    tally = f"{entry['better']:,}", f"{entry['worse']:,}"
    return [*geomean, entry["verdict"], percent(entry["total_change"]), *tally]


def _summary(comparison: Comparison) -> list[str]:
    cases = comparison.case_count
    base, exp = (_variant(comparison, side) for side in SIDES)
    lost = losses(comparison)
    title = f"Change from {base} to {exp}, {count_of(cases)}" + (f"; {lost}" if lost else "")
    rows = ([printable(entry["counter"]), *summary_cells(entry)] for entry in comparison.summary)
    return paragraphs([title]) + table_lines(SUMMARY, rows if cases else [], "<>><>>>")
