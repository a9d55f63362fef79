"""The samples and failures of one executable of one variant."""

import operator
import statistics
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from compiler_opt.cache.manifest import Fact, Manifest, describe_change
from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.outcome import WALL_TIME, Numbers, Reading
from compiler_opt.harnesses.self_paced import clock_warnings
from compiler_opt.measuring.store.journal import (
    Failed,
    Journal,
    JournalEntry,
    Listed,
    Observed,
    Sampled,
    Spent,
    Started,
    Warned,
    Withdrawn,
)
from compiler_opt.measuring.store.program_inputs import ProgramInputs
from compiler_opt.results.model import Executable, Failure, Row, Sample, as_builtins
from compiler_opt.support import console

WHOLE_PROGRAM = ""  # The name of a failure or a sample that belongs to no one case.

# Whatever ended optbench may have reached the case first, so these are tried again.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
_RATES = ("bytes_per_second", "flops_per_second")


class SampleStore:
    """Every change goes through the journal, and is applied again from it on a resume."""

    def __init__(
        self, variant: str, executable: str, journal: Journal, key: str, inputs: ProgramInputs
    ) -> None:
        self.variant, self.executable, self.inputs = variant, executable, inputs
        self.title = f"{variant}: {executable}" if variant else executable
        self.can_resume = journal.is_kept
        self.twin: SampleStore | None = None  # It has the same code, and runs for both.
        self.order: Sequence[str] = ()
        self._journal, self._key = journal, key
        self._forget()
        for entry in journal.take(key):
            if not (isinstance(entry, Failed) and entry.failure.message in _FROM_OUTSIDE):
                self._apply(entry)
        changed = list(self._manifest.changed(inputs.now))
        self.outdated = bool(changed and self._readings)
        if self.outdated:
            console.detail(f"{self.title} starts again, as {describe_change(changed, inputs.now)}.")
        if changed or not (self._readings or self.failures):
            self._write(Started())
            self.add_facts(inputs.at_the_start())

    def _forget(self) -> None:
        self._readings: dict[str, dict[int, dict[int, Reading]]] = {}  # By case, pass and pair.
        self._manifest = Manifest()
        self.failures: dict[str, Failure] = {}
        self.listing: tuple[list[str], float] | None = None  # With the seconds that it took.
        self.facts = Executable()  # What measuring adds to its entry in the result.
        self.seconds = 0.0  # What it has used of the time budget.

    def add_facts(self, facts: set[Fact]) -> None:
        """Before the outcomes that depend on them."""
        if new := facts - self._manifest.facts:
            self._write(Observed(list(new)))

    def add_listing(self, cases: list[str], seconds: float) -> None:
        self._write(Listed(cases, seconds))

    def add(self, name: str, number: int, pair: int, reading: Reading) -> None:
        """`number` is the pass's. A reading that is taken again replaces the earlier one."""
        self._write(Sampled(name, number, pair, reading))

    def add_failure(self, name: str, failure: Failure) -> None:
        self._write(Failed(name, failure))

    def add_warning(self, warning: str) -> None:
        if warning not in (self.facts.warnings or ()):
            console.warn(warning)
            self._write(Warned(warning))

    def withdraw(self, failure: Failure) -> None:
        """Fails every case so far, since a program with a wrong answer has measured nothing."""
        self._write(Withdrawn(failure))

    def spend(self, seconds: float) -> None:
        self._write(Spent(seconds))

    def has_failed(self, name: str) -> bool:
        return name in self.failures or (self.twin is not None and name in self.twin.failures)

    def of(self, name: str, number: int) -> dict[int, Reading]:
        """A case's readings in one pass, by pair."""
        return self._readings.get(name, {}).get(number, {})

    def keep_first(self, name: str, number: int, pairs: int) -> None:
        """Drops the samples that only confirmed these. A resume confirms them from the journal."""
        taken = self.of(name, number)
        for pair in [pair for pair in taken if pair >= pairs]:
            del taken[pair]

    def count(self) -> int:
        return sum(len(pairs) for case in self._readings.values() for pairs in case.values())

    def has_rates(self) -> bool:
        """Whether any case has a rate to set against the machine's peaks."""
        passes = (pairs for case in self._readings.values() for pairs in case.values())
        readings = (each for pairs in passes for each in pairs.values())
        return any(
            rate in each.times or rate in each.counts for each in readings for rate in _RATES
        )

    def timed_readings(self) -> Iterator[Reading]:
        passes = (pairs for case in self._readings.values() for pairs in case.values())
        return (each for pairs in passes for each in pairs.values() if each.reference)

    def in_reps(self) -> dict[str, dict[str, float]]:
        """By case and counter, the part of the mean that is rounds of `rep`, if there is any."""
        found: dict[str, dict[str, float]] = {}
        for name, passes in self._readings.items():
            for own in (pairs.values() for pairs in passes.values()):
                for counter in sorted({counter for each in own for counter in each.in_reps}):
                    mean = statistics.mean(each.in_reps.get(counter, 0) for each in own)
                    found.setdefault(name, {})[counter] = mean
        return found

    def failure_rows(self, passes: Sequence[Pass]) -> Iterator[Row]:
        measured = self.twin or self
        for name, failure in (dict(measured._self_paced(passes)) | measured.failures).items():
            yield as_builtins(replace(failure, name=name, executable=self.executable))

    def _self_paced(self, passes: Sequence[Pass]) -> Iterator[tuple[str, Failure]]:
        """Slower code does less work in a fixed time, so such a case's counts would flatter it."""
        warned = clock_warnings(self.facts.warnings or ())
        for name in self.order if warned else ():
            why = warned.get(name) or warned.get(self.executable)
            taken = [([*self.of(name, n).values()], each) for n, each in enumerate(passes)]
            # Only equal counts show that the case does not use that library.
            steady = [not vary(own, each) for own, each in taken if each.deterministic and own[1:]]
            if why and any(own for own, _ in taken) and not (steady and all(steady)):
                yield name, Failure(status="missing", message=why)

    def rows(self, passes: Sequence[Pass]) -> Iterator[Row]:
        for name in self.order:
            by_pair: dict[int, list[tuple[Sample, Numbers]]] = {}
            for steady, timed, pair, reading in sorted(
                self._of_case(name, passes), key=operator.itemgetter(0)
            ):
                rows = by_pair.setdefault(pair, [])
                sample, counters = self._row_for(name, pair, reading, steady, rows)
                counters |= reading.times if timed else reading.counts
                if timed:
                    counters.pop(WALL_TIME, None)
                    sample.time_iterations, sample.time_unit = reading.iterations, "ns"
                    sample.busy_sibling = reading.busy_sibling
                if reading.iterations is not None and not (timed and sample.iterations):
                    sample.iterations = reading.iterations
            for pair in sorted(by_pair):
                yield from (as_builtins(each) | counters for each, counters in by_pair[pair])

    def _of_case(
        self, name: str, passes: Sequence[Pass]
    ) -> Iterator[tuple[bool, bool, int, Reading]]:
        """Each reading, after whether its pass was steady, whether it was timed, and its pair."""
        for number, counting in enumerate(passes):
            if not counting.of_executable:
                readings = (self.twin or self).of(name, number)
            else:  # The format repeats an executable's own counters for each of its cases.
                readings = {} if self.has_failed(name) else self.of(WHOLE_PROGRAM, number)
            steady = counting.deterministic and not vary(list(readings.values()), counting)
            for pair, each in readings.items():
                if each.counts or each.iterations is not None:
                    yield steady, counting.timed, pair, each

    def _row_for(
        self,
        name: str,
        pair: int,
        reading: Reading,
        steady: bool,
        rows: list[tuple[Sample, Numbers]],
    ) -> tuple[Sample, Numbers]:
        """The passes of one repetition share a row, if its run and host are true of them all."""
        for sample, counters in rows:
            if (steady or sample.run == reading.run) and reading.host in (None, sample.host):
                return sample, counters
        rows.append((Sample(name, self.executable, reading.run, pair, host=reading.host), {}))
        return rows[-1]

    def _write(self, entry: JournalEntry) -> None:
        self._journal.append(self._key, entry)
        self._apply(entry)

    def _apply(self, entry: JournalEntry) -> None:
        match entry:
            case Sampled(name, number, pair, reading):
                self._readings.setdefault(name, {}).setdefault(number, {})[pair] = reading
            case Failed(name, failure):
                first = self.failures.setdefault(name, failure)
                if first.after:
                    after = sorted({*first.after, *(failure.after or ())})
                    self.failures[name] = replace(first, after=after)
                if failure.status == "wrong_output":
                    self._readings.pop(name, None)
            case Withdrawn(failure):
                for name in self._readings:
                    self.failures.setdefault(name, failure)
                self._readings = {}
            case Warned(text):
                self.facts.warnings = [*(self.facts.warnings or ()), text]
            case Spent(seconds):
                self.seconds += seconds
            case Listed(cases, seconds):
                self.listing = cases, seconds
            case Observed(facts):
                self._manifest.facts.update(facts)
            case Started():
                self._forget()


