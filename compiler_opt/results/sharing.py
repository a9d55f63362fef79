"""A result as it may be passed on: without local paths, host names or values of `environment`."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compiler_opt.results.private import DIGEST, digest, keep_local, read_local, without_paths

_Row = dict[str, Any]

_HOSTS = ("host", "host_name")
_PROSE = (
    "message",
    "output",
    "warnings",
    "not_simulated",
    "file",
)  # A program may have printed anything into these.
_BY_CASE = ("outputs", "library_calls", "library_instructions", "in_reps")
_NO_PATHS = ("name", "filter", "variant", "variants", *_BY_CASE)
_PIECE = 6  # Less of a secret would match by chance.
# A shorter value is replaced where it is a whole word. One such as 1 or true could be anything.
_SHORT = re.compile(r"(?!true|false)\S{4,5}", re.IGNORECASE)


def public(context: _Row, failures: list[_Row]) -> tuple[_Row, list[_Row]]:
    """Gives the context and failures without private values. Doing so twice changes nothing."""
    secrets = {each for each in _secrets(context) if each != digest(each)}
    shown = (part for each in secrets for part in DIGEST.sub("\0", without_paths(each)).split("\0"))
    pieces = {piece for each in shown for piece in _pieces(each)}
    words = sorted(filter(_SHORT.fullmatch, secrets))

    def cleaned(value: Any, key: str, is_secret: bool) -> Any:
        if key in _NO_PATHS and not is_secret:
            return value
        if isinstance(value, dict):
            return {name: cleaned(own, name, key == "environment") for name, own in value.items()}
        if isinstance(value, list):
            return [cleaned(each, key, is_secret) for each in value]
        if not isinstance(value, str):
            return value
        if is_secret or key in _HOSTS:
            return digest(value)
        shown = without_paths(value)
        return _without(pieces, words, shown) if key in _PROSE else shown

    return cleaned(context, "", False), cleaned(failures, "", False)


def _pieces(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1))


def _without(pieces: set[str], words: list[str], text: str) -> str:
    """A message quotes only a stretch of the output, which may cut a secret in two."""
    starts = [start for start, piece in enumerate(_pieces(text)) if piece in pieces]
    hidden = {start + offset for start in starts for offset in range(_PIECE)}
    for word in words:
        found = re.finditer(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text)
        hidden.update(at for each in found for at in range(*each.span()))
    hidden -= {at for each in DIGEST.finditer(text) for at in range(*each.span())}
    runs = itertools.groupby(range(len(text)), hidden.__contains__)
    parts = ((is_secret, "".join(text[at] for at in run)) for is_secret, run in runs)
    return "".join(digest(part) if is_secret else part for is_secret, part in parts)


def _secrets(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, own in value.items():
            is_secret = key == "environment" or name in _HOSTS
            yield from [own] if is_secret and isinstance(own, str) else _secrets(own, name)
    elif isinstance(value, list):
        for each in value:
            yield from _secrets(each, key)


def public_row(row: _Row) -> _Row:
    return row | {"host": digest(row["host"])} if isinstance(row.get("host"), str) else row


def keep_private(ours: _Row, shown: _Row, result: Path) -> _Row:
    """Stores beside the result what it takes to build again. Gives the field that leads there."""
    hidden = {key: ours[key] for key in ours if key != "executables" and ours[key] != shown[key]}
    if not hidden or "suite" not in ours or not (result.is_file() or not result.exists()):
        return {}
    return {"local": keep_local(result.resolve().parent, json.dumps(hidden).encode())}


def with_private(ours: _Row, result: Path) -> _Row:
    """`context.optbench` as it was before it was written, where its local part is at hand."""
    if "local" not in ours:
        return ours
    if hidden := read_local(result.resolve().parent, ours["local"]):
        return {**ours, **json.loads(hidden)}
    # Nothing may be run with digests in place of its environment.
    return {key: value for key, value in ours.items() if key != "suite"}
