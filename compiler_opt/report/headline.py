"""A comparison in up to three lines: the verdict, the other counts, and how far they hold.

Only time says faster or slower: counts are fewer or more.
"""

import math
from collections.abc import Callable, Iterator

from compiler_opt.analysis.comparison import Change, Comparison
from compiler_opt.analysis.libraries import ONLY_A_PART, SEE_TOTAL
from compiler_opt.analysis.verdicts import NO_ESTIMATE, RESTS_ON_REPS, VERDICTS, WITHIN_NOISE
from compiler_opt.report.amounts import (
    OPPOSITE,
    has_moved,
    has_numbers,
    hidden_total,
    is_carried_by_few,
    is_rate,
    is_too_wide,
    is_vague,
    judged_count,
    noun_of,
    signed,
    size_of,
    sized,
    verb_of,
    ways_of,
)
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.fields import is_time
from compiler_opt.results.model import Row, case_of
from compiler_opt.support.console import printable

_NAMED_COUNTS = 3
_WITHHELD = (ONLY_A_PART, RESTS_ON_REPS)

Name = Callable[[str], str]  # Makes a user's text fit for the format.
Stress = Callable[[str, str], str]  # Marks up the words of a verdict.


def headline(
    comparison: Comparison, name: Name = printable, stress: Stress = lambda verdict, text: text
) -> list[str]:
    """Gives the lines. The first has the verdict, with all that contradicts it."""
    verdict, counts, limits = _Words(comparison, name, stress).lines()
    if count := len(comparison.other_output):
        base, exp = map(name, comparison.variants)
        counts = [f"In the other cases: {verdict}.", *counts]
        if count == len(comparison.matching.cases):
            counts, limits = [], []
        verdict = f"{exp} {stress('worse', 'computes something else')} than {base}: "
        verdict += f"their outputs differ in {count_of(count)}, so there is no verdict there"
    rows = (row for name in comparison.by_block for row in comparison.changes[name])
    if count := len({row.number for row in rows if row.reason == ONLY_A_PART}):
        verdict += f"; the counts miss work in libraries, and have no verdict in {count_of(count)}"
    rows = (row for own in comparison.changes.values() for row in own)
    if count := len({row.number for row in rows if row.reason == RESTS_ON_REPS}):
        verdict += f"; only time can judge {count_of(count)}, where the counts rest on `rep`, "
        verdict += "as in a large memset or memcpy"
    if lost := losses(comparison):
        verdict += f"; {stress('worse', lost)}"
    return [f"{verdict}.", *filter(None, map(" ".join, (counts, limits)))]


def losses(comparison: Comparison) -> str:
    """Counts the failed, skipped and unmatched cases in a few words, if there are any."""
    # The worst failure of each case, which comes first.
    worst = {case_of(row): row for row in comparison.matching.failures[::-1]}.values()
    suspects = sum(failure["possible_miscompile"] for failure in worst)
    skipped = sum(failure["status"] == "skipped" for failure in worst)
    others = len(worst) - suspects - skipped
    parts = [
        suspects and count_of(suspects, "possible miscompile"),
        others and count_of(others, "other failure" if suspects else "failure"),
        skipped and f"{skipped:,} skipped",
        comparison.matching.unmatched
        and f"{count_of(len(comparison.matching.unmatched))} on one side only",
    ]
    return ", ".join(str(part) for part in parts if part)


def subject(comparison: Comparison) -> str | None:
    """The counter that the headline speaks of first."""
    first = _first(_newsworthy(comparison))
    return first["counter"] if first else None


def listed(items: list[str], most: int = 6, rest: str = "other counters") -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} {rest}"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _newsworthy(comparison: Comparison) -> list[Row]:
    entries = [entry for entry in comparison.summary if any(entry[key] for key in VERDICTS)]
    entries = [entry for entry in entries if not _is_a_part(comparison, entry)]
    # What nobody asked for is news only if it moved.
    return [each for each in entries if not each["automatic"] or each["better"] or each["worse"]]


def _is_a_part(comparison: Comparison, entry: Row) -> bool:
    """Whether the counter's summary would mislead, as it leaves out libraries."""
    counter = entry["counter"]
    if not comparison.simulated or counter not in comparison.by_block:
        return entry["reason"] in _WITHHELD
    moved = any(row.reason == SEE_TOTAL for row in comparison.changes[counter])
    return moved or counter.lower() == "instructions"


def _first(entries: list[Row]) -> Row | None:
    times = [entry for entry in entries if is_time(entry["counter"])]
    times.sort(key=lambda entry: entry["counter"].lower() == "cpu_time")
    return next(iter(times or [*filter(has_moved, entries)] or entries), None)


