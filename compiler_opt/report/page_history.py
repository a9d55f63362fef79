"""The earlier runs of a variant, which assets/history.js draws."""

import contextlib
import filecmp
from collections.abc import Iterable
from pathlib import Path

from compiler_opt.analysis.comparison import compare_sides
from compiler_opt.errors import UsageError
from compiler_opt.report.amounts import has_numbers
from compiler_opt.results.folders import history_files
from compiler_opt.results.model import Row
from compiler_opt.results.read import read_table
from compiler_opt.results.table import Table

_MOST_RUNS = 10
_MOST_BYTES = 100_000_000  # For all variants together, as each run is read and compared.


def history(
    path: Path | None, latest: Table, counters: Iterable[str], variants: int
) -> list[list[Row]]:
    """For each counter, the change from `latest` to each run that can be compared with it."""
    runs: dict[str, list[Row]] = {counter: [] for counter in counters}
    if path and len(files := history_files(path)) > 1:
        most = min(_MOST_RUNS, _MOST_BYTES // variants // path.stat().st_size + 1)
        for number, file in list(files.items())[-most:]:
            with contextlib.suppress(UsageError, OSError):  # A damaged one is left out.
                for counter, point in _points(file, path, latest, runs).items():
                    runs[counter].append({"number": number, **point})
    return list(runs.values())


def _points(file: Path, path: Path, latest: Table, counters: Iterable[str]) -> dict[str, Row]:
    if filecmp.cmp(file, path, shallow=False):
        return {counter: {"date": _date(latest), "change": 0} for counter in counters}
    earlier = read_table(file)
    return {
        entry["counter"]: {"date": _date(earlier)}
        | {key: entry[key] for key in ("change", "ci_low", "ci_high")}
        for entry in compare_sides((latest, earlier)).summary
        if entry["counter"] in counters and entry["change"] is not None and has_numbers(entry)
    }


def _date(run: Table) -> str:
    date = run.context.get("date")
    return date[:10] if isinstance(date, str) else ""
