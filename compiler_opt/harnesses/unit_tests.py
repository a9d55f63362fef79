"""Catch2 2 and 3, and doctest. Each test gets a process, and its region covers all its sections.

Their name filters cannot tell every test from the others. So a test is chosen by its place in the
listing, and the process that is measured must then report the name that was listed there.
"""

import abc
import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from xml.sax import saxutils

from compiler_opt import _core
from compiler_opt.harnesses.base import CannotListError, Limits, Request, run_for_listing
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.command_steps import cases_of, run_step
from compiler_opt.harnesses.outcome import (
    Outcome,
)
from compiler_opt.harnesses.program import Program
from compiler_opt.harnesses.self_paced import CATCH_BENCHMARK, OWN_CLOCK
from compiler_opt.results.model import Failure
from compiler_opt.support.files import decode_output, scratch_folder
from compiler_opt.support.process import Output

_CATCH_TESTS_RUN = re.compile(r"(?:test cases: |assertions? in )(\d+)(?: \|| test cases?\))")
_CATCH_FAILED = re.compile(r"^test cases: .* 1 failed$", re.MULTILINE)
_CATCH_BENCHMARK = re.compile(r"^benchmark name +samples", re.MULTILINE)
_ANOTHER_RAN = Failure(
    status="failed",
    message="the program did not run the test that it listed in this place. Take options that "
    "reorder its tests or pick them by number out of its arguments and its `main`",
)
# An application that ships its tests turns them off, or silences them, by default.
_DOCTEST_FLAGS = (
    *("--dt-no-run=false", "--dt-quiet=false", "--dt-minimal=false"),
    *("--dt-no-colors=true", "--dt-no-breaks=true", "--dt-exit=true"),
)
_NO_NAME = "(no name)"
_READ_BYTES = 1 << 20  # This much is read from each end of the output.


class _OneByOne(Command):
    has_cases = ignores_a_debugger = True

    def region(self, program: Program) -> str:
        found = program.takes_runtime and any(facts.unit_test_hooks for facts in program.facts)
        return "test" if found else "process"

    def command_of(self, program: Program, case: str) -> None:
        return None

    def run_with(self, request: Request, flags: list[str], mark: str = "") -> tuple[Outcome, str]:
        """Runs the program with these flags, and gives the outcome and what it printed."""
        ((step,),) = (case.run for case in cases_of(request.program))
        whole = self.region(request.program) == "process"
        scope = _core.Scope.PROCESS if whole else _core.Scope.UNIT_TEST
        with scratch_folder() as folder:
            out = folder / "out"
            step = dataclasses.replace(step, argv=(*step.argv, *flags), stdout=out, stderr=out)
            return run_step(step, request, 0, scope, mark), _ends_of(out)

    @abc.abstractmethod
    def outcome(self, request: Request, index: int) -> Outcome: ...


class Catch2(_OneByOne):
    name = "catch2"

    def recognises(self, program: Program) -> bool:
        return program.contains(b"--filenames-as-tags")

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        if not _is_catch_2(program):
            flags = ["--list-tests", "--reporter", "xml", *_fixed_order(program)]
            listing = run_for_listing(program, flags, limits)
            return _unescaped(re.findall(r"<Name>([^<]*)</Name>", listing))
        # Its exit status is the number of tests. It quotes a name that starts with #.
        flags = ["--list-test-names-only", "--verbosity", "high", *_fixed_order(program)]
        listing = run_for_listing(program, flags, limits, may_fail=True)
        if not (names := re.split(r"\t@.*:\d+\n", listing)[:-1]):
            run_for_listing(program, flags, limits)  # It says what went wrong, if anything did.
            return []
        names[0] = names[0].rpartition("\n")[2]  # The program may have printed something before.
        return [name[1:-1] if name.startswith('"#') else name for name in names]

    def outcome(self, request: Request, index: int) -> Outcome:
        program, name = request.program, request.cases[index]
        flags, mark = ["--reporter", "console", *_fixed_order(program)], ""
        if not _is_catch_2(program):
            flags += ["--shard-count", str(len(request.cases)), "--shard-index", str(index)]
            flags += ["--reporter", "automake::out=%stderr"]
            proofs = [f":test-result: {result} {name}\n" for result in ("PASS", "XFAIL")]
        elif self.region(program) == "test":
            mark = str(index)  # It has no shards, so cpp/runtime/marks.cpp skips the other tests.
            proofs = [f"\n{name}\t@ran\n"]
        else:
            flags.append(re.sub(r'^-|[\\,\["~]', r"\\\g<0>", name))
            proofs = []
        outcome, printed = self.run_with(request, flags, mark)
        if _reports(printed, f":test-result: SKIP {name}\n"):
            return Failure(status="skipped", message="the test skipped itself")
        if isinstance(outcome, Failure):
            return outcome
        tests = _CATCH_TESTS_RUN.findall(printed)
        if not tests or _CATCH_FAILED.search(printed):  # A `main` may drop the exit status.
            return _unreported(printed)
        if tests[-1] != "1" and not proofs:
            message = f"its name selects {tests[-1]} tests. Keep Catch2's symbols to run it alone"
            return Failure(status="failed", message=message)
        if proofs and (tests[-1] != "1" or not any(_reports(printed, each) for each in proofs)):
            return _ANOTHER_RAN
        if _CATCH_BENCHMARK.search(printed):
            outcome.warning = OWN_CLOCK.format(CATCH_BENCHMARK)
        return outcome