class _Words:
    def __init__(self, comparison: Comparison, name: Name, stress: Stress) -> None:
        self._comparison, self._name, self._stress = comparison, name, stress
        self._base, self._exp = map(name, comparison.variants)

    def lines(self) -> tuple[str, list[str], list[str]]:
        """Gives the verdict, and the sentences of the other two lines."""
        comparison, base, exp = self._comparison, self._base, self._exp
        entries = _newsworthy(comparison)
        if not (first := _first(entries)):
            withheld = any(entry["reason"] in _WITHHELD for entry in comparison.summary)
            why = "cannot be compared" if withheld else "have nothing to compare"
            return f"{exp} and {base} {why}", [], []
        if any(entry["same_code_cases"] == comparison.case_count for entry in entries):
            # Its compile time can still differ.
            rest = self._counts([entry for entry in entries if entry["verdict"] != "same"])
            return f"{exp} produced {self._stress('same', 'the same code')} as {base}", rest, []
        others = [entry for entry in entries if entry is not first]
        if is_time(first["counter"]):
            # A rate is the time over again.
            others = [e for e in others if not is_time(e["counter"]) and not is_rate(e)]
            verdict, last = self._speed(first), self._on_which_cpu()
            counts = self._counts(others) + self._disagreement(first, others)
        else:
            verdict = f"Against {base}, {exp} {verb_of(first)} {self._amount(first)}"
            verdict += _why(first) or self._on_average(first)
            verdict += self._but(first)
            timed = all(any(map(is_time, side.counters)) for side in comparison.sides)
            done = "compared" if timed else "measured"
            counts, last = self._counts(others), [f"Time was not {done}, so speed is unknown."]
        limits = [*self._certainty(first), *self._one_layout([first, *others]), *last]
        return verdict, counts, limits

    def _speed(self, time: Row) -> str:
        verdict, base, exp, stress = time["verdict"], self._base, self._exp, self._stress
        if verdict in OPPOSITE:
            said = f"{exp} is {stress(verdict, sized(time))} than {base}{self._on_average(time)}"
        elif verdict == "same":
            said = f"{exp} takes {stress(verdict, 'the same time')} as {base}"
            said += self._on_average(time)
        elif time["reason"] == WITHIN_NOISE and not is_vague(time):
            said = f"{exp} shows {stress(verdict, 'no clear change')} in time against {base}"
            said += self._on_average(time)
        else:
            said = f"{exp} has {stress(verdict, 'no verdict')} on time against {base}{_why(time)}"
        return said + self._but(time)

    def _on_average(self, entry: Row) -> str:
        alike = entry["same"] == judged_count(entry) or not has_numbers(entry)
        by_total = entry["verdict"] in OPPOSITE and not entry["change"]
        return "" if alike or by_total or judged_count(entry) < 2 else " on average"

    def _but(self, entry: Row) -> str:
        """What the geomean hides: the total, and the cases that went another way."""
        timed, total = is_time(entry["counter"]), self._total(entry)
        parts, among = (
            [total] if total else [],
            f" of {count_of(judged_count(entry), noun_of(entry))}",
        )
        for key in OPPOSITE:
            if entry[key] and key != entry["verdict"]:
                way = self._stress(key if timed else "count", ways_of(entry)[key])
                parts.append(f"{way} in {entry[key]:,}{among} ({self._largest(entry, key)})")
                among = ""
        return f", but {'is ' * timed}{listed(parts)}" if parts else ""

    def _total(self, entry: Row) -> str:
        return hidden_total(entry, self._comparison.shown(entry))

    def _largest(self, entry: Row, verdict: str) -> str:
        rows = (row for row in self._comparison.shown(entry) if row.verdict == verdict)
        row = max(rows, key=lambda row: row.size)
        if row.size == math.inf:
            return "from 0"
        return f"by {'up to ' * (entry[verdict] > 1)}{size_of(row.change)}"

    def _amount(self, entry: Row) -> str:
        if entry["verdict"] in OPPOSITE:
            amount = sized(entry)
        elif entry["verdict"] == "same":
            amount = "the same" if "less" in ways_of(entry).values() else "as many"
        else:
            amount = "no verdict on" if is_vague(entry) else "no clear change in"
        # Colours would say that fewer is better.
        return f"{self._stress('count', amount)} {self._name(entry['counter'])}"

    def _counts(self, entries: list[Row]) -> list[str]:
        """Words a few counts, as in: It executes 2% fewer loads, and has 1% more code_size."""
        moved = list(filter(has_moved, entries))
        entries = moved or [entry for entry in entries if entry["verdict"] == "same"]
        named = _most_telling(entries)
        by_verb: dict[str, list[str]] = {}
        for entry in named:
            text = self._amount(entry)
            if total := self._total(entry):
                text += f" (but {total})"
            by_verb.setdefault(verb_of(entry), []).append(text)
        said = ", and ".join(f"{verb} {listed(texts)}" for verb, texts in by_verb.items())
        if rest := [self._name(entry["counter"]) for entry in moved if entry not in named]:
            said += f"; {listed(rest, _NAMED_COUNTS)} changed too"
        opening = "On average it" if any(map(self._on_average, named)) else "It"
        return [f"{opening} {said}."] if said else []

    def _disagreement(self, time: Row, counts: list[Row]) -> list[str]:
        other_way = OPPOSITE.get(time["verdict"])
        # Nobody takes a size for a sign of speed.
        work = (e for e in counts if not e["per_executable"] and e["unit"] != "bytes")
        against = [e for e in work if e["verdict"] == other_way]
        if not other_way or not against:
            return []
        names = listed([self._name(entry["counter"]) for entry in against], _NAMED_COUNTS)
        return [f"By {names} alone, it would seem {ways_of(time)[other_way]}."]

    def _certainty(self, entry: Row) -> Iterator[str]:
        verdict, noun, judged = entry["verdict"], noun_of(entry), judged_count(entry)
        low, high = entry["ci_low"], entry["ci_high"]
        if low is not None and high is not None and low < high and not is_vague(entry):
            whose = "The average's" if judged > 1 else "The"
            yield f"{whose} 95% interval is {signed(low)} to {signed(high)}."
            if verdict == "inconclusive" and judged > 1:
                yield from _in_one_case(self._comparison.shown(entry), noun)
        if verdict in OPPOSITE and is_carried_by_few(entry, self._comparison.shown(entry)):
            yield (
                f"The change shows in only {entry[verdict]:,} of {count_of(judged, noun)} "
                f"({self._largest(entry, verdict)})."
            )
        if entry["unjudged_cases"] and has_numbers(entry):
            yield f"This leaves out {count_of(entry['unjudged_cases'], noun)} without a verdict."

    def _one_layout(self, entries: list[Row]) -> Iterator[str]:
        judged = filter(has_numbers, entries)
        if names := [self._name(entry["counter"]) for entry in judged if entry["layouts"] == 1]:
            yield (
                f"Only one code layout was measured, so the verdict on {listed(names)} holds for "
                "these binaries, and may not for another link of the same code."
            )

    def _on_which_cpu(self) -> list[str]:
        """One change can cost 5% on one CPU and 118% on another."""
        sides = self._comparison.sides
        abouts = [side.about for side in sides if side.about.cpu and not side.hosts]
        cpus = (f"{own.cpu} ({own.cpu_model})" if own.cpu_model else str(own.cpu) for own in abouts)
        hosts = (f"the worker {host}" for side in sides for host in side.hosts)
        places = list(map(self._name, dict.fromkeys([*cpus, *hosts])))
        return [f"Timed on {listed(places, rest='others')}."] if places else []


