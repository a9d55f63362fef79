from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

class Event:
    type: int
    config: int
    config1: int
    config2: int
    user: bool
    kernel: bool
    never_zero: bool

class ModuleFacts:
    elf: bool
    machine: str
    code_size: int
    block_table: int
    dynamic: bool
    instrumented: bool
    loop_hooks: bool
    test_hooks: bool
    unit_test_hooks: bool

class ElfFile:
    def __init__(self, path: Path, /) -> None: ...
    def header(self) -> tuple[int, int, int]: ...  # Type, machine, entry. Zeros if it is not ELF.
    def imports_by_chance(self) -> dict[str, int]: ...  # Each with its model.sample.Chance.
    # Of each: its address, and how many loads, stores and branches it is.
    def instructions(self, start: int, end: int, /) -> list[list[int]]: ...
    def segments(self) -> list[tuple[int, ...]]: ...
    # Name, flags, address, size, and contents that last only as long as this object.
    def sections(self) -> list[tuple[bytes, int, int, int, memoryview]]: ...
    def functions(self) -> list[tuple[str, int, str]]: ...  # Name, address, a local's source file.

class ZeroSection:
    def __init__(self, name: str, flags: int, size: int, symbol: str, /) -> None: ...

class BlockTable:
    def __init__(self, path: Path, /) -> None: ...
    # Each block's function, its address, and JSON for profiles_format.py, less `unknown` counters.
    # A call is external unless it goes to the `exports` of one of the modules that ran.
    def describe(
        self, ids: Sequence[int], unknown: Sequence[str], exports: Sequence[set[int]], /
    ) -> list[tuple[str, int, str]]: ...
    def exports(self) -> set[int]: ...
    def calls(self, symbol: str, /) -> bool: ...

class Isolation:
    FORK: Isolation
    PROCESS: Isolation
    NONE: Isolation

class Scope:
    PROCESS: Scope
    MARKS: Scope
    UNIT_TEST: Scope

class Rota:
    def __init__(self, seats: int, patient: bool, /) -> None: ...
    def busy_share(self) -> float | None: ...
    def leave(self, seat: int, /) -> None: ...
    def close(self) -> None: ...

class Job:
    def __init__(
        self,
        *,
        guard: Path,
        runtime: Path,
        emulator: list[bytes],
        callgrind: str,
        counters: Sequence[str],
        heap_padding: int,
        seat: tuple[Rota, int] | None,
        argv: list[bytes],
        environment: list[bytes],
        directory: Path,
        streams: list[bytes],
        exit_status: int | None,
        fixed_addresses: bool,
        count_blocks: bool,
        profile: bool,
        event_names: Sequence[str],
        events: Sequence[Event],
        cpus: Sequence[int],
        own_paths: list[bytes],
        timeout: float,
        trace: str,
        is_serial: bool,
        braked: bool,
    ) -> None: ...

class Stop:
    def obey(self) -> None: ...  # In the calling thread.
    def ask(self) -> None: ...

class WaitingBenchmark:
    pid: int
    def __init__(self, job: Job, names: Sequence[str], chosen: Sequence[int], /) -> None: ...
    def list(self, in_fork: bool, /) -> bytes: ...
    def run(
        self,
        job: Job,
        names: Sequence[str],
        chosen: Sequence[int],
        iterations: int,
        case_iterations: Mapping[int, int],
        in_fork: bool,
        samples: Path,
        on_case: Callable[[], None],
        /,
    ) -> None: ...

def encode_event(name: str, /) -> Event | None: ...
def event_names() -> list[str]: ...
def probe_events(events: Sequence[Event], cpus: Sequence[int], /) -> int: ...
def probe_machine(cpus: Sequence[int], /) -> tuple[bool, list[int]]: ...
def inspect_module(path: Path, /) -> ModuleFacts: ...
def write_zero_object(path: Path, machine: int, sections: Sequence[ZeroSection], /) -> None: ...
def parse_arguments(words: list[bytes], /) -> list[tuple[str, list[bytes], list[bytes]]]: ...
def without_back_end_options(words: list[bytes], /) -> list[bytes]: ...
def source_languages() -> dict[str, str]: ...  # By suffix.
def jobs_in(printed: str, /) -> list[list[str]]: ...  # What a driver has printed for -###.
def response_file(words: list[bytes], /) -> bytes: ...
def demangle(name: str, /) -> str: ...
def dropped_functions(modules: Sequence[Path], /) -> list[str]: ...
def probe_sandbox(guard: Path, /) -> tuple[bool, bool]: ...  # Fixed addresses, watched tasks.
def run_tool(
    guard: Path,
    argv: list[bytes],
    directory: Path,
    environment: list[bytes],
    on_line: Callable[[bytes], None],
    timeout: float,
    drop_stderr: bool,
    notes: bytes,
    has_steps: bool,
    /,
) -> str: ...
def digest_without_times(text: bytes) -> str: ...
def run_command(job: Job, scope: Scope, mark: str, samples: Path, /) -> None: ...
def run_gtest(
    job: Job,
    names: Sequence[str],
    chosen: Sequence[int],
    isolation: Isolation,
    has_regions: bool,
    threads: int,
    samples: Path,
    on_case: Callable[[], None],
    /,
) -> int: ...
def run_google_benchmark(
    job: Job,
    names: Sequence[str],
    chosen: Sequence[int],
    iterations: int,
    case_iterations: Mapping[int, int],
    slice_iterations: Mapping[int, int],
    runs: int,
    watches_loops: bool,
    samples: Path,
    on_case: Callable[[], None],
    /,
) -> None: ...