def vary(readings: Sequence[Reading], counting: Pass) -> bool:
    return any(
        reading.counts.get(counter.name) != readings[0].counts.get(counter.name)
        for reading in readings[1:]
        for counter in counting.counters
    )


def narrowed(reading: Reading, counting: Pass) -> Reading:
    """Only what the pass measures, under the user's names. What was not measured is absent."""
    kept = Reading(
        printed=reading.printed,
        printed_without_times=reading.printed_without_times,
        chance=reading.chance,
        seconds=reading.seconds,
        calls=reading.calls,
        callees=reading.callees,
        host=reading.host,
        run=reading.run,
        midway=reading.midway,
        reference=reading.reference,
        load=reading.load,
    )
    counts = reading.counts
    if counting.timed:
        kept.times, kept.busy_sibling = reading.times, reading.busy_sibling
    else:
        kept.counts = {c.name: counts[c.source] for c in counting.counters if c.source in counts}
    for counter in counting.counters:
        if counter.source in reading.in_reps:
            kept.in_reps[counter.name] = reading.in_reps[counter.source]
        if weights := counter.traits.get("weights"):
            kept.counts[counter.name] = sum(each * counts[name] for name, each in weights.items())
    # Asked for or not: where it differs, so does work that no count includes.
    if counting.instrumented and "external_calls" in counts:
        kept.counts["external_calls"] = counts["external_calls"]
        kept.own_instructions = counts["instructions"]
    elif counting.simulated:
        kept.own_instructions = counts.get("own_instructions", 0)
    if counting.timed or kept.counts or not counting.counters:
        kept.iterations = reading.iterations
    return kept
