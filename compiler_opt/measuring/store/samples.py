"""The samples and failures of one executable of one variant."""

import dataclasses
import operator
from collections.abc import Iterator, Sequence

from compiler_opt.engines.base import Pass
from compiler_opt.measuring.store.journal import Journal
from compiler_opt.model.sample import Sample
from compiler_opt.results.model import Row
from compiler_opt.support import console

WHOLE_PROGRAM = ""  # The name of a failure or a sample that belongs to no one case.

# Whatever ended optbench may have reached the case first, so these are tried again.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
_fields = operator.attrgetter(*(field.name for field in dataclasses.fields(Sample)))


class Samples:
    """Every change goes through the journal, and is replayed from it on a resume."""

    def __init__(self, executable: str, journal: Journal, key: str, inputs: dict[str, str]) -> None:
        """`inputs` has the hash of each file that the command names, by path."""
        self.executable = executable
        self.twin: Samples | None = None  # Of a variant with the same code, which runs for both.
        self.order: Sequence[str] = ()
        self._journal, self._key = journal, key
        self._forget()
        for entry in journal.take(key):
            if entry.get("failure", {}).get("message") not in _FROM_OUTSIDE:
                self._apply(entry)
        # Files that have appeared since are the program's own output.
        changed = self._inputs is None or not self._inputs.items() <= inputs.items()
        self.outdated = changed and bool(self._samples)
        if changed:
            self._write({"inputs": inputs})

    def _forget(self) -> None:
        self._samples: dict[str, dict[int, dict[int, Sample]]] = {}  # By case, pass and pair.
        self._inputs: dict[str, str] | None = None
        self.failures: dict[str, Row] = {}
        self.listing: tuple[list[str], float] | None = None  # With the seconds that it took.
        self.warnings: list[str] = []
        self.facts: Row = {}  # For its entry in the result.
        self.seconds = 0.0  # Of the time budget.

    def add_listing(self, cases: list[str], seconds: float) -> None:
        self._write({"listing": [cases, seconds]})

    def add(self, name: str, number: int, pair: int, sample: Sample) -> None:
        """`number` is the pass's. A sample that is taken again replaces the earlier one."""
        self._write({"name": name, "pass": number, "pair": pair, "sample": _fields(sample)})

    def add_failure(self, name: str, pair: int, failure: Row) -> None:
        self._write({"name": name, "pair": pair, "failure": failure})

    def add_warning(self, warning: str) -> None:
        if warning not in self.warnings:
            console.warn(warning)
            self._write({"warning": warning})

    def withdraw(self, pair: int, failure: Row) -> None:
        """A program that gave a wrong answer has measured nothing, and neither has such a case."""
        self._write({"pair": pair, "withdrawn": failure})

    def spend(self, seconds: float) -> None:
        self._write({"seconds": seconds})

    def has_failed(self, name: str) -> bool:
        return name in self.failures or (self.twin is not None and name in self.twin.failures)

    def of(self, name: str, number: int) -> dict[int, Sample]:
        """By pair."""
        return self._samples.get(name, {}).get(number, {})

    def keep_first(self, name: str, number: int, pairs: int) -> None:
        """Drops the samples that only confirmed these. A resume confirms them from the journal."""
        taken = self.of(name, number)
        for pair in [pair for pair in taken if pair >= pairs]:
            del taken[pair]

    def count(self) -> int:
        return sum(len(pairs) for case in self._samples.values() for pairs in case.values())

    def failure_rows(self) -> Iterator[Row]:
        for name, failure in (self.twin or self).failures.items():
            yield {"name": name, "executable": self.executable, **failure}

    def rows(self, passes: Sequence[Pass]) -> Iterator[Row]:
        for name in self.order:
            rows: dict[int, list[Row]] = {}
            for sample, pair, steady in sorted(self._of_case(name, passes), key=lambda x: x[2]):
                self._row_for(name, pair, sample, steady, rows.setdefault(pair, [])).update(
                    sample.values
                )
            for row in (row for pair in sorted(rows) for row in rows[pair]):
                if "time_iterations" in row:
                    row.setdefault("iterations", row["time_iterations"])
                yield row

    def _of_case(self, name: str, passes: Sequence[Pass]) -> Iterator[tuple[Sample, int, bool]]:
        for number, counting in enumerate(passes):
            if not counting.of_executable:
                samples = (self.twin or self).of(name, number)
            else:  # The format repeats an executable's own counters for each of its cases.
                samples = {} if self.has_failed(name) else self.of(WHOLE_PROGRAM, number)
            steady = counting.deterministic and not vary(list(samples.values()), counting)
            yield from ((each, pair, steady) for pair, each in samples.items() if each.values)

    def _row_for(self, name: str, pair: int, sample: Sample, steady: bool, rows: list[Row]) -> Row:
        """The passes of one repetition share a row, if its run and host are true of them all."""
        for row in rows:
            if (steady or row["run"] == sample.run) and sample.host in (None, row.get("host")):
                return row
        rows.append({"name": name, "executable": self.executable, "run": sample.run, "pair": pair})
        if sample.host:
            rows[-1]["host"] = sample.host
        return rows[-1]

    def _write(self, entry: Row) -> None:
        self._journal.append(self._key, entry)
        self._apply(entry)

    def _apply(self, entry: Row) -> None:
        if "sample" in entry:
            pairs = self._samples.setdefault(entry["name"], {}).setdefault(entry["pass"], {})
            pairs[entry["pair"]] = Sample(*entry["sample"])
        elif "failure" in entry:
            first = self.failures.setdefault(entry["name"], entry["failure"])
            if "after" in first:
                first["after"] = sorted({*first["after"], *entry["failure"].get("after", ())})
            if entry["failure"]["status"] == "wrong_output":
                self._samples.pop(entry["name"], None)
        elif "withdrawn" in entry:
            for name in self._samples:
                self.failures.setdefault(name, entry["withdrawn"])
            self._samples = {}
        elif "warning" in entry:
            self.warnings.append(entry["warning"])
        elif "seconds" in entry:
            self.seconds += entry["seconds"]
        elif "listing" in entry:
            self.listing = tuple(entry["listing"])
        elif "inputs" in entry:
            self._forget()
            self._inputs = entry["inputs"]


def vary(samples: Sequence[Sample], counting: Pass) -> bool:
    return any(
        sample.values.get(counter.name) != samples[0].values.get(counter.name)
        for sample in samples[1:]
        for counter in counting.counters
    )


def values_of(counting: Pass, outcome: Row) -> Row:
    """A harness's sample, as the fields of a row. What was not measured is absent."""
    if counting.timed:
        regime = {"busy_sibling": outcome["busy_sibling"]} if "busy_sibling" in outcome else {}
        return {
            **outcome["times"],
            "time_unit": "ns",
            "time_iterations": outcome["iterations"],
            **regime,
        }
    counts = outcome.get("counts") or {}
    values = {each.name: counts[each.source] for each in counting.counters if each.source in counts}
    for counter in counting.counters:
        if weights := counter.traits.get("weights"):
            values[counter.name] = sum(weight * counts[name] for name, weight in weights.items())
    # Asked for or not: where it differs, so does work that no count includes.
    if counting.instrumented and "external_calls" in counts:
        values["external_calls"] = counts["external_calls"]
    if "iterations" in outcome and (values or not counting.counters):
        return {"iterations": outcome["iterations"], **values}
    return values
