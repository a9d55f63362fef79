"""Three variants or more in one table, best first."""

from collections import Counter
from collections.abc import Iterator

from compiler_opt.analysis.ranking import Ranking, Standing, entry_of
from compiler_opt.report.headline import Name, Stress, headline, listed, losses
from compiler_opt.report.table import all_notes, all_warnings, failure_blocks
from compiler_opt.report.text import interval, paragraphs, percent, table_lines
from compiler_opt.report.wording import words
from compiler_opt.results.model import Row
from compiler_opt.support.console import printable

_NAMED_WINNERS = 4


def ranking_headline(
    ranking: Ranking, name: Name = printable, stress: Stress = lambda verdict, text: text
) -> list[str]:
    """Says who is first, and then how the best variant compares with the baseline."""
    count = len(ranking.standings)
    winners = [name(each.name) for each in ranking.standings if each.rank == 1]
    if ranking.counter is None or not winners:
        return [f"None of the {count} variants can be ranked."]
    if len(winners) == 1:
        first = f"Of {count} variants, {winners[0]} is first"
    elif len(winners) == count:
        first = f"All {count} variants are tied"
    else:
        first = f"Of {count} variants, {listed(winners, _NAMED_WINNERS, 'others')} are tied first"
    if unranked := sum(each.rank is None for each in ranking.standings):
        rest = ", and " + stress("worse", f"{unranked} cannot be ranked")
    else:
        rest = ""
    best = next(each.comparison for each in ranking.standings if each.comparison)
    return [f"{first} by {name(ranking.counter)}{rest}.", *headline(best, name, stress)]


def ranking_table(ranking: Ranking, details: bool = False) -> str:
    comparisons, columns = ranking.comparisons, counter_columns(ranking)
    headings = ["rank", *(f"{printable(heading)} " for heading in columns), "variant"]
    rows = [
        [mark, *cells, printable(standing.name) + (f"  ({remark})" if remark else "")]
        for standing, mark, remark, *cells in zip(
            ranking.standings,
            rank_marks(ranking),
            map(printable, remarks(ranking)),
            *columns.values(),
            strict=True,
        )
    ]
    blocks = [
        *failure_blocks(comparisons, details),
        paragraphs(f"warning: {warning}" for warning in all_warnings(comparisons)),
        paragraphs(all_notes(comparisons)),
        [
            f"Geomean of the change from {printable(comparisons[0].variants[0])}, best first",
            *table_lines(headings, rows, "<" + ">" * len(columns) + "<"),
            "A rank with = is a tie, and a change with ? is inconclusive.",
        ],
        ranking_headline(ranking),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def rank_marks(ranking: Ranking) -> list[str]:
    sharing = Counter(each.rank for each in ranking.standings)
    return [
        f"{each.rank}{'=' * (sharing[each.rank] > 1)}" if each.rank else "-"
        for each in ranking.standings
    ]


def remarks(ranking: Ranking) -> Iterator[str]:
    for standing in ranking.standings:
        own = losses(standing.comparison) if standing.comparison else "baseline"
        unranked = f"no rank: {words(standing.reason)}" if standing.reason else ""
        yield "; ".join(filter(None, [own, unranked]))


def counter_columns(ranking: Ranking) -> dict[str, list[str]]:
    """Gives the columns by heading. The deciding counter comes first, with its interval."""
    names = [entry["counter"] for each in ranking.comparisons for entry in each.summary]
    columns = {}
    for name in filter(None, dict.fromkeys([ranking.counter, *names])):
        columns[name] = [_cell(standing, name) for standing in ranking.standings]
        if name == ranking.counter:
            entries = (entry_of(standing.comparison, name) for standing in ranking.standings)
            columns["95% interval"] = list(map(_interval, entries))
    return columns


def _cell(standing: Standing, counter: str) -> str:
    if not (entry := entry_of(standing.comparison, counter)):
        return "n/a " if standing.comparison else "0% "
    text = percent(entry["change"])
    if not entry["change"] and entry["zero_cases"]:  # The geomean cannot see those.
        total = entry["total_change"]
        text = "0%" if entry["verdict"] == "same" else f"total {percent(total)}"
        text = "from 0" if total is None and entry["verdict"] != "same" else text
    return text + ("?" if entry["verdict"] == "inconclusive" else " ")


def _interval(entry: Row) -> str:
    text = interval(entry.get("ci_low"), entry.get("ci_high"))
    return text and f"{text} "
