"""Prints what each check saw, and exits 1 if one fails. `--emulated` ignores this machine's PMU."""

import sys
from pathlib import Path

from bench.pmu import checks, machine, programs
from compiler_opt.engines.perf import Perf
from compiler_opt.support import process
from compiler_opt.support.exits import exit_status

_FOLDER = Path(__file__).parents[2] / "build" / "pmu"
_TIMEOUT = 3600


def main() -> int:
    if "--emulated" not in sys.argv and Perf().why_not("instructions") is None:
        programs.build(_FOLDER / "host")
        return checks.report(checks.ON_ANY_PMU, _FOLDER / "host")
    machine.prepare(_FOLDER)
    lines = []

    def show(line: str) -> None:
        lines.append(line.rstrip())
        print(lines[-1], flush=True)

    failure = process.stream(machine.boot_command(_FOLDER), None, None, show, _TIMEOUT)
    return int(bool(failure) or "Exit status 0" not in lines)


sys.exit(exit_status(main))
