"""What a harness is: the way an executable lists and runs its cases."""

import abc
import dataclasses
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from compiler_opt import _core
from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.engines.valgrind import find_callgrind
from compiler_opt.harnesses.outcome import (
    Outcome,
    Receive,
    decode_line,
    encode_line,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.shared_set_up import SharedSetUp
from compiler_opt.model.layout import Layout
from compiler_opt.model.options import USUAL_ITERATIONS, Options
from compiler_opt.results.model import Failure
from compiler_opt.support import process
from compiler_opt.toolchain.emulation import emulated_runtime

UNCOUNTED = Pass("none", default_repetitions=1)

# These differ from one shell or call to the next, so no count would ever be used twice.
_OF_THE_MOMENT = re.compile(
    rb"(_|OLDPWD|SHLVL|STY|WINDOWID|TMUX\w*|SSH_(CLIENT|CONNECTION|TTY)|\w+_SESSION_ID"
    rb"|PYTEST_CURRENT_TEST|OPTBENCH_(CACHE_SIZE|REPLAY))="
)


def steady_environment(changes: Mapping[str, str]) -> list[bytes]:
    named = tuple(os.fsencode(f"{name}=") for name in changes)
    entries = process.environment(changes)
    return [each for each in entries if each.startswith(named) or not _OF_THE_MOMENT.match(each)]


@dataclasses.dataclass(frozen=True)
class Limits:
    iterations: int = USUAL_ITERATIONS
    min_time: float = Options.min_time
    timeout: float = Options.timeout
    num_threads: int = Options.num_threads
    isolation: str = Options.isolation


@dataclasses.dataclass(frozen=True)
class Slices:
    iterations: Mapping[int, int]  # The iterations of one slice, by the case's index.
    turns: int  # A turn has two slices.


@dataclasses.dataclass(frozen=True)
class Request:
    """One pass over some of a program's cases."""

    program: Program
    cases: Sequence[str]
    chosen: Sequence[int]  # Indices into `cases`.
    counting: Pass
    limits: Limits
    samples: Path = Path()  # Gets a line of JSON a case, as harnesses/outcome.py describes.
    on_case: Callable[[], None] = lambda: None
    profile: bool = False  # Whether each line is to say where the counts arose, as "profile".
    layout: Layout | None = None  # Whoever runs the request puts it in place.
    slices: Slices | None = None  # Each line then has their times, as "slices".
    seat: tuple[_core.Rota, int] | None = None  # Its place among variants that take turns.
    is_serial: bool = False  # Whether it is known to need one CPU only, and is pinned to one.
    case_iterations: Mapping[int, int] = dataclasses.field(default_factory=dict)  # By index.
    trace: Trace | None = None  # Whoever runs the request records its files here.
    shared_set_up: SharedSetUp | None = None  # Without one, each run starts the program afresh.
    unhashed: Sequence[bytes] = ()  # The hash of its output leaves these out.

    def report(self, index: int, outcome: Outcome) -> None:
        with self.samples.open("ab") as log:
            log.write(encode_line(index, outcome))
        self.on_case()

    def job(
        self, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> _core.Job:
        """Describes the run to the C++. `arguments` are added, and `environment` replaces."""
        program, counting = self.program, self.counting
        # A user would start it so, and then argv[0] is the same in every build.
        path = (
            f"./{program.path.name}" if program.path.parent == program.directory else program.path
        )
        variables, layout = dict(environment or program.environment), self.layout
        if layout:  # A machine for benchmarks often has address randomisation off.
            variables.setdefault("OPTBENCH_PADDING", "." * layout.heap_padding)
        streams = (program.stdin, program.stdout, program.stderr)
        argv = [os.fspath(word) for word in (path, *program.arguments, *arguments)]
        notes = ""
        if trace := Trace.current():
            notes = trace.add_job(bool(counting.counters), [*argv, *variables.values()])
            if program.stdin:
                trace.add_input(program.stdin)
            for output in filter(None, streams[1:]):
                trace.add_output(output)
        return _core.Job(
            guard=process.native_file("optbench-guard"),
            runtime=emulated_runtime()
            if program.emulator
            else process.native_file(counting.runtime),
            emulator=list(map(os.fsencode, program.emulator)),
            callgrind=find_callgrind() if counting.simulated else "",
            counters=[counter.source for counter in counting.counters],
            heap_padding=layout.heap_padding if layout else 0,
            seat=self.seat,
            argv=list(map(os.fsencode, argv)),
            environment=(steady_environment if counting.traced else process.environment)(variables),
            directory=program.directory,
            streams=[os.fsencode(path or "") for path in streams],
            exit_status=program.exit_status,
            # Counts must not depend on the layout, whereas times should be drawn from many.
            fixed_addresses=not counting.timed and not layout,
            count_blocks=counting.instrumented,
            profile=self.profile,
            event_names=list(counting.events),
            events=list(counting.events.values()),
            cpus=counting.cpus,
            own_paths=[bytes(program.root), bytes(program.root.resolve()), *self.unhashed],
            timeout=self.limits.timeout,
            trace=notes,
            is_serial=self.is_serial,
            braked=counting.braked,
        )


class Harness(abc.ABC):
    name: str
    has_cases = True  # False for a program that may do anything when it is run.
    lists_all_its_code = False  # Whether the program's file changes with all that it runs.
    # Whether it measures through Request.job() alone, from any thread. Its steady counts are then
    # taken on all cores, and cached.
    traceable = False
    ignores_a_debugger = False  # It looks for one, but that changes nothing in how we run it.

    @abc.abstractmethod
    def recognises(self, program: Program) -> bool: ...

    @abc.abstractmethod
    def region(self, program: Program) -> str:
        """The part of a case that counts: loop, test or process."""

    def why_not_countable(self, program: Program) -> str | None:
        """Why no engine can find the region in this program. Time may still be measured."""
        return None

    def can_split(self, program: Program, limits: Limits, at_once: bool) -> bool:
        """Whether its cases can be run a few at a time: in turn, or `at_once` on a cluster."""
        return True

    def shares_a_process(self, limits: Limits) -> bool:
        """Whether a case can leave something behind for the next."""
        return False

    def interleaves(self, program: Program, case: str) -> Literal["slices", "whole"] | None:
        """How the case can be timed while other variants run on its CPU."""
        return None

    def check(self, request: Request) -> list[Failure]:
        """Failures of the whole program that measuring these cases would not show."""
        return []

    def describe(self, program: Program) -> dict[str, Any]:
        """Further fields for the program's entry in the result's context."""
        return {}

    @abc.abstractmethod
    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        """The names of its cases, in the program's order. Raises CannotListError."""

    def list_for(self, request: Request) -> list[str]:
        """Lists the cases for a `request` that is like those to follow, but has none yet."""
        return self.list_cases(request.program, request.limits)

    @abc.abstractmethod
    def run(self, request: Request) -> None:
        """Appends a line to `request.samples` for each case, and calls `request.on_case`."""

    def follow(self, request: Request, receive: Receive) -> None:
        """Runs the request, and hands over each outcome as it comes."""
        # The file has no name, so that a kill leaves nothing behind.
        with tempfile.TemporaryFile() as log:

            def read_new() -> None:
                for line in log:
                    if not line.endswith(b"\n"):
                        log.seek(-len(line), os.SEEK_CUR)
                        break
                    receive(*decode_line(line))

            path = Path(f"/proc/{os.getpid()}/fd/{log.fileno()}")
            for part in _by_process(request):
                self.run(dataclasses.replace(part, samples=path, on_case=read_new))
            read_new()

    def collect(self, request: Request) -> list[tuple[int, Outcome]]:
        """Runs the request, and gives each outcome with its case's index."""
        found: list[tuple[int, Outcome]] = []
        self.follow(request, lambda index, outcome: found.append((index, outcome)))
        return found


def _by_process(request: Request) -> list[Request]:
    """Splits it into one request a case, if what is measured belongs to a whole process."""
    if not request.counting.of_process:
        return [request]
    limits = dataclasses.replace(request.limits, isolation="process")
    alone = dataclasses.replace(request, limits=limits, shared_set_up=None)
    return [dataclasses.replace(alone, chosen=[index]) for index in request.chosen]


class CannotListError(Exception):
    def __init__(self, output: process.Output) -> None:
        super().__init__(f"listing its cases failed: {output.failure}")
        crashed = output.failure.startswith("SIG")
        self.status = (
            "timeout" if output.failure == "timeout" else "crashed" if crashed else "failed"
        )
        self.output = output.text[-600:].rstrip()


def run_for_listing(
    program: Program, flags: Sequence[str], limits: Limits, *, may_fail: bool = False
) -> str:
    """The program's stdout alone. Its stderr could land in the middle of a name."""

    def attempt(drop_stderr: bool) -> process.Output:
        return process.capture(
            [*program.emulator, program.path, *program.arguments, *flags],
            cwd=program.directory,
            env=program.environment,
            timeout=limits.timeout,
            drop_stderr=drop_stderr,
        )

    output = attempt(drop_stderr=True)
    if output.ok or may_fail:
        return output.text
    if output.failure != "timeout":
        output = process.Output(attempt(drop_stderr=False).text, output.failure)
    raise CannotListError(output)
