"""GoogleTest. The region is one test: its fixture, set-up, body and tear-down."""

import dataclasses
import json
import re
import tempfile
from pathlib import Path
from typing import Literal

from compiler_opt import _core
from compiler_opt.harnesses.base import (
    Harness,
    Limits,
    Request,
    run_for_listing,
)
from compiler_opt.harnesses.command_steps import run_job
from compiler_opt.harnesses.outcome import (
    WHOLE_PROGRAM_INDEX,
    Reading,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.results.model import Failure
from compiler_opt.support import console
from compiler_opt.support.files import decode_output

# Whatever the user's shell has set, each test runs once, in order, and whatever the others do.
_ENVIRONMENT = {
    "GTEST_FILTER": "*",
    "GTEST_TOTAL_SHARDS": "1",
    "GTEST_SHARD_INDEX": "0",
    "GTEST_REPEAT": "1",
    "GTEST_SHUFFLE": "0",
    "GTEST_FAIL_FAST": "0",
    # Chromium's death tests would otherwise start by a raw clone, which cannot be counted.
    "GTEST_DEATH_TEST_USE_FORK": "1",
}
# Without it, Chromium's launcher runs the tests in children of its own.
_CHROMIUM_FLAG = "single-process-tests"
_ISOLATION = {
    "fork": _core.Isolation.FORK,
    "process": _core.Isolation.PROCESS,
    "none": _core.Isolation.NONE,
}
_PRINTED_SUITE = re.compile(r"^(\S+\.)(?:  # .*)?\n((?:  \S+(?:  # .*)?\n)+)", re.MULTILINE)


class GoogleTest(Harness):
    name = "gtest"
    traceable = True

    def recognises(self, program: Program) -> bool:
        if not program.contains(b"--gtest_list_tests"):
            return False
        # A benchmark may link gtest without defining a test.
        return not program.contains(b"--benchmark_list_tests") or program.contains(
            b"_Test8TestBody"
        )

    def region(self, program: Program) -> str:
        found = program.takes_runtime and any(facts.test_hooks for facts in program.facts)
        return "test" if found else "process"

    def interleaves(self, program: Program, case: str) -> Literal["whole"]:
        return "whole"

    def can_split(self, program: Program, limits: Limits, at_once: bool) -> bool:
        return not self.shares_a_process(limits)

    def shares_a_process(self, limits: Limits) -> bool:
        return limits.isolation == "none"

    def check(self, request: Request) -> list[Failure]:
        """A fork ends before its suite and the program are torn down, which may find a fault."""
        if _isolation(request) != "fork" or self.region(request.program) != "test":
            return []
        # Following each test is needed only to leave some out, or to place the blame.
        if len(request.chosen) == len(request.cases) and _ends_well(request):
            return []
        limits = dataclasses.replace(request.limits, isolation="none", num_threads=1)
        outcomes = self.collect(dataclasses.replace(request, limits=limits))
        return [
            each
            for index, each in outcomes
            if index == WHOLE_PROGRAM_INDEX and isinstance(each, Failure)
        ]

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="optbench-") as scratch:
            report = Path(scratch, "tests.json")
            flags = ["--gtest_list_tests", f"--gtest_output=json:{report}"]
            printed = run_for_listing(_undisturbed(program), flags, limits)
            if report.exists():  # Nothing that the program prints can get into this.
                return _reported_names(report.read_text(encoding="latin-1"))
        return printed_names(printed)

    def run(self, request: Request) -> None:
        program, limits = request.program, request.limits
        unforked = _core.run_gtest(
            _job(request),
            request.cases,
            request.chosen,
            _ISOLATION[_isolation(request)],
            self.region(request.program) == "test",
            min(limits.num_threads, len(request.chosen)),
            request.samples,
            request.on_case,
        )
        if unforked:
            console.note(
                f"{unforked} tests of {program.name} each got a fresh process, which is slower: "
                "a fork will not do once set-up has failed, started threads or children, or "
                "filled 512 MB, or where LTO has inlined TestInfo::Run."
            )


def _job(request: Request, *flags: str) -> _core.Job:
    own = [f"--{_CHROMIUM_FLAG}"] * request.program.contains(_CHROMIUM_FLAG.encode())
    return request.job([*own, *flags], _undisturbed(request.program).environment)


def _ends_well(request: Request) -> bool:
    return isinstance(run_job(_job(request, "--gtest_filter=*")), Reading)


def _isolation(request: Request) -> str:
    if request.limits.isolation != "auto":
        return request.limits.isolation
    # A fork inherits a heap that depends on which other tests were chosen, and so do the counts of
    # an allocator. In Chromium that moved small tests by up to 170%.
    program = request.program
    return "fork" if program.fork_safe and not program.has_own_allocator else "process"


def _undisturbed(program: Program) -> Program:
    return dataclasses.replace(program, environment={**_ENVIRONMENT, **program.environment})


def _reported_names(report: str) -> list[str]:
    suites = json.loads(report, strict=False)["testsuites"]
    names = (f"{suite['name']}.{test['name']}" for suite in suites for test in suite["testsuite"])
    # gtest writes each byte of a name as a character of its own.
    return [decode_output(name.encode("latin-1")) for name in names]


def printed_names(listing: str) -> list[str]:
    """Reads the console's listing, as is needed if --gtest_output is overridden or too old."""
    return [
        suite + line.split()[0]
        for suite, tests in _PRINTED_SUITE.findall(listing)
        for line in tests.splitlines()
    ]
