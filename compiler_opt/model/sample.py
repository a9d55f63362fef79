"""What one run of a case gave."""

import dataclasses
import enum
from typing import Any, NotRequired, TypedDict


class Chance(enum.IntEnum):
    """What could have made another run differ, as in cpp/binary/chance.h."""

    NONE = 0
    EACH_RUN = 1
    EACH_SECOND = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Sample:
    values: dict[str, Any]  # The fields of its row in the result.
    run: str  # New at every start of optbench, so that no pair spans a break.
    host: str | None = None
    midway: bool = False  # Its process left out cases that had finished before a break.
    printed: int | None = None  # A hash of its output, where nothing else checks that.
    chance: int = Chance.NONE


class Failure(TypedDict):
    status: str  # failed, crashed, timeout, wrong_output, skipped or missing.
    message: str
    output: NotRequired[str]
