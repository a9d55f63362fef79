"""Measures built variants, carrying on from an interrupted run if there was one."""

import contextlib
import dataclasses
import errno
import functools
import itertools
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from compiler_opt.cache import store
from compiler_opt.engines.base import Pass
from compiler_opt.errors import OptbenchError
from compiler_opt.measuring.executable_counters import measure_executables
from compiler_opt.measuring.executables import BuiltVariant, Side, list_executables, unlisted
from compiler_opt.measuring.output_checks import check_cases
from compiler_opt.measuring.paced_cases import fail_paced_cases
from compiler_opt.measuring.peaks import measure_peaks
from compiler_opt.measuring.schedule.iterations import choose_iterations
from compiler_opt.measuring.schedule.layout_sampler import LayoutSampler
from compiler_opt.measuring.schedule.pairs import Executor
from compiler_opt.measuring.schedule.rounds import Schedule
from compiler_opt.measuring.schedule.sampler import Sampler
from compiler_opt.measuring.schedule.simulation import Simulation
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.cached_counts import CachedCounts
from compiler_opt.measuring.store.journal import Journal, open_journal
from compiler_opt.measuring.store.record import Record, open_records
from compiler_opt.measuring.survey import survey
from compiler_opt.measuring.twins import part_false_twins
from compiler_opt.measuring.whole_process import count_whole_processes, whole_pass
from compiler_opt.measuring.written_files import note_written_files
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
    known_unpaced: bool = False  # Whether an earlier run has shown that no clock paces a case.


def sample(
    variants: Sequence[BuiltVariant],
    passes: Sequence[Pass],
    settings: Measurement,
    session: Session | None = None,
) -> list[Result]:
    session = session or Session()
    store.size_limit()  # Refuses a bad one before the work.
    noisy = [each.name for one in passes if not one.deterministic for each in one.counters]
    if settings.num_threads > 1 and noisy:
        console.warn(
            f"Tests that run side by side can disturb each other's {', '.join(noisy)}. "
            "num_threads=1 avoids that."
        )
    run = uuid.uuid4().hex[:12]
    with contextlib.ExitStack() as stack:
        stack.enter_context(_explaining_a_full_disk())
        journals = [stack.enter_context(open_journal(s.file, session.fresh)) for s in variants]
        spreads = session.executor.spreads
        whole = whole_pass(passes, settings)
        records = open_records(variants, journals, passes, whole, settings, run, spreads)
        _say_what_is_kept(journals, records)
        # A worker has other files and another environment.
        traced = [] if spreads else [each for each in passes if each.traced]
        open_cache = functools.partial(
            CachedCounts, *((variants, records) if traced else ([], [])), session.fresh
        )
        cached = open_cache(dict(enumerate(passes)), settings)
        sides = [
            unlisted(programs, record.samples[name], bool(traced))
            for variant, record in zip(variants, records, strict=True)
            for name, programs in variant.programs.items()
        ]
        for side in sides:
            stack.callback(side.stop_sharing_set_up)
        groups = list_executables(sides, next(iter(traced), None), settings)
        if part_false_twins(sides, passes, settings.limits, cached):
            groups = list_executables(sides, next(iter(traced), None), settings)
        for record in records:
            record.note_twins()
        if spreads:
            own = [side for side in sides if not side.samples.twin]
            session.executor.clashes = survey(own, passes, settings.limits)
        if settings.iterations is None:
            suite = variants[0].label.get("suite", {})
            executor = session.executor if spreads else Executor()
            choose_iterations(groups, passes, suite, settings, executor, cached.has_counts)
        for variant, record in zip(variants, records, strict=True):
            if variant.file:
                writer = stack.enter_context(ProfileWriter(variant.file, fresh=not record.kept))
                for side in (side for group in groups for side in group):
                    if side.samples is record.samples.get(side.samples.executable):
                        side.profiles = writer
        for path in session.outdated:
            path.unlink(missing_ok=True)
        reason = _take_samples(variants, records, groups, passes, settings, run, session, cached)
        simulation = Simulation(len(passes), whole, settings, run, open_cache) if whole else None
        measured = [[side for side in group if not side.samples.twin] for group in groups]
        count_whole_processes(records, measured, settings, simulation)
        store.trim()

        # On a cluster, this machine's peaks would not be the workers'.
        has_rates = any(
            samples.has_rates() for each in records for samples in each.samples.values()
        )
        peaks = measure_peaks() if has_rates and not spreads else None
        results = [record.result(stopped_by=reason, peaks=peaks) for record in records]
        for variant, result in zip(variants, results, strict=True):
            if variant.output:
                result.write(variant.output)
        try:
            session.present(results)
        except BrokenPipeError:  # The reader left, as `head` does. The run is finished even so.
            stack.close()
            raise
        return results


def _take_samples(
    variants: Sequence[BuiltVariant],
    records: Sequence[Record],
    groups: Sequence[Sequence[Side]],
    passes: Sequence[Pass],
    settings: Measurement,
    run: str,
    session: Session,
    cached: CachedCounts,
) -> str:
    due, executor = 0.0, session.executor

    def save() -> None:
        nonlocal due
        started = time.monotonic()
        for variant, record in zip(variants, records, strict=True):
            if variant.file:
                record.result().write(variant.file)
        due = time.monotonic() + max(_SAVE_SECONDS, (time.monotonic() - started) / _SAVE_SHARE)

    def checkpoint() -> None:
        if time.monotonic() > due:
            save()

    save()  # All at once, so that no variant's file is left over from an earlier run.
    try:
        with console.progress("Measuring") as advance:
            measured = [[side for side in group if not side.samples.twin] for group in groups]
            samplers = [
                (LayoutSampler if counting.noisy else Sampler)(
                    sides, number, counting, settings, run, executor.spreads
                )
                for sides in filter(None, measured)
                for number, counting in enumerate(passes)
                if not counting.of_executable
            ]
            if cases := cached.restore(samplers):
                console.note(
                    f"The counts of {cases:,} {'case' if cases == 1 else 'cases'} are from the "
                    "cache: nothing that they depend on has changed. --fresh measures them again."
                )
            reason = Schedule(samplers, settings, executor, advance, checkpoint).run()
            unchecked = [side for side in itertools.chain(*measured) if side not in cached.checked]
            for sides in () if session.known_unpaced else measured:
                own = [side for side in sides if side not in cached.checked]
                fail_paced_cases(own, passes, settings.limits)
            for side in unchecked:
                check_cases(side, passes, settings.limits, compared=len(variants) > 1)
            note_written_files(unchecked, passes, settings.limits, compared=len(variants) > 1)
            cached.store(list(itertools.chain(*measured)))
            # Last, so that an executable whose cases failed gets none.
            for (number, counting), group in itertools.product(enumerate(passes), groups):
                if counting.of_executable:
                    pairs = settings.repetitions or counting.default_repetitions
                    measure_executables(group, number, counting, pairs, run)
            return reason
    except BaseException:
        with contextlib.suppress(OSError):  # The first error is the one to report.
            save()
        raise


def _say_what_is_kept(journals: Sequence[Journal], records: Sequence[Record]) -> None:
    kept = sum(record.kept for record in records)
    if kept:
        console.note(f"Resuming an interrupted run, with {kept:,} samples. --fresh starts again.")
    lost = any(samples.outdated for record in records for samples in record.samples.values())
    if lost or any(journal.has_unclaimed_cases() for journal in journals):
        console.note(
            f"{'Some' if kept else 'The'} samples of the interrupted run are not used: its "
            "builds, inputs, counters, settings or machine were not the same, or could not be seen."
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
