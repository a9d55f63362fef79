from collections.abc import Callable, Sequence
from pathlib import Path

class Event:
    type: int
    config: int
    config1: int
    config2: int
    user: bool
    kernel: bool

class ModuleFacts:
    elf: bool
    dynamic: bool
    instrumented: bool
    loop_hooks: bool
    test_hooks: bool

class Isolation:
    FORK: Isolation
    PROCESS: Isolation
    NONE: Isolation

class Job:
    def __init__(
        self,
        *,
        guard: Path,
        runtime: Path,
        argv: list[bytes],
        environment: list[bytes],
        directory: Path,
        fixed_addresses: bool,
        count_blocks: bool,
        event_names: Sequence[str],
        events: Sequence[Event],
        cpus: Sequence[int],
        timeout: float,
    ) -> None: ...

def encode_event(name: str, /) -> Event | None: ...
def event_names() -> list[str]: ...
def probe_events(events: Sequence[Event], cpus: Sequence[int], /) -> int: ...
def inspect_module(path: Path, /) -> ModuleFacts: ...
def run_tool(
    guard: Path,
    argv: list[bytes],
    directory: Path,
    environment: list[bytes],
    on_line: Callable[[bytes], None],
    timeout: float,
    drop_stderr: bool,
    /,
) -> str: ...
def run_command(job: Job, samples: Path, on_case: Callable[[], None], /) -> None: ...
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
    samples: Path,
    on_case: Callable[[], None],
    /,
) -> None: ...
