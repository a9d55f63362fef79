"""Google Benchmark 1.7 to 1.9. The region is the timed loop."""

import difflib
import itertools
import json
import operator
import random
import re
import tempfile
import time
from typing import Literal

from compiler_opt import _core
from compiler_opt.harnesses.base import CannotListError, Harness, Limits, Request, run_for_listing
from compiler_opt.harnesses.program import Program, contains
from compiler_opt.harnesses.shared_set_up import SharedSetUp
from compiler_opt.support import process
from compiler_opt.support.files import decode_output

_OWN_RULES = re.compile(r"/(repeats|min_time|min_warmup_time|threads):|/manual_time")


class GoogleBenchmark(Harness):
    name = "google-benchmark"
    traceable = True

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}  # By listing: variants mostly print the same one.

    def recognises(self, program: Program) -> bool:
        return program.contains(b"[--benchmark_list_tests=")

    def region(self, program: Program) -> str:
        return "loop"

    def why_not_countable(self, program: Program) -> str | None:
        if not program.takes_runtime:
            return f"{program.name} is linked with -static; link it without"
        if not any(facts.loop_hooks for facts in program.facts):
            return (
                f"the timed loop of {program.name} cannot be found; that needs an executable "
                "that is not stripped and did not inline Google Benchmark by LTO"
            )
        return None

    def shares_a_process(self, limits: Limits) -> bool:
        return True

    def interleaves(self, program: Program, case: str) -> Literal["slices", "whole"] | None:
        """Its name says if it sets its own iterations, runs, threads or clock."""
        if _OWN_RULES.search(case) or self.why_not_countable(program):
            return None
        return "whole" if "/iterations:" in case else "slices"

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        flags = ["--benchmark_list_tests=true", "--benchmark_format=console"]
        listing = run_for_listing(program, [*flags, "--benchmark_filter=."], limits)
        if listing not in self._names:
            # A main() may well treat "no benchmarks" as an error.
            nothing = [*flags, "--benchmark_filter=^$"]
            chatter = run_for_listing(program, nothing, limits, may_fail=True)
            if lines := without_chatter(listing, chatter):
                # It runs nothing, unless a name has a line break.
                broken = _reported(program, limits, "--benchmark_filter=\n", may_fail=True)
                self._names[listing] = _joined(lines, broken)
            else:  # It ignores the filter, as when main() sets one.
                names = _reported(program, limits)
                lines = _joined(listing.split("\n"), names)
                self._names[listing] = [line for line in lines if line in names]
        return list(self._names[listing])

    def list_for(self, request: Request) -> list[str]:
        if (shared_set_up := self._shared_set_up(request)) and not _buffers_cout(request.program):
            started = time.monotonic()
            waiting = shared_set_up.ready(self._job(request), [], [])
            *lines, count = decode_output(waiting.list(shared_set_up.forks)).split("\n")
            if lines and count == str(len(lines)):
                return lines
            shared_set_up.drop()
            if time.monotonic() - started > request.limits.timeout:
                raise CannotListError(process.Output("", "timeout"))
        return super().list_for(request)

    def run(self, request: Request) -> None:
        job, slices = self._job(request), request.slices
        iterations = 0 if request.counting.timed else request.limits.iterations
        what = (job, request.cases, request.chosen, iterations, request.case_iterations)
        if shared_set_up := self._shared_set_up(request):
            waiting = shared_set_up.ready(job, request.cases, request.chosen)
            waiting.run(*what, shared_set_up.forks, request.samples, request.on_case)
            return
        is_timed_alone = request.counting.timed and request.is_serial
        watches_loops = is_timed_alone and not self.why_not_countable(request.program)
        _core.run_google_benchmark(
            *what,
            slices.iterations if slices else {},
            2 * slices.turns if slices and slices.turns else 1,
            watches_loops,
            request.samples,
            request.on_case,
        )

    def _shared_set_up(self, request: Request) -> SharedSetUp | None:
        program = request.program
        # Forks would share their place in a file.
        streams = program.stdin or program.stdout or program.stderr
        unfit = streams or request.counting.simulated or program.emulator
        return None if unfit or self.why_not_countable(program) else request.shared_set_up

    def _job(self, request: Request) -> _core.Job:
        timed, slices = request.counting.timed, request.slices
        # A bare number is the one spelling that all versions take. With 0 the library runs each
        # benchmark once, and the runtime sets that run's iterations.
        arguments = [
            f"--benchmark_min_time={request.limits.min_time if timed and not slices else 0}",
            "--benchmark_list_tests=false",
        ]
        # One uncounted run warms the caches and predictors, as the first of two slices does.
        arguments += ["--benchmark_min_warmup_time=1e-9"] * bool(request.counting.events)
        # Not a flag, which older versions would refuse. A dry run times a single iteration.
        environment = {**request.program.environment, "BENCHMARK_DRY_RUN": "false"}
        # From 1.9.3 the library turns address randomisation off. This moves the stack.
        if timed or request.layout:
            environment["OPTBENCH_PADDING"] = "." * random.randrange(4096)
        return request.job(arguments, environment)


def _buffers_cout(program: Program) -> bool:
    """Whether earlier output may be held back, and then come out among the names."""
    own = (each for each in program.modules if not each.name.startswith(("libstdc++", "libc++")))
    return any(contains(module, b"sync_with_stdio") for module in own)


def _reported(program: Program, limits: Limits, *more: str, may_fail: bool = False) -> set[str]:
    """The names of the benchmarks that it runs. Unlike its listing, its report sets them apart."""
    with tempfile.NamedTemporaryFile(prefix="optbench-") as report:
        flags = [
            "--benchmark_min_time=0",
            "--benchmark_list_tests=false",
            "--benchmark_out_format=json",
            f"--benchmark_out={report.name}",
        ]
        run_for_listing(program, [*flags, *more], limits, may_fail=may_fail)
        reported = decode_output(report.read())
    return {json.loads(name, strict=False) for name in re.findall(r'"run_name": (".*")', reported)}


def _joined(lines: list[str], names: set[str]) -> list[str]:
    """Puts together the lines that make up one of the names."""
    broken = sorted((name.split("\n") for name in names if "\n" in name), key=len, reverse=True)
    joined, at = [], 0
    while at < len(lines):
        parts = next((each for each in broken if lines[at : at + len(each)] == each), [lines[at]])
        joined.append("\n".join(parts))
        at += len(parts)
    return joined


def without_chatter(listing: str, chatter: str) -> list[str]:
    """The names in a listing, given what the program prints when it lists nothing.

    The names stand together, after some of the chatter's lines and before the rest. Those lines
    may differ from run to run, so the cut goes where they fit best.
    """
    lines, noise = listing.split("\n"), chatter.split("\n")
    count = len(lines) - len(noise)
    if count <= 0:
        return []
    best, names = -1.0, []
    score = sum(map(_likeness, noise, lines[count:]))
    for cut, line in enumerate(noise):
        first, after = lines[cut], lines[cut + count]
        score -= _likeness(line, after)
        # Chatter that lacks a final line break runs into the first name.
        shared = sum(itertools.takewhile(bool, map(operator.eq, line, first)))
        for head in ("", first[:shared]):
            fit = score + _likeness(line, head + after)
            if fit > best and head != first:
                best, names = fit, [first.removeprefix(head), *lines[cut + 1 : cut + count]]
        score += _likeness(line, first)
    return names


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one[:200], other[:200]).ratio()
