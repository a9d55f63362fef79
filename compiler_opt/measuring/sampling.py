"""Measures built variants, carrying on from an interrupted run if there was one."""

import contextlib
import dataclasses
import errno
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from compiler_opt.engines.base import Pass
from compiler_opt.errors import OptbenchError
from compiler_opt.experiment.config import Measurement
from compiler_opt.measuring.journal import Journal, open_journal
from compiler_opt.measuring.peaks import peaks_for
from compiler_opt.measuring.record import Record, open_records
from compiler_opt.measuring.schedule import Schedule
from compiler_opt.measuring.streams import Stream
from compiler_opt.measuring.subjects import Subject, list_subjects
from compiler_opt.measuring.turns import Executor
from compiler_opt.results.model import Result
from compiler_opt.results.profiles import ProfileWriter
from compiler_opt.support import console

# The journal has every case at once. The result files follow, for about 2% of the run's time.
_SAVE_SECONDS = 1.0
_SAVE_SHARE = 0.02


@dataclasses.dataclass(frozen=True)
class Session:
    """How this start of optbench goes about its work. None of it changes what is measured."""

    fresh: bool = False
    executor: Executor = dataclasses.field(default_factory=Executor)
    outdated: Sequence[Path] = ()  # Files that are made from the results, such as a report.
    # Gets the results while the journals are still there, so that a break in it loses nothing.
    present: Callable[[list[Result]], None] = lambda results: None


def sample(
    subjects: Sequence[Subject],
    passes: Sequence[Pass],
    settings: Measurement,
    session: Session | None = None,
) -> list[Result]:
    session = session or Session()
    noisy = [each.name for one in passes if not one.deterministic for each in one.counters]
    if settings.num_threads > 1 and noisy:
        console.warn(
            f"Tests that run side by side can disturb each other's {', '.join(noisy)}. "
            "num_threads=1 avoids that."
        )
    run = uuid.uuid4().hex[:12]
    with contextlib.ExitStack() as stack:
        stack.enter_context(_explaining_a_full_disk())
        journals = [stack.enter_context(open_journal(s.file, session.fresh)) for s in subjects]
        spreads = session.executor.spreads
        records = open_records(subjects, journals, passes, settings, run, spreads)
        _say_what_is_kept(subjects, journals, records, session.fresh)
        groups = list_subjects(subjects, [record.ledgers for record in records], settings)
        for subject, record in zip(subjects, records, strict=True):
            if subject.file:
                writer = stack.enter_context(ProfileWriter(subject.file, fresh=not record.kept))
                for side in (side for group in groups for side in group):
                    if side.ledger is record.ledgers.get(side.ledger.executable):
                        side.profiles = writer
        streams = [
            Stream(sides, number, counting, settings, run, spreads)
            for group in groups
            for number, counting in enumerate(passes)
            if (sides := [side for side in group if side.has(counting)])
        ]
        for path in session.outdated:
            path.unlink(missing_ok=True)
        reason = _take_samples(subjects, records, streams, settings, session.executor)

        results = [record.result(complete=True) for record in records]
        peaks = None if spreads else peaks_for(results)  # They would not be the workers'.
        for subject, result in zip(subjects, results, strict=True):
            result.context["optbench"]["settings"]["stopped_by"] = reason
            result.context["optbench"].update({"peaks": peaks} if peaks else {})
            if subject.output:
                result.write(subject.output)
        try:
            session.present(results)
        except BrokenPipeError:  # The reader left, as `head` does. The run is finished even so.
            stack.close()
            raise
        return results


def _take_samples(
    subjects: Sequence[Subject],
    records: Sequence[Record],
    streams: Sequence[Stream],
    settings: Measurement,
    executor: Executor,
) -> str:
    due = 0.0

    def save() -> None:
        nonlocal due
        started = time.monotonic()
        for subject, record in zip(subjects, records, strict=True):
            if subject.file:
                record.result(complete=False).write(subject.file)
        due = time.monotonic() + max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVE_SHARE)

    def checkpoint() -> None:
        if time.monotonic() > due:
            save()

    save()  # All at once, so that no variant's file is left over from an earlier run.
    try:
        with console.progress("Measuring") as advance:
            return Schedule(streams, settings, executor, advance, checkpoint).run()
    except BaseException:
        with contextlib.suppress(OSError):  # The first error is the one to report.
            save()
        raise


def _say_what_is_kept(
    subjects: Sequence[Subject], journals: Sequence[Journal], records: Sequence[Record], fresh: bool
) -> None:
    kept = sum(record.kept for record in records)
    if kept:
        console.note(f"Resuming an interrupted run, with {kept:,} samples. --fresh starts again.")
    lost = any(ledger.outdated for record in records for ledger in record.ledgers.values())
    if lost or any(journal.has_unclaimed_cases() for journal in journals):
        console.note(
            f"{'Some' if kept else 'The'} samples of the interrupted run are not used: its "
            "builds, inputs, counters, settings or machine were not the same."
        )
    elif not kept and not fresh and any(each.file and each.file.exists() for each in subjects):
        console.note(
            "Nothing to resume, and a finished run is not reused: every case is measured again."
        )


@contextlib.contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OptbenchError(
            f"Cannot write {error.filename or 'the results'}: {error.strerror}. Make room and "
            "give the same command again: it carries on from the last finished case."
        ) from None
