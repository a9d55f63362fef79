"""Checks the shape of a parsed result file, so that later stages can rely on it."""

import re
import reprlib
from typing import Any

from compiler_opt.results.fields import BOOKKEEPING, NANOSECONDS, TIMES
from compiler_opt.results.model import FORMAT_VERSION, Row

_NUMBER = (int, float)
_NOUNS = {
    bool: "true or false",
    dict: "an object",
    float: "a number",
    int: "a whole number",
    list: "a list",
    str: "text",
}
_ROW_FIELDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("executable", "run_name", "run_type", "time_unit"), (str,)),
    **dict.fromkeys(("family_index", "per_family_instance_index"), _NUMBER),
    **dict.fromkeys(("error_occurred", "skipped"), (bool,)),
    **dict.fromkeys(("iterations", *TIMES), _NUMBER),
    "pair": (int,),
    "run": (int, str),
}
_QUOTED_NUMBER = re.compile(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?")


class ShapeError(Exception):
    """Says which part of the document is wrong, and what belongs there."""


def check_shape(document: Any) -> None:
    if not isinstance(document, dict) or document.get("benchmarks") is None:
        raise ShapeError('it is not an object with a "benchmarks" list')
    context = _field(document, "context", "", dict) or {}
    _check_context(_field(context, "optbench", "context.", dict) or {})
    _check_rows(_objects(document, "benchmarks"))
    for index, failure in enumerate(_objects(document, "failures")):
        for key in ("name", "executable", "status", "message"):
            _field(failure, key, f"failures[{index}].", str)


def is_newer(document: Any) -> bool:
    """Asked before any other check: a later format may have any shape."""
    try:
        return bool(document["context"]["optbench"]["format_version"] > FORMAT_VERSION)
    except (KeyError, TypeError):
        return False


def _field(owner: Row, key: str, where: str, *kinds: type) -> Any:
    """An optional field. Null means the same as absent."""
    value = owner.get(key)
    if value is not None and type(value) not in kinds:
        raise ShapeError(f"{where}{key} must be {_NOUNS[kinds[-1]]}, not {reprlib.repr(value)}")
    return value


def _objects(document: Row, key: str) -> list[Row]:
    items: list[Row] = _field(document, key, "", list) or []
    for index, item in enumerate(items):
        if type(item) is not dict:
            raise ShapeError(f"{key}[{index}] must be an object, not {reprlib.repr(item)}")
    return items


def _check_context(ours: Row) -> None:
    where = "context.optbench."
    _field(ours, "format_version", where, int)
    _field(ours, "complete", where, bool)
    _field(ours, "variant", where, str)
    _check_counters(ours, where)
    executables = _field(ours, "executables", where, dict) or {}
    for name in executables:
        executable = _field(executables, name, f"{where}executables.", dict) or {}
        _check_counters(executable, f"{where}executables.{name}.")
        for key in ("code_sha256", "same_code_as"):
            _field(executable, key, f"{where}executables.{name}.", str)


def _check_counters(owner: Row, where: str) -> None:
    counters = _field(owner, "counters", where, dict) or {}
    for name in counters:
        method = _field(counters, name, f"{where}counters.", dict) or {}
        for key in ("engine", "region", "event", "substitute", "unit"):
            _field(method, key, f"{where}counters.{name}.", str)
        for key in ("higher_is_better", "noisy"):
            _field(method, key, f"{where}counters.{name}.", bool)
        _field(method, "iterations", f"{where}counters.{name}.", int)


def _check_rows(rows: list[Row]) -> None:
    # A large file has few layouts of keys and types, so one row stands for all that share its own.
    layouts = {(*row, *map(type, row.values())): index for index, row in enumerate(rows)}
    numbers = {
        key
        for index in layouts.values()
        for key in rows[index]
        if type(rows[index][key]) in _NUMBER
    }
    for index in layouts.values():
        _check_row(rows[index], f"benchmarks[{index}].", numbers)

    units = {row.get("time_unit") for row in rows}
    for unit in units - {None, *NANOSECONDS}:
        raise ShapeError(f"time_unit must be ns, us, ms or s, not {reprlib.repr(unit)}")
    for index in layouts.values() if units != {None} else ():
        row = rows[index]
        if row.get("time_unit") is None and any(row.get(key) is not None for key in TIMES):
            raise ShapeError(f"benchmarks[{index}] has a time but no time_unit")


def _check_row(row: Row, where: str, numbers: set[str]) -> None:
    if _field(row, "name", where, str) is None:
        raise ShapeError(f"{where}name is missing")
    for key, value in row.items():
        if key in _ROW_FIELDS:
            _field(row, key, where, *_ROW_FIELDS[key])
        elif key not in BOOKKEEPING and (
            key in numbers or (isinstance(value, str) and _QUOTED_NUMBER.fullmatch(value))
        ):
            _field(row, key, where, *_NUMBER)
