"""Makes test descriptions: of all that an executable lists, and of the tests that pass."""

import collections
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import msgspec

from compiler_opt.engines.base import Pass
from compiler_opt.engines.choose import CannotCountError, announce, plan_passes
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.harnesses.base import UNCOUNTED, CannotListError, Limits
from compiler_opt.harnesses.gtest import GoogleTest
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.selection import select
from compiler_opt.measuring.engine_limits import unusable_for_program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.settings import Measurement
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM
from compiler_opt.results.model import Result
from compiler_opt.suites.build import Build
from compiler_opt.suites.chromium.descriptions import Description
from compiler_opt.support import console
from compiler_opt.support.files import scratch_folder

_HARDWARE_JITTER_PERCENT = 0.1  # Interrupts add to a hardware count, even of instructions.


@dataclasses.dataclass(frozen=True)
class Steadiness:
    """How much a test's count may differ between runs."""

    counter: str = "instructions"
    percent: float | None = None  # None: as little as the engine allows.


def list_tests(executable: Path, limits: Limits) -> Description:
    with scratch_folder(Path.cwd()) as directory:
        cases = _cases(Program(executable.name, executable, directory), limits)
    return Description(executable.name, tuple(cases))


def filter_tests(
    description: Description, executable: Path, settings: Measurement, steady: Steadiness | None
) -> tuple[Description, dict[str, str]]:
    """Gives the tests that pass, and why each other is dropped. `executable` may be its folder."""
    if executable.is_dir():
        executable /= description.executable
    elif executable.name != Path(description.executable).name:
        console.warn(f"The description is of {description.executable}, not {executable.name}.")
    with scratch_folder(Path.cwd()) as directory:
        program = description.program(executable, directory)
        cases = _cases(program, settings.limits)
        selected = select(cases, description.tests)
        names = [*(cases[index] for index in selected.indices), *selected.missing_names]
        passes = [_counting_pass(program, steady) if steady else UNCOUNTED]
        built = BuiltVariant({}, {passes[0].role: Build([program], {}, {})}, None)
        (result,) = sample([built], passes, settings)

    dropped = {
        name: f"{each['status']}{' after it passed' * ('after' in each)}: {each['message']}"
        for each in result.failures
        for name in each.get("after", [each["name"]])
    }
    if WHOLE_PROGRAM in dropped:
        raise OptbenchError(f"{executable} {dropped[WHOLE_PROGRAM]}")
    if steady:
        dropped = dict(_varying(result, passes[0], steady)) | dropped
    passed = {row["name"] for row in result.benchmarks}
    dropped |= {name: "did not run" for name in names if name not in passed and name not in dropped}
    kept = tuple(name for name in names if name not in dropped)
    return msgspec.structs.replace(description, tests=kept), dropped


def _cases(program: Program, limits: Limits) -> list[str]:
    harness = GoogleTest()
    if not harness.recognises(program):
        raise UsageError(f"{program.path} is not a gtest executable. Name one that is.")
    try:
        return harness.list_cases(program, limits)
    except CannotListError as error:
        raise OptbenchError(f"{program.path}: {error}\n{error.output}".rstrip()) from None


def _counting_pass(program: Program, steady: Steadiness) -> Pass:
    try:
        (counting,) = plan_passes([steady.counter], "auto", unusable_for_program(program))
    except CannotCountError as error:
        raise UsageError(
            f"{error}\nTo find the tests whose counts vary, name the instrumented executable that "
            "a run leaves (as in out/Release-instrumented), or a --counter that works here."
        ) from None
    if counting.timed:
        raise UsageError("Times always vary. Name a --counter that counts, such as instructions.")
    announce([counting])
    return dataclasses.replace(counting, default_repetitions=3)


def _varying(result: Result, counting: Pass, steady: Steadiness) -> Iterator[tuple[str, str]]:
    percent = steady.percent
    if percent is None:
        percent = 0 if counting.instrumented else _HARDWARE_JITTER_PERCENT
    counter = counting.counters[0].name
    counts = collections.defaultdict(list)
    for row in result.benchmarks:
        counts[row["name"]].append(row[counter])
    for name, values in counts.items():
        low, high = min(values), max(values)
        if high - low > low * percent / 100:
            yield name, f"varies: {counter} from {low:,.0f} to {high:,.0f}"
