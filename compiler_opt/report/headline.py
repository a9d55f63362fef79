"""A comparison in one sentence. Only time says faster or slower: counts are fewer or more."""

from collections.abc import Callable, Iterator

import numpy as np

from compiler_opt.analysis.comparison import Comparison
from compiler_opt.analysis.libraries import ONLY_A_PART, SEE_TOTAL
from compiler_opt.analysis.verdicts import ONE_SAMPLE, VERDICTS, WITHIN_NOISE
from compiler_opt.report.wording import count_of, words
from compiler_opt.results.fields import is_named_as_rate, is_time
from compiler_opt.results.model import Row, case_of
from compiler_opt.support.console import printable

_NAMED_COUNTERS = 6
_EXECUTED = ("instructions", "loads", "stores", "branches", "spills", "reloads", "external_calls")
_SPEED = {"worse": "slower", "better": "faster"}
_OPPOSITE = {"worse": "better", "better": "worse"}

Name = Callable[[str], str]  # Makes a user's text fit for the format.
Stress = Callable[[str, str], str]  # Marks up the words of a verdict.


def headline(
    comparison: Comparison, name: Name = printable, stress: Stress = lambda verdict, text: text
) -> str:
    clauses = list(_clauses(comparison, name, stress))
    if count := len(comparison.other_output):
        base, exp = map(name, comparison.variants)
        said = f"{exp} {stress('worse', 'computes something else')} than {base}: "
        said += f"their outputs differ in {count_of(count)}, so there is no verdict there"
        is_all = count == len(comparison.matching.cases)
        clauses = [said] if is_all else [f"{said}. In the other cases: {clauses[0]}", *clauses[1:]]
    rows = (row for name in comparison.by_block for row in comparison.changes[name])
    if count := len({row.number for row in rows if row.reason == ONLY_A_PART}):
        clauses.append(f"counts leave out libraries, and have no verdict in {count_of(count)}")
    if lost := losses(comparison):
        clauses.append(stress("worse", lost))
    return "; ".join(clauses) + "."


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
    entries = _newsworthy(comparison)
    moved = [entry for entry in entries if entry["verdict"] in _OPPOSITE]
    first = _time(entries) or next(iter(moved or entries), None)
    return first["counter"] if first else None


def _newsworthy(comparison: Comparison) -> list[Row]:
    entries = [entry for entry in comparison.summary if any(entry[key] for key in VERDICTS)]
    entries = [entry for entry in entries if not _is_a_part(comparison, entry)]
    # What nobody asked for is news only if it moved.
    return [each for each in entries if not each["automatic"] or each["better"] or each["worse"]]


def _is_a_part(comparison: Comparison, entry: Row) -> bool:
    """Whether the counter's summary would mislead, as it leaves out libraries."""
    counter = entry["counter"]
    if not comparison.simulated or counter not in comparison.by_block:
        return bool(entry["reason"] == ONLY_A_PART)
    moved = any(row.reason == SEE_TOTAL for row in comparison.changes[counter])
    return moved or counter.lower() == "instructions"


def _time(entries: list[Row]) -> Row | None:
    times = (entry for entry in entries if is_time(entry["counter"]))
    return min(times, key=lambda entry: entry["counter"].lower() == "cpu_time", default=None)


def _clauses(comparison: Comparison, name: Name, stress: Stress) -> Iterator[str]:
    base, exp = map(name, comparison.variants)
    entries = _newsworthy(comparison)
    if not entries:
        withheld = any(entry["reason"] == ONLY_A_PART for entry in comparison.summary)
        yield f"{exp} and {base} {'cannot be compared' if withheld else 'have nothing to compare'}"
    elif any(entry["same_code_cases"] == comparison.case_count for entry in entries):
        # Its compile time can still differ.
        rest = _counts([entry for entry in entries if entry["verdict"] != "same"], name, stress)
        same = f"{exp} produced {stress('same', 'the same code')} as {base}"
        yield f"{same}, and {rest}" if rest else same
    elif time := _time(entries):
        yield f"{exp} {_speed(time, base, stress)}"
        # A rate is the time over again.
        counts = [each for each in entries if not is_time(each["counter"]) and not _is_rate(each)]
        yield from _behind(time, counts, name, stress)
        yield from _one_layout([time, *counts], name)
        yield from _on_which_cpu(comparison, name)
    else:
        yield f"Against {base}, {exp} {_counts(entries, name, stress)}"
        yield from _one_layout(entries, name)
        timed = all(any(map(is_time, side.counters)) for side in comparison.sides)
        yield f"time was not {'compared' if timed else 'measured'}"


