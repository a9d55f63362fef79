"""The result format, which docs/results.md explains.

Every field that optbench writes is declared here, but for counters, which the user names. Null
means the same as absent. Other tools' fields are kept, and not checked.
"""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypedDict, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from compiler_opt.results.fields import is_time, spelling
from compiler_opt.results.sharing import keep_private, public, public_row
from compiler_opt.support.files import write_atomically

FORMAT_VERSION = 2  # Version 1 had local paths, host names and `environment` in plain text.
FILE_START = rb'\{"context": \{(\n.*?)?\n "optbench": \{\n'  # A pattern for what `write` writes.

# Starts the digest of an answer from which times were left out. After a colon comes a digest of
# each of those, with commas between them. It is empty for one that varied.
WITHOUT_TIMES = "~"
NO_CALLS = "none"  # In `library_calls`.

Row = dict[str, Any]
Case = tuple[str, str]  # The executable and the name.
_Shape = TypeVar("_Shape")


class Method(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a counter was measured."""

    engine: str | None = None
    region: str | None = None
    event: str | None = None
    substitute: str | None = None
    unit: str | None = None
    higher_is_better: bool | None = None
    automatic: Any = None
    noisy: bool | None = None
    iterations: int | None = None  # Set if they are fixed. 0 leaves their number to the rows.
    blind_to_prebuilt: bool | None = None  # It counts the blocks of instrumented code.
    definition: int | None = None  # Rises from 1 whenever what is counted is corrected.
    weights: dict[str, int | float] | None = None  # Set for a weighted sum of block counters.


class WrittenFile(msgspec.Struct, frozen=True):
    file: str  # From the folder that the command ran in, or else without its folder.
    digest: str | None  # None if it differs from run to run.


class Executable(msgspec.Struct, omit_defaults=True):
    """An entry of `context.optbench.executables`."""

    sha256: str | None = None
    code_sha256: str | None = None  # Covers its libraries, and leaves out where it was built.
    harness: Any = None
    instrumented_sha256: Any = None
    ir_sha256: str | None = None  # Of all its IR before code generation, and its uncounted code.
    block_table: int | None = None  # The version that it was instrumented with.
    profile_sha256: str | None = None
    counters: dict[str, Method | None] | None = None  # Only if they differ from the run's.
    same_code_as: str | None = None  # The variant whose samples stand for it.
    counted: str | None = None  # When its counts were taken, if they are from the cache.
    outputs: dict[str, str | None] | None = None  # A digest by case, or None if it varies.
    written: dict[str, list[WrittenFile]] | None = None  # By case.
    # By case, a digest of how often it called each function without counters.
    library_calls: dict[str, str] | None = None
    library_instructions: dict[str, float] | None = None  # By case: the total less its own.
    in_reps: dict[str, dict[str, float]] | None = None  # By case and counter: rounds of `rep`.
    not_simulated: str | None = None  # Why some cases lack the total that they need.
    # How many layouts its times and perf events were drawn from. Absent is 1.
    layouts: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    interleaved: dict[str, float] | None = None  # What sharing the CPU cost each case.
    warnings: list[str] | None = None
    # The rest describe a runtime of the wasm suite.
    command: Any = None
    version: Any = None
    v8_flags: Any = None
    settings: Any = None
    work: Any = None

    @property
    def counts_corrected(self) -> bool:
        """Whether its spills, reloads and external_calls have their second definition."""
        return (self.block_table or 0) >= 3

    def asks_the_same(self, other: "Executable", case: str) -> bool:
        """Whether the two provably ask the same work of libraries in that case."""
        calls = (self.library_calls or {}).get(case)
        if calls is None or calls != (other.library_calls or {}).get(case):
            return False
        digests = ((self.ir_sha256, other.ir_sha256), (self.code_sha256, other.code_sha256))
        return calls == NO_CALLS or any(a and a == b for a, b in digests)


class CompilerUsed(TypedDict, total=False):
    path: str | None
    version: str | None
    sha256: str | None


class RevisionUsed(TypedDict, total=False):
    name: str | None  # As the user gave it. The working tree has none.
    commit: str | None
    modified: bool | None  # Whether the working tree differs from that commit.


class AdvisorUsed(TypedDict, total=False):
    mode: str | None
    model: str | None
    model_sha256: str | None
    mock: bool | None
    decisions: int | None  # How many it made, if it was served.


class SettingsUsed(TypedDict, total=False):
    """The options of model/options.py, and how they worked out."""

    counters: list[str] | None
    engine: str | None
    filter: str | None
    repetitions: int | None
    iterations: int | None
    min_time: float | None
    timeout: float | None
    num_threads: int | None
    isolation: str | None
    precision: float | None
    time_budget: float | None
    simulation_budget: float | None
    warmup: int | None
    layouts: int | None
    pin: bool | None
    measure_same_code: bool | None
    fewer_if_heavy: bool | None  # Whether each case has its own number of iterations.
    stopped_by: str | None  # repetitions, precision, time_budget or limit.
    # A result from the wasm suite's page also has these.
    warmup_iterations: int | None
    warmup_time: float | None


class Peaks(TypedDict, total=False):
    """What one core of the machine can do at best."""

    vector_bits: int
    flops_per_second: dict[str, float]  # By the bits of a number.
    bytes_per_second: dict[str, float]  # By the bytes that are streamed.


class Run(msgspec.Struct, omit_defaults=True):
    """`context.optbench`. Other tools' files have none, which reads as an empty one."""

    format_version: int | None = None
    version: str | None = None
    cpu: Any = None
    cpu_model: str | None = None
    kernel: str | None = None
    run: Any = None
    complete: bool | None = None
    resumed_samples: int | None = None
    counters: dict[str, Method | None] | None = None
    variant: str | None = None
    variants: list[str] | None = None
    suite: Row | None = None  # Its table in the config.
    arguments: list[str] | None = None  # Those of `optbench measure`'s executable.
    revision: RevisionUsed | None = None
    compiler: CompilerUsed | None = None
    flags: list[str] | None = None
    advisor: AdvisorUsed | None = None
    inliner: AdvisorUsed | None = None
    priority: AdvisorUsed | None = None
    parameters: Row | None = None  # The keyword arguments of its policies.
    settings: SettingsUsed | None = None
    executables: dict[str, Executable | None] | None = None
    busy_sibling: float | None = None  # The share of the timing in which the core was shared.
    # For each piece of fixed work between the cases: its nanoseconds, and their relative error.
    machine_speed: dict[str, tuple[float, float]] | None = None
    # How many other tasks wanted each CPU, on average, where that may have added to a time.
    load: Annotated[float, msgspec.Meta(ge=0)] | None = None
    peaks: Peaks | None = None
    local: str | None = None  # The key to what results/sharing.py kept back.

    def executable(self, name: str | None) -> Executable:
        return (name is not None and (self.executables or {}).get(name)) or Executable()

    def method(self, counter: str, executable: str | None = None) -> Method:
        """How the counter was measured in that executable, with every trait filled in."""
        fields: Row = {"engine": "time", "region": "loop"} if is_time(counter) else {}
        counter = "time" if counter == "cpu_time" else counter  # They come from one run.
        for methods in filter(None, (self.counters, self.executable(executable).counters)):
            own = asdict(methods.get(spelling(counter, methods) or "") or Method())
            fields |= {key: value for key, value in own.items() if value is not None}
        return _migrated(Method(**fields))


class Context(msgspec.Struct):
    """`context` as optbench writes it."""

    date: str
    host_name: str
    num_cpus: int | None
    optbench: Run


def _migrated(method: Method) -> Method:
    """Fills in the traits that release 0.1.0 left to be told from the engine's name."""
    if method.noisy is None:
        method = replace(method, noisy=method.engine not in ("exact", "valgrind"))
        if method.engine in ("exact", "valgrind", "perf") and method.region != "executable":
            method = replace(method, iterations=method.iterations or 0)
    if method.blind_to_prebuilt is None:
        method = replace(method, blind_to_prebuilt=method.engine == "exact")
    return replace(method, definition=method.definition or 1, automatic=bool(method.automatic))


class Sample(msgspec.Struct, omit_defaults=True, gc=False):
    """A row of `benchmarks`. Every other number in it is a counter."""

    name: str
    executable: str | None = None
    run: int | str | None = None
    pair: Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)] | None = None
    iterations: float | None = None
    time_iterations: Any = None
    time_unit: str | None = None
    busy_sibling: bool | None = None  # Whether another thread was using the core.
    host: Any = None  # On a cluster, the worker. In other tools' files it may be a counter.
    # The rest are Google Benchmark's.
    run_name: str | None = None
    run_type: str | None = None
    family_index: float | None = None
    per_family_instance_index: float | None = None
    error_occurred: bool | None = None
    skipped: bool | None = None
    error_message: Any = None
    skip_message: Any = None
    aggregate_name: Any = None
    aggregate_unit: Any = None
    complexity_n: Any = None
    label: Any = None
    repetition_index: Any = None
    repetitions: Any = None
    threads: Any = None

    # A subclass's further fields, and those that are counters, with their names in the file.
    names: ClassVar[dict[str, str]] = {}
    counters: ClassVar[dict[str, str]] = {}