def _is_catch_2(program: Program) -> bool:
    return program.contains(b"--list-test-names-only")


def _fixed_order(program: Program) -> list[str]:
    """The options that fix the order, but for the user's own, since Catch2 refuses repeats."""
    given = {re.split("[=:]", word)[0] for word in program.arguments}
    options = {"--order": "lex", "--rng-seed": "1"}
    return [word for option in options.items() if option[0] not in given for word in option]


class Doctest(_OneByOne):
    name = "doctest"

    def recognises(self, program: Program) -> bool:
        return program.contains(b"dt-list-test-cases")

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        flags = ["--dt-list-test-cases", "--dt-reporters=xml", *_DOCTEST_FLAGS]
        listing = run_for_listing(program, flags, limits)
        if "<OverallResultsTestCases unskipped=" not in listing:
            problem = (
                "it has doctest, but ignores doctest's options. Have its `main` call "
                "applyCommandLine() last, or build it with -DDOCTEST_CONFIG_DISABLE to measure "
                "the program itself"
            )
            raise CannotListError(Output(listing, problem))
        names = re.findall(r'<TestCase (?:name="([^"]*)")?', listing)
        return [name or _NO_NAME for name in _unescaped(names)]

    def outcome(self, request: Request, index: int) -> Outcome:
        program, place = request.program, [f"--dt-first={index + 1}", f"--dt-last={index + 1}"]
        # The duration comes with the test's name, after the region has ended.
        flags = [*place, *_DOCTEST_FLAGS, "--dt-reporters=console", "--dt-duration=true"]
        outcome, printed = self.run_with(request, flags)
        if isinstance(outcome, Failure):
            return outcome
        # A test that is marked no_output has no duration, and a minimal report has no status.
        timed = re.findall(r"\d\.\d{6} s: ", printed)
        ended = timed or "Status: SUCCESS!" in printed or self.region(program) == "test"
        if not ended or "[doctest] Status: FAILURE!" in printed:
            return _unreported(printed)
        name = request.cases[index]
        if len(timed) == 1 and name != _NO_NAME:
            return outcome if _reports(printed, f" s: {name}\n") else _ANOTHER_RAN
        alone = dataclasses.replace(program, arguments=(*program.arguments, *place))
        return outcome if self.list_cases(alone, request.limits) == [name] else _ANOTHER_RAN


def _unreported(printed: str) -> Outcome:
    message = "the program did not report that it passed"
    return Failure(status="failed", message=message, output=printed[-600:])


def _unescaped(names: Iterable[str]) -> list[str]:
    return [saxutils.unescape(name, {"&quot;": '"'}) for name in names]


def _reports(printed: str, line: str) -> bool:
    """Whether the line was printed, ignoring bytes that XML and the console spell differently."""
    unusual = re.compile(r"\\x[0-9A-F]{2}|[^\n -~]")
    return unusual.sub("", line) in unusual.sub("", printed)


def _ends_of(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        start = file.read(_READ_BYTES)
        file.seek(max(len(start), path.stat().st_size - _READ_BYTES))
        return decode_output(start + file.read())