def _speed(time: Row, base: str, stress: Stress) -> str:
    verdict, low, high = time["verdict"], time["ci_low"], time["ci_high"]
    if verdict in _SPEED:
        said = f"is {stress(verdict, _sized(time, _SPEED[verdict]))} than {base}"
        if time["change"] and low is not None and high is not None:
            said += " (95% interval {} to {})".format(*map(_size, sorted((low, high), key=abs)))
    elif verdict == "same":
        said = f"takes {stress(verdict, 'the same time')} as {base}"
    elif time["reason"] == WITHIN_NOISE and low is not None and high is not None:
        bound = stress(verdict, f"no change larger than {_size(max(-low, high))}")
        said = f"shows {bound} in time against {base}"
        said += f" (95% interval -{_size(low)} to +{_size(high)})"
    else:  # The warnings give the other reasons, which may quote the user.
        why = f" ({words(ONE_SAMPLE)})" if time["reason"] == ONE_SAMPLE else ""
        said = f"has {stress(verdict, 'no verdict')} on time against {base}{why}"
    return said + (f", but is {others}" if (others := _exceptions(time, _SPEED)) else "")


def _behind(time: Row, counts: list[Row], name: Name, stress: Stress) -> Iterator[str]:
    """The counts that may explain the time. Their single cases would bury it."""
    counts = [entry | {"better": 0, "worse": 0} for entry in counts]
    moved = [entry for entry in counts if entry["verdict"] in _OPPOSITE]
    steady = [entry for entry in counts if entry["verdict"] == "same"]
    if told := _counts(moved or steady, name, stress):
        yield f"it {told}"
    against = [
        name(entry["counter"])
        for entry in moved
        if _OPPOSITE[entry["verdict"]] == time["verdict"] and not entry["per_executable"]
    ]
    if against:
        yield f"counts and time disagree ({listed(against)})"


def _counts(entries: list[Row], name: Name, stress: Stress) -> str:
    """Words the counts, as in "executes 2% fewer loads, and has 1% more code_size"."""
    by_verb: dict[str, list[str]] = {}
    for entry in sorted(entries, key=lambda entry: entry["verdict"] not in _OPPOSITE):
        counter, verdict = entry["counter"], entry["verdict"]
        fewer = "fewer" if counter.lower().endswith("s") or _is_rate(entry) else "less"
        ways = ("more", fewer) if entry["higher_is_better"] else (fewer, "more")
        way = dict(zip(("better", "worse"), ways, strict=True))
        if verdict in way:
            amount = _sized(entry, way[verdict])
        else:
            same = "as many" if fewer == "fewer" else "the same"
            amount = same if verdict == "same" else "no clear change in"
        # Colours would say that fewer is better.
        text = f"{stress('count', amount)} {name(counter)}"
        if others := _exceptions(entry, way):
            text += f" (but {others})"
        executed = counter.lower().endswith(_EXECUTED) and verdict != "inconclusive"
        by_verb.setdefault("executes" if executed else "has", []).append(text)
    return ", and ".join(f"{verb} {listed(texts)}" for verb, texts in by_verb.items())


def _exceptions(entry: Row, way: dict[str, str]) -> str:
    """The cases whose verdict is not the geomean's."""
    noun = "executable" if entry["per_executable"] else "case"
    others = (key for key in _OPPOSITE if entry[key] and key != entry["verdict"])
    return " and ".join(f"{way[key]} in {count_of(entry[key], noun)}" for key in others)


def _one_layout(entries: list[Row], name: Name) -> Iterator[str]:
    judged = (each for each in entries if each["reason"] in (None, WITHIN_NOISE))
    if names := [name(entry["counter"]) for entry in judged if entry["layouts"] == 1]:
        verdict = f"the verdict on {listed(names)}"
        yield f"with one layout, {verdict} is about this binary, not this code"


def _on_which_cpu(comparison: Comparison, name: Name) -> Iterator[str]:
    """One change can cost 5% on one CPU and 118% on another."""
    abouts = [side.about for side in comparison.sides if side.about.cpu and not side.hosts]
    cpus = (
        f"{each.cpu} ({each.cpu_model})" if each.cpu_model else str(each.cpu) for each in abouts
    )
    hosts = (f"the worker {host}" for side in comparison.sides for host in side.hosts)
    if places := list(map(name, dict.fromkeys([*cpus, *hosts]))):
        yield f"timed on {listed(places, rest='others')}"


def _is_rate(entry: Row) -> bool:
    return is_named_as_rate(entry["counter"])


def _sized(entry: Row, way: str) -> str:
    if entry["change"]:
        return f"{_size(entry['change'])} {way}"
    # Cases with a zero can decide the verdict while the geomean stands still.
    return f"in total {_size(entry['total_change'])} {way}" if entry["total_change"] else way


def _size(change: float) -> str:
    """Writes a percentage with one decimal, or more if it would round to 0% or to -100%."""
    size = 100 * abs(change)
    digits = 2 if size < 1 else 6 if change < 0 and size > 99.9 else 1
    return np.format_float_positional(size, digits, fractional=size >= 1, trim="-") + "%"


def listed(items: list[str], most: int = _NAMED_COUNTERS, rest: str = "other counters") -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} {rest}"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
