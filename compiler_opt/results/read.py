"""Reads a result file: ours, Google Benchmark's, lit's, or a bare {"benchmarks": [...]}."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import pydantic_core

from compiler_opt.errors import UsageError
from compiler_opt.results import google_benchmark, lit, model
from compiler_opt.results.model import FORMAT_VERSION, Result, Row, ShapeError, checked
from compiler_opt.results.remarks import Remark, remark
from compiler_opt.results.samples import SampleReader, as_row
from compiler_opt.results.table import Table, table_of
from compiler_opt.support.files import read_utf8

LIMIT_MB = 2048
_NESTING_LIMIT = 200  # The parser's own.
# Google Benchmark writes these if the program has called std::locale::global.
_LOCAL_NUMBER = re.compile(rb'"(?:mhz_per_cpu|iterations|real_time)": \d+,\d[\d,.e+-]*\d')
_LNT_KEYS = ({"machine", "run", "tests"}, {"Machine", "Run", "Tests"})  # Its formats 2 and 1.
_EXPECTED = "Use a file written by optbench, by Google Benchmark's --benchmark_out, or by lit -o."


def read_table(path: Path) -> Table:
    with _naming(path):
        file = _ResultFile(path)
        return table_of(file.context, file.samples(), file.failures, file.warnings)


def read_result(path: Path) -> Result:
    """Reads a whole result.

    Only samples stay in `benchmarks`. Errored and skipped rows move to `failures`.
    """
    with _naming(path):
        file = _ResultFile(path)
        rows = [as_row(sample) for samples in file.samples() for sample in samples]
        return Result(file.context, rows, file.failures)


def read_context(path: Path) -> Row:
    with _naming(path):
        return _ResultFile(path).context


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ShapeError, ValueError) as error:
        raise UsageError(f"{path} is not a valid result file: {error}. {_EXPECTED}") from None
    except MemoryError:
        raise UsageError(f"{path} is too large for the memory that is free.") from None


class _Parts(msgspec.Struct):
    benchmarks: list[msgspec.Raw]
    context: msgspec.Raw = msgspec.Raw(b"null")
    failures: msgspec.Raw = msgspec.Raw(b"null")


class _ResultFile:
    def __init__(self, path: Path) -> None:
        data = read_utf8(path, "result file", LIMIT_MB)
        # Rows stay text until their turn, since all of them as dicts take several times the memory.
        texts: list[msgspec.Raw] = []
        # msgspec refuses the NaN that Google Benchmark writes, so such a file is parsed in one
        # piece below. The json module would take twice as long for that.
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            parts = msgspec.json.decode(data, type=_Parts)
            texts = parts.benchmarks
            data = b'{"benchmarks":[],"context":%b,"failures":%b}' % (parts.context, parts.failures)
        try:
            document = pydantic_core.from_json(data, allow_inf_nan=True)
        except ValueError as error:
            raise UsageError(f"{path} {_syntax_problem(data, str(error))}") from None
        self.warnings: list[Remark] = []
        if isinstance(document, dict) and any(keys <= document.keys() for keys in _LNT_KEYS):
            raise UsageError(
                f"{path} is a report for LNT, which optbench writes but does not read. Name the "
                f"result that it was made from. {_EXPECTED}"
            )
        if isinstance(document, dict) and "tests" in document and "benchmarks" not in document:
            document = lit.from_lit(document, self.warnings)
        # Before any other check: a later format may have any shape.
        with contextlib.suppress(KeyError, TypeError):
            if document["context"]["optbench"]["format_version"] > FORMAT_VERSION:
                raise UsageError(
                    f"{path} is in a newer result format than this optbench reads "
                    f"(version {FORMAT_VERSION}). Upgrade optbench."
                )
        if not isinstance(document, dict) or not isinstance(document.get("benchmarks"), list):
            raise ShapeError('it is not an object with a "benchmarks" list')
        self._rows = texts or document["benchmarks"]
        self.context: Row = {} if document.get("context") is None else document["context"]
        self.failures: list[Row] = [] if document.get("failures") is None else document["failures"]
        model.run_of(self.context)
        checked(self.failures, list[model.Failure], "failures")

    def samples(self) -> Iterator[list[model.Sample]]:
        """Yields a block at a time. `failures` and `warnings` are whole after the last."""
        blocks = SampleReader().read(self._rows)
        if "optbench" not in self.context:
            rows = [row for block in blocks for row in block]
            google_benchmark.mark_old_aggregates(rows)
            if shared := google_benchmark.number_namesakes(rows):
                self.warnings.append(remark("shared_names", shared[0]))
            blocks = iter([rows])
        for samples, failures in map(google_benchmark.sort_rows, blocks):
            self.failures += failures
            yield samples


def _syntax_problem(data: bytes, error: str) -> str:
    if not data or data.isspace():
        return "is empty. Google Benchmark leaves such a file when its filter matches nothing."
    if "recursion limit" in error:
        return f"is nested deeper than the limit of {_NESTING_LIMIT} levels. {_EXPECTED}"
    if error.startswith("EOF"):
        return f"ends too early: {error}. Its writer may have crashed; measure again."
    if number := _LOCAL_NUMBER.search(data):
        return (
            f"has numbers in a locale's notation, as in {number[0].decode()}. Run the benchmark "
            "again under LC_ALL=C, or measure it with `optbench measure`."
        )
    return f"is not valid JSON: {error}. {_EXPECTED}"
