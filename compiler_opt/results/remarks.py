"""Reasons and warnings as data. report/wording.py has the words of each kind."""

from typing import Any, NamedTuple

import msgspec


class Remark(msgspec.Struct, frozen=True):
    kind: str
    facts: tuple[Any, ...] = ()


class Count(NamedTuple):
    number: int
    noun: str = "case"


def remark(kind: str, *facts: object) -> Remark:
    return Remark(kind, facts)
