"""What one run of a case gave: a reading or a failure. Harnesses write each as a line of JSON."""

import enum
import json
from collections.abc import Callable

import msgspec

from compiler_opt.errors import OptbenchError
from compiler_opt.results.call_graph import RawGraph
from compiler_opt.results.model import Failure, Row
from compiler_opt.support.files import decode_output

WHOLE_PROGRAM_INDEX = -1  # The index of a failure that belongs to no one case.

# Among the times, if `real_time` leaves out what other processes took. No result shows it.
WALL_TIME = "optbench wall time"

Numbers = dict[str, int | float]


class Chance(enum.IntEnum):
    """What could have made another run differ, as in cpp/binary/chance.h."""

    NONE = 0
    EACH_RUN = 1
    CLOCK = 2
    EACH_SECOND = 3


class Reading(msgspec.Struct, omit_defaults=True, gc=False):
    """The measurements of a run that succeeded. Times are in nanoseconds."""

    iterations: int | float | None = None
    counts: Numbers = {}  # Per iteration.
    in_reps: Numbers = {}  # The part of Callgrind's counts that is rounds of `rep`, if any.
    times: Numbers = {}  # Per iteration, with any rates that the benchmark reports.
    seconds: float = 0  # How long the counted region took, with its pauses. It is only a guide.
    profile: dict[str, list[int]] | None = None  # By module: a block, its executions, and so on.
    graph: RawGraph | None = None  # What a simulation has in its place.
    printed: int | None = None  # A hash of the output, where nothing else checks that.
    printed_without_times: str = ""  # As in cpp/session/without_times.h.
    chance: Chance | None = None  # None if the engine cannot tell.
    # From the exact engine: hashes of an iteration's calls to each function without counters, and
    # of those functions' names alone. Both are 0 if no call can have left instrumented code.
    calls: int | None = None
    callees: int | None = None
    warning: str | None = None
    exit_status: int | None = None
    regions: list[str] = []  # Those of optbench.h that the program entered.
    timed_regions: dict[str, "Reading"] = {}  # By name, if one run timed several.
    slices: list[Numbers] = []  # The times of each, if the variants took turns.
    set_up: float = 0  # How long a slice takes to start.
    waited: float = 0  # How long an iteration of the slices slept, on average.

    # The harness leaves the rest to the schedule.
    own_instructions: float = 0  # Those outside libraries, whether they were asked for or not.
    cold_cost: float = 0  # The share of the time that other variants' use of the caches added.
    reference: list[int] = []  # The times of fixed work just before, as in cpp/pmu/sibling.h.
    load: float = 0  # How many other tasks wanted each CPU just before.
    busy_sibling: bool | None = None  # Whether another thread was using the core.
    host: str | None = None  # The cluster's worker that took it.
    run: str | None = None  # New at every start of optbench, so that no pair spans a break.
    midway: bool = False  # Its process left out cases that had finished before a break.


Outcome = Reading | Failure
Receive = Callable[[int, Outcome], None]  # Gets a case's index and its outcome.


def encode_line(index: int, outcome: Outcome) -> bytes:
    # Unlike msgspec's, this JSON takes paths that are not UTF-8.
    fields = {"case": index, **msgspec.to_builtins(outcome)}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"


def outcome_of(fields: Row) -> Outcome:
    if "status" in fields:
        return msgspec.convert(fields, Failure)
    return msgspec.convert(fields, Reading)


def decode_line(line: bytes) -> tuple[int, Outcome]:
    try:
        fields = json.loads(line)
        return msgspec.convert(fields, _Line).case, outcome_of(fields)
    except (ValueError, msgspec.ValidationError) as error:
        shown = decode_output(line[:200]).strip()
        raise OptbenchError(
            f"A harness wrote a line that is no outcome ({error}): {shown}"
        ) from None


class _Line(msgspec.Struct):
    case: int
