"""Reads a result file: ours, Google Benchmark's, or a bare {"benchmarks": [...]}."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pydantic_core

from compiler_opt.errors import UsageError
from compiler_opt.results.model import FORMAT_VERSION, Result, Row
from compiler_opt.results.shape import ShapeError, check_shape, is_newer
from compiler_opt.support.files import read_text

LIMIT_MB = 2048
_NESTING_LIMIT = 200  # The parser's own.
# Google Benchmark writes these if the program has called std::locale::global.
_LOCAL_NUMBER = re.compile(r'"(?:mhz_per_cpu|iterations|real_time)": \d+,\d[\d,.e+-]*\d')
_EXPECTED = "Use a file written by optbench, or by Google Benchmark's --benchmark_out."


def read_result(path: Path) -> Result:
    """Only samples stay in `benchmarks`. Errored and skipped rows move to `failures`."""
    document = _parse(path)
    if is_newer(document):
        raise UsageError(
            f"{path} is in a newer result format than this optbench reads "
            f"(version {FORMAT_VERSION}). Upgrade optbench."
        )
    try:
        check_shape(document)
    except ShapeError as error:
        raise UsageError(f"{path} is not a valid result file: {error}. {_EXPECTED}") from None
    samples, failures = sort_rows(document["benchmarks"])
    return Result(
        document.get("context") or {}, samples, (document.get("failures") or []) + failures
    )


def _parse(path: Path) -> Any:
    text = read_text(path, "result file", LIMIT_MB)
    if not text or text.isspace():
        raise UsageError(
            f"{path} is empty. Google Benchmark leaves such a file when its filter matches nothing."
        )
    try:
        # Twice as fast as json.loads, and it shares repeated strings.
        return pydantic_core.from_json(text, allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            problem = f"is nested deeper than the limit of {_NESTING_LIMIT} levels. {_EXPECTED}"
        elif str(error).startswith("EOF"):
            problem = f"ends too early: {error}. Its writer may have crashed; measure again."
        elif number := _LOCAL_NUMBER.search(text):
            problem = (
                f"has numbers in a locale's notation, as in {number[0]}. Run the benchmark "
                "again under LC_ALL=C, or measure it with `optbench measure`."
            )
        else:
            problem = f"is not valid JSON: {error}. {_EXPECTED}"
        raise UsageError(f"{path} {problem}") from None


def sort_rows(
    rows: list[Row], sampled: Iterable[tuple[str | None, str]] = ()
) -> tuple[list[Row], list[Row]]:
    """The samples and the failures. `sampled` has the cases of samples that are not in `rows`."""
    samples, failures, aggregated = [], [], []
    for row in rows:
        if row.get("error_occurred"):
            failures.append(_failure(row, "failed", row.get("error_message")))
        elif row.get("skipped"):
            failures.append(_failure(row, "skipped", row.get("skip_message")))
        elif row.get("run_type") != "aggregate":
            samples.append(row)
        elif row.get("aggregate_name") not in ("BigO", "RMS"):  # These belong to no one case.
            aggregated.append(row | {"name": row.get("run_name") or row["name"]})

    seen = {(row.get("executable"), row["name"]) for row in samples + failures if aggregated}
    seen.update(sampled if aggregated else ())
    advice = "only aggregate rows; run it without --benchmark_report_aggregates_only"
    for row in aggregated:
        if (row.get("executable"), row["name"]) not in seen:
            failures.append(_failure(row, "missing", advice))
    # Each repetition and each aggregate reports the same failure again.
    return samples, list({tuple(failure.values()): failure for failure in failures}.values())


def _failure(row: Row, status: str, message: object) -> Row:
    case = {key: row[key] for key in ("name", "executable") if row.get(key) is not None}
    return case | {"status": status, "message": str(message or "")}
