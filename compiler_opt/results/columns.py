"""Reads a well-formed result file straight into columns.

A dict for every sample takes several times as long, and as much more memory. This reader takes
only what it is sure of. It leaves any other file to `read_result`, which also words the errors.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pydantic_core
from numpy.typing import NDArray

from compiler_opt.results.fields import BOOKKEEPING, COUNTER_LIMIT, TIMES
from compiler_opt.results.model import Row
from compiler_opt.results.read import LIMIT_MB, sort_rows
from compiler_opt.results.shape import ShapeError, check_shape, is_newer

NUMBERS = ("pair", "iterations", "family_index", "per_family_instance_index")
TEXTS = ("executable", "name", "run", "host", "time_unit")

_ROWS_IN_CACHE = 1024
_NULL = msgspec.Raw(b"null")
_HEAD = b'{"context": %b, "failures": %b, "benchmarks": []}'
_TYPES: dict[str, Any] = {
    **dict.fromkeys(BOOKKEEPING, Any),
    **dict.fromkeys(NUMBERS, float),
    **dict.fromkeys(("name", "executable", "host", "run_name", "run_type", "big_o"), str),
    **dict.fromkeys(("error_occurred", "skipped"), bool),
    "pair": Annotated[int, msgspec.Meta(ge=0, le=2**53)],
    "run": int | str,
    "time_unit": Literal["ns", "us", "ms", "s"],
}


@dataclasses.dataclass(frozen=True)
class Columns:
    context: dict[str, Any]
    failures: list[Row]
    # By field: TEXTS, NUMBERS and the counters. Absent is None, or NaN in numbers.
    cells: dict[str, NDArray[Any]]


class _Document(msgspec.Struct):
    benchmarks: list[msgspec.Raw]
    context: msgspec.Raw = _NULL
    failures: msgspec.Raw = _NULL


def read_columns(path: Path) -> Columns | None:
    try:
        if not path.is_file() or path.stat().st_size > LIMIT_MB << 20:
            return None
        data = path.read_bytes()
        if not data.isascii():
            data = data.decode("utf-8-sig").encode()  # msgspec does not check what it skips.
        document = msgspec.json.decode(data, type=_Document)
        # By the parser that `read_result` uses, and so within the same limits.
        head = pydantic_core.from_json(_HEAD % (document.context, document.failures))
        check_shape(head)
        return None if is_newer(head) else _columns(head, document.benchmarks)
    except (OSError, ValueError, RecursionError, ShapeError, msgspec.DecodeError):
        return None


def _columns(head: Row, rows: list[msgspec.Raw]) -> Columns:
    layout = _Layout()
    blocks, others = [], []
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        texts = rows[start : start + _ROWS_IN_CACHE]
        table = layout.decode(texts)
        odd = layout.not_samples(table)
        others += _dicts(compress(texts, odd.tolist()))
        blocks.append(layout.columns(table[~odd] if odd.any() else table))

    cells = {key: _joined(blocks, key) for key in [*TEXTS, *NUMBERS, *layout.counters]}
    for key in layout.counters:
        if np.isnan(cells[key]).all():
            del cells[key]  # Only rows that are not samples had it.
    without_unit = ~cells["time_unit"].astype(bool)
    if not all(np.isnan(cells[key][without_unit]).all() for key in TIMES if key in cells):
        raise ValueError("a time without a unit")
    check_shape({"benchmarks": others})
    _, failures = sort_rows(others, zip(cells["executable"], cells["name"], strict=True))
    return Columns(head["context"] or {}, (head["failures"] or []) + failures, cells)


class _Layout:
    """Decodes rows through a struct that has the fields seen so far."""

    def __init__(self) -> None:
        self._places = {"name": 0}
        self._texts: dict[Any, Any] = {}
        self._learn([])

    def decode(self, texts: Sequence[msgspec.Raw]) -> NDArray[np.object_]:
        """A row a row, and a column a field."""
        try:
            rows = self._decoder.decode(_array(texts))
        except msgspec.ValidationError:
            self._learn(_dicts(texts))
            rows = self._decoder.decode(_array(texts))
        cells = chain.from_iterable(map(msgspec.structs.astuple, rows))
        return np.fromiter(cells, object, len(rows) * len(self._places)).reshape(len(rows), -1)

    def not_samples(self, table: NDArray[np.object_]) -> NDArray[np.bool_]:
        odd = np.zeros(len(table), dtype=bool)
        for key, mark in (("run_type", "aggregate"), ("error_occurred", True), ("skipped", True)):
            if key in self._places:
                odd |= table[:, self._places[key]] == mark
        return odd

    def columns(self, table: NDArray[np.object_]) -> dict[str, NDArray[Any]]:
        block: dict[str, NDArray[Any]] = {}
        for key, place in self._places.items():
            if key in TEXTS:
                # Equal texts become one object.
                firsts, lengths = streaks(table[:, place])
                shared = map(self._texts.setdefault, firsts, firsts)
                block[key] = np.fromiter(shared, object, len(firsts)).repeat(lengths)
            elif key in NUMBERS or key not in _TYPES:
                block[key] = table[:, place].astype(float)
        return block

    def _learn(self, rows: list[Row]) -> None:
        for key in chain.from_iterable(rows):
            self._places.setdefault(key, len(self._places))
        self.counters = [key for key in self._places if key not in _TYPES]
        if len(self.counters) > COUNTER_LIMIT:
            raise ValueError("too many counters")
        # A counter's name need not be an identifier.
        keys = {f"field{place}": key for key, place in self._places.items()}
        fields = [(field, _TYPES.get(key, float), _absent(key)) for field, key in keys.items()]
        fields[0] = ("field0", str, msgspec.NODEFAULT)
        row: Any = msgspec.defstruct(
            "Row", fields, rename=keys, forbid_unknown_fields=True, gc=False
        )
        self._decoder = msgspec.json.Decoder(list[row])


def streaks(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value and the length of each stretch of equal values, such as a case's names."""
    starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
    return values[starts], np.diff(starts, append=len(values))


def _absent(key: str) -> Any:
    return math.nan if key in NUMBERS or key not in _TYPES else None


def _array(texts: Iterable[msgspec.Raw]) -> bytes:
    return b"[%b]" % b",".join(texts)


def _dicts(texts: Iterable[msgspec.Raw]) -> list[Row]:
    return msgspec.json.decode(_array(texts), type=list[Row])


def _joined(blocks: list[dict[str, NDArray[Any]]], key: str) -> NDArray[Any]:
    parts = (
        block[key] if key in block else np.full(len(block["name"]), _absent(key))
        for block in blocks
    )
    return np.concatenate([np.full(0, _absent(key)), *parts])