def _why(entry: Row) -> str:
    """Why there is no verdict. The warnings give the other reasons, which may quote the user."""
    if entry["reason"] == WITHIN_NOISE and is_vague(entry):
        return " (the samples are too few or too noisy)"
    return f" ({words(entry['reason'])})" if entry["reason"] in NO_ESTIMATE else ""


def _in_one_case(rows: list[Change], noun: str) -> Iterator[str]:
    """A single case is known far less well than the average is."""
    if not (rows := [row for row in rows if row.reason == WITHIN_NOISE]):
        return
    if any(is_too_wide(row.ci_low, row.ci_high) for row in rows):
        yield f"Some {noun}s are too noisy to rule out even a large change."
    else:
        bound = max(max(-row.ci_low, row.ci_high) for row in rows)
        yield f"In a single {noun}, noise could hide a change of up to {size_of(bound)}."


def _most_telling(entries: list[Row]) -> list[Row]:
    """The first, the largest loss and the largest gain, so that neither side is flattered."""
    by_size = sorted(entries, key=lambda entry: -abs(entry["change"] or entry["total_change"] or 0))
    each_way = ([entry for entry in by_size if entry["verdict"] == key][:1] for key in OPPOSITE)
    order = (entry["counter"] for some in (entries[:1], *each_way, by_size) for entry in some)
    chosen = list(dict.fromkeys(order))[:_NAMED_COUNTS]
    return [entry for entry in entries if entry["counter"] in chosen]
