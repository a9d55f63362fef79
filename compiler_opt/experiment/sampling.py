"""Runs the passes over the cases of built variants."""

import dataclasses
import json
import random
import tempfile
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

from compiler_opt import console
from compiler_opt.engines.base import Pass
from compiler_opt.experiment.config import Measurement
from compiler_opt.experiment.record import WHOLE_PROGRAM, Record
from compiler_opt.experiment.subjects import Listing, Subject, describe, list_subjects
from compiler_opt.harnesses.base import Limits, Request
from compiler_opt.results.model import Result


@dataclasses.dataclass(frozen=True)
class Turn:
    listing: Listing
    counting: Pass
    pair: int


def plan_turns(
    groups: Sequence[Sequence[Listing]], passes: Sequence[Pass], repetitions: int | None
) -> list[Turn]:
    """The variants take turns in random order, so that a machine's drift favours none."""
    rounds = [repetitions or counting.default_repetitions for counting in passes]
    return [
        Turn(listing, counting, pair)
        for group in groups
        for counting, count in zip(passes, rounds, strict=True)
        for pair in range(count)
        for listing in random.sample(group, len(group))
    ]


def sample(
    subjects: Sequence[Subject], passes: Sequence[Pass], settings: Measurement
) -> list[Result]:
    """Each subject's output file is rewritten whenever a process ends."""
    noisy = [each.name for one in passes if not one.instrumented for each in one.counters]
    if settings.num_threads > 1 and noisy:
        console.warn(
            f"Tests that run side by side can disturb each other's {', '.join(noisy)}. "
            "num_threads=1 avoids that."
        )
    run_id = uuid.uuid4().hex[:12]
    records = [Record(run_id, describe(subject, passes, settings)) for subject in subjects]
    outputs = {record: subject.output for record, subject in zip(records, subjects, strict=True)}
    turns = plan_turns(list_subjects(subjects, records, settings), passes, settings.repetitions)
    total = sum(len(turn.listing.chosen) for turn in turns)
    done = 0

    def save(record: Record, complete: bool) -> Result:
        result = record.result(complete)
        if output := outputs[record]:
            result.write(output)
        return result

    with console.progress("Measuring") as advance:

        def on_case() -> None:
            nonlocal done
            done += 1
            advance(done, total)

        # All at once, so that no variant's file is left over from an earlier run.
        for record in records:
            save(record, complete=False)
        for turn in turns:
            try:
                _take(turn, settings.limits, on_case)
            finally:
                save(turn.listing.record, complete=False)
    return [save(record, complete=True) for record in records]


def _take(turn: Turn, limits: Limits, on_case: Callable[[], None]) -> None:
    listing, record = turn.listing, turn.listing.record
    program = listing.programs[turn.counting.instrumented]
    # A case that failed once is not tried again: a hang would cost its timeout every time.
    chosen = [i for i, name in listing.chosen.items() if not record.has_failed(program.name, name)]
    for _ in range(len(listing.chosen) - len(chosen)):
        on_case()
    if not chosen:
        return

    if turn.counting.of_executable:
        values = {"counts": turn.counting.of_executable(program)}
        for index in chosen:
            record.add_sample(program.name, listing.chosen[index], turn.pair, turn.counting, values)
            on_case()
        return

    with tempfile.NamedTemporaryFile(prefix="optbench-") as log:
        request = Request(
            program, listing.cases, chosen, turn.counting, limits, Path(log.name), on_case
        )
        try:
            listing.harness.run(request)
        finally:
            outcomes = [json.loads(line) for line in log]
            for outcome in outcomes:
                name = listing.chosen.get(outcome.pop("case"), WHOLE_PROGRAM)
                if "status" in outcome:
                    record.add_failure(program.name, name, outcome)
                else:
                    record.add_sample(program.name, name, turn.pair, turn.counting, outcome)

    # A program that was cut short may not have written its output.
    cut_short = any(outcome.get("status") in ("crashed", "timeout") for outcome in outcomes)
    if program.verify and not cut_short and (wrong := program.verify()):
        record.withdraw(program.name, {"status": "wrong_output", "message": wrong})