# The fields of a row that are never counters.
BOOKKEEPING = frozenset(Sample.__struct_fields__) - {"host"}


class Failure(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a case gave no sample. It gets its name and executable when it goes into `failures`."""

    name: str | None = None
    executable: str | None = None
    status: str | None = None  # failed, crashed, timeout, wrong_output, skipped or missing.
    message: str | None = None
    output: str | None = None  # The end of what the program printed.
    after: list[str] | None = None  # Tests whose own process failed once they had passed.
    host: str | None = None


class ShapeError(Exception):
    """Says which part of a result is wrong, and what belongs there."""


def checked(value: object, shape: type[_Shape], where: str, first: int = 0) -> _Shape:
    """Converts the value, which errors call `where`. A slice of a list starts at `first`."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").replace(" | null", "").partition(" - at $")
        if first:
            index, _, rest = path[1:].partition("]")
            path = f"[{first + int(index)}]{rest}"
        raise ShapeError(f"{where}{path}: {problem[0].lower()}{problem[1:]}") from None


def as_builtins(value: object) -> Any:
    """Turns a value into what JSON takes. Users' code may have put NumPy's floats in it."""
    return msgspec.to_builtins(value, enc_hook=float)


def run_of(context: object) -> Run:
    ours = checked(context, Row, "context").get("optbench")
    return Run() if ours is None else checked(ours, Run, "context.optbench")


