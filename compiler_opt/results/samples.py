"""Turns rows into checked `Sample`s, which get a field for each counter that they bring."""

import re
import urllib.parse
from collections.abc import Iterator
from typing import Any

import msgspec
import pydantic_core

from compiler_opt.results.fields import TIMES
from compiler_opt.results.model import BOOKKEEPING, Row, Sample, ShapeError, checked

COUNTER_LIMIT = 1000  # `load` gives every sample a cell for each.
_ROWS_IN_CACHE = 256
_NUMBER, _NO_NUMBER = float | None, bool | str | list[Any] | Row | None
_QUOTED_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")


class SampleReader:
    """Checks rows and makes samples of them.

    A field's first value says whether it is a counter. Then it may hold only numbers.
    """

    def __init__(self) -> None:
        self._types: dict[str, Any] = {}
        self._shape = _shape({})
        self._count = 0

    def read(self, rows: list[Any]) -> Iterator[list[Sample]]:
        """Yields blocks of samples from dicts or their JSON. A block's samples share a class."""
        for at in range(0, len(rows), _ROWS_IN_CACHE):
            yield (samples := self._block(rows[at : at + _ROWS_IN_CACHE]))
            self._count += len(samples)

    def _block(self, rows: list[Any]) -> list[Sample]:
        text = b"[%b]" % b",".join(rows) if isinstance(rows[0], msgspec.Raw) else None
        try:  # Mostly they have the fields of the rows before them.
            if text:
                return msgspec.json.decode(text, type=self._shape)
            return msgspec.convert(rows, self._shape)
        except msgspec.DecodeError:
            rows = pydantic_core.from_json(text) if text else rows
        self._learn(checked(rows, list[Row], "benchmarks", self._count))
        rows = [{_spelled(key): value for key, value in row.items()} for row in rows]
        return checked(rows, self._shape, "benchmarks", self._count)

    def _learn(self, rows: list[Row]) -> None:
        fields = {}
        for key, value in (item for row in rows for item in row.items()):
            if key not in BOOKKEEPING:
                if value is not None and key not in self._types:
                    is_number = key in TIMES or _is_number(value)
                    self._types[key] = _NUMBER if is_number else _NO_NUMBER
                fields[key] = self._types.get(key)
        if len(self._types) > COUNTER_LIMIT:
            raise ShapeError(f"it has more than the limit of {COUNTER_LIMIT} counters")
        self._shape = _shape(fields)


def as_row(sample: Sample) -> Row:
    row = msgspec.structs.asdict(sample)
    return {sample.names.get(key, key): value for key, value in row.items() if value is not None}


def _is_number(value: object) -> bool:
    """A number in quotes counts too, so that it is refused and not taken for a label."""
    if isinstance(value, str):
        return bool(_QUOTED_NUMBER.fullmatch(value))
    return isinstance(value, int | float) and not isinstance(value, bool)


def _spelled(key: str) -> str:
    """Escapes a key, since a Struct cannot have a field whose name JSON would escape."""
    return urllib.parse.quote(key) if re.search(r'["\\\0-\x1f]', key) else key


def _shape(types: dict[str, Any]) -> type[list[Sample]]:
    types = {"host": None, **types}  # It is a counter if it holds numbers.
    # A counter's name need not be an identifier.
    names = {key if key == "host" else f"field{at}": key for at, key in enumerate(types)}
    counters = {field: key for field, key in names.items() if types[key] is _NUMBER}
    row: Any = msgspec.defstruct(
        "Sample",
        [(field, types[key], None) for field, key in names.items()],
        bases=(Sample,),
        namespace={"names": names, "counters": counters},
        rename={field: _spelled(key) for field, key in names.items()},
        forbid_unknown_fields=True,
    )
    return list[row]
