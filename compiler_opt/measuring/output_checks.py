"""Checks what executables' cases printed, once they have been sampled."""

import time
from collections.abc import Sequence

import msgspec

from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import UNCOUNTED, Limits
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.command_steps import Case, run_case
from compiler_opt.harnesses.outcome import Outcome, Reading
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.fixed_clock import (
    at_fixed_clock,
    stopped_early,
    takes_fixed_clock,
    with_cpu_seconds,
)
from compiler_opt.measuring.schedule.chance import NEW_SECOND, chance_in_code
from compiler_opt.measuring.store.samples import WHOLE_PROGRAM
from compiler_opt.results.model import Failure
from compiler_opt.suites.base import Role

_PLAIN_RUN = Pass("none", timed=True)  # With no runtime, and with addresses that vary.
_RERUNS, _MOST_RERUNS = 3, 10
_NOTHING = "cbf29ce484222325"  # The hash of no output.


def check_cases(
    sides: Sequence[Side], passes: Sequence[Pass], limits: Limits, compared: bool
) -> None:
    """`compared` says that there are other variants, which ought to print the same."""
    printers = []
    for side in filter(Side.passed, sides):
        request = side.request(side.passed(), UNCOUNTED, limits, role=next(iter(side.programs)))
        commands: dict[Case | str, list[str]] = {}
        for name in side.passed():
            command = None
            if isinstance(side.harness, Command):
                command = side.harness.command_of(request.program, side.cases[side.index_of[name]])
            commands.setdefault(command or name, []).append(name)
        for failure in msgspec.convert(side.harness.check(request), list[Failure]):
            side.samples.add_failure(WHOLE_PROGRAM, failure)
        for key, names in commands.items():
            printer = _Printer(side, key if isinstance(key, Case) else None, names, passes, limits)
            if printer.start(compared or len(side.programs) > 1):
                printers.append(printer)
    if any(each.is_unconfirmed for each in printers):
        time.sleep(NEW_SECOND)  # A time of day that comes from elsewhere then differs.
    for printer in printers:
        printer.finish()


class _Printer:
    """The cases of one command. A list of outputs has one for each build, or one for all, and is
    empty if a build differs from itself."""

    def __init__(
        self,
        side: Side,
        command: Case | None,
        names: list[str],
        passes: Sequence[Pass],
        limits: Limits,
    ) -> None:
        self._side, self._command, self._names, self._limits = side, command, names, limits
        self._is_timed = any(counting.timed for counting in passes)
        self._readings: list[Reading] = []
        self._seen: dict[Role, set[str]] = {role: set() for role in side.programs}
        for number, counting in enumerate(passes):
            taken = (each for name in names for each in side.samples.of(name, number).values())
            printing = [each for each in taken if each.printed is not None]
            self._readings += printing
            self._seen[counting.role] |= set(map(_output, printing))
        self._usual: list[str] = []
        self._fixed: list[str] = []  # With the fixed clock.

    @property
    def is_unconfirmed(self) -> bool:
        return bool(self._fixed) and self._fixed != self._usual

    def start(self, may_run: bool) -> bool:
        """False if there is nothing to go by."""
        # Two samples alone still let a later comparison see another answer.
        if len(self._readings) < (1 if may_run else 2):
            return False
        known = set.union(*self._seen.values())
        self._usual = self._steady_outputs(known, may_run)
        if known == {_NOTHING} or self._reads_no_clock():
            self._fixed = self._usual
        elif self._command and all(map(takes_fixed_clock, self._side.programs.values())):
            role = next(iter(self._seen))
            first, took = with_cpu_seconds(lambda: self._run_at_fixed_clock(role))
            # If it is one of several outputs that came before, it is not the clock that varies.
            is_new = first.isalnum() and first not in known
            if is_new and stopped_early(took, with_cpu_seconds(lambda: self._run(role))[1]):
                is_new = False
            if is_new or (first.isalnum() and [first] == self._usual):
                self._fixed = [first]
        return True

    def finish(self) -> None:
        if self.is_unconfirmed:
            runs = min(len(self._readings), _MOST_RERUNS)
            first = self._fixed + list(map(self._run_at_fixed_clock, list(self._seen)[1:]))
            later = range(max(_RERUNS, runs // len(first)) - 1)
            steady = all(list(map(self._run_at_fixed_clock, self._seen)) == first for _ in later)
            self._fixed = first if steady and all(map(str.isalnum, first)) else []
        samples, outputs = self._side.samples, self._fixed or self._usual
        if len(set(outputs)) > 1:
            how = "prints something else" if outputs[0].isalnum() else outputs[0]
            message = (
                f"the plain build {how}, unlike the instrumented one, so counting has changed the "
                "program. Use another engine. If it prints a time or an address, add a `verify`"
            )
            for name in self._names:
                samples.add_failure(name, Failure(status="wrong_output", message=message))
            return
        facts = samples.facts
        if len(set(self._usual)) == 1:
            facts.outputs = (facts.outputs or {}) | dict.fromkeys(self._names, self._usual[0])
        fixed = dict.fromkeys(self._names, next(iter(self._fixed), None))
        facts.outputs_at_fixed_clock = (facts.outputs_at_fixed_clock or {}) | fixed

    def _reads_no_clock(self) -> bool:
        """Its counted runs show that, or else a build without counters is linked for no clock."""
        chances = [each.chance for each in self._readings if each.chance is not None]
        if len(chances) > 1:
            return not any(chances)
        return any(
            not any(facts.instrumented for facts in program.facts)
            and not chance_in_code(program, traced=True)
            for program in self._side.programs.values()
        )

    def _steady_outputs(self, known: set[str], may_run: bool) -> list[str]:
        if any(len(outputs) > 1 for outputs in self._seen.values()):
            return []
        if may_run and (len(self._readings) == 1 or not self._is_timed):
            known = known | {self._run(next(iter(self._seen)))}
        if len(known) == 1:
            return list(known)
        # Counted runs have fixed addresses, which the program may print. So start again, by turns.
        first = list(map(self._run, self._seen))
        steady = all(list(map(self._run, self._seen)) == first for _ in range(_RERUNS - 1))
        return first if steady else []

    def _run(self, role: Role) -> str:
        request = self._side.request(self._names[:1], _PLAIN_RUN, self._limits, role=role)
        ((_, outcome),) = self._side.harness.collect(request)
        return _output(outcome)

    def _run_at_fixed_clock(self, role: Role) -> str:
        assert self._command
        usual = self._side.request(self._names[:1], _PLAIN_RUN, self._limits, role=role)
        with at_fixed_clock(usual, max(each.seconds for each in self._readings)) as request:
            return _output(run_case(self._command, request))


def _output(outcome: Outcome) -> str:
    if isinstance(outcome, Failure):
        return f"fails ({outcome.message})"
    return f"{outcome.printed:016x}"