def case_of(row: Row) -> Case:
    """The case of a sample or a failure. A failure without a name is that of a whole executable."""
    return row.get("executable") or "", row.get("name") or ""


@dataclasses.dataclass
class Result:
    """One variant's measurements."""

    context: dict[str, Any]
    benchmarks: list[Row]
    failures: list[Row]

    def by_case(self) -> dict[Case, list[Row]]:
        rows: dict[Case, list[Row]] = {}
        for row in self.benchmarks:
            rows.setdefault(case_of(row), []).append(row)
        return rows

    def public(self) -> "Result":
        context, failures = public(self.context, self.failures)
        return Result(context, list(map(public_row, self.benchmarks)), failures)

    def write(self, path: Path) -> None:
        """Writes what may be passed on. The rest goes into a hidden folder beside it."""
        encode = json.JSONEncoder(allow_nan=False).encode

        # A row a line: readable, and json's indent option is many times slower.
        def lines(rows: list[Row]) -> str:
            return ",".join("\n  " + encode(row) for row in rows)

        run_of(self.context)
        checked(self.benchmarks, list[Sample], "benchmarks")
        checked(self.failures, list[Failure], "failures")
        shown = self.public()
        if ours := shown.context.get("optbench"):
            ours |= keep_private(self.context["optbench"], ours, path)
        write_atomically(
            path,
            f'{{"context": {json.dumps(shown.context, indent=1, allow_nan=False)},\n'
            f'"benchmarks": [{lines(shown.benchmarks)}],\n'
            f'"failures": [{lines(shown.failures)}]}}\n',
        )
