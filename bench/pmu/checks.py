"""Holds the perf engine to the exact one. As a program, it runs in the emulated machine."""

import concurrent.futures
import contextlib
import ctypes
import io
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.api.commands import measure_path
from compiler_opt.engines.perf import Perf
from compiler_opt.errors import OptbenchError

Check = tuple[str, bool]  # What was seen, and whether that is right.

_WORK = 4_000_000  # As in work.h.
_EMPTY = "Region.Empty"
_NOBODY = 65534
_PR_SET_DUMPABLE = 4


class Measured:
    def __init__(
        self,
        top: Path,
        program: str,
        counters: Sequence[str],
        steps: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        settings = {"engine": "perf", "repetitions": 1, "iterations": 3, **settings}
        path = Path(top, "instrumented" if settings["engine"] == "exact" else "plain", program)
        self.rows: dict[str, Any] = {}
        with contextlib.redirect_stderr(io.StringIO()) as stderr:
            try:
                result = measure_path(path, steps, None, "/tmp", counters=counters, **settings)
                self.rows = {row["name"]: row for row in result.benchmarks}
                self.complaint = " ".join(each["message"] for each in result.failures)
            except OptbenchError as error:
                self.complaint = " ".join(str(error).splitlines()[:2])
        self.passes = stderr.getvalue().count("Engine perf")

    def beyond_empty(self, counter: str) -> dict[str, float]:
        """A test's region has some of gtest's own code, which `exact` does not see."""
        empty = self.rows.get(_EMPTY, {}).get(counter, 0)
        return {name: row[counter] - empty for name, row in self.rows.items() if name != _EMPTY}

    def refused(self, title: str, words: str) -> Check:
        return f"{title}: {self.complaint or self.rows}", words in self.complaint and not self.rows


def agreement(name: str, perf: float, exact: float) -> Check:
    """Only perf sees the region's edges, and libc starting a thread or a child."""
    most = 20_000 if name.lower().endswith(("thread", "child")) else 2_000
    return f"{name}: perf {perf:,.0f}, exact {exact:,.0f}", abs(perf - exact) <= most < exact


def regions(top: Path) -> Iterator[Check]:
    runs = [("tests", {"isolation": each}) for each in ("fork", "process", "none")]
    for program, settings in [*runs, ("benchmarks", {})]:
        perf, exact = (
            Measured(top, program, ["instructions"], engine=engine, **settings)
            for engine in ("perf", "exact")
        )
        title, complaint = " ".join([program, *settings.values()]), perf.complaint + exact.complaint
        yield f"{title}: {len(exact.rows)} cases {complaint}", bool(exact.rows) and not complaint
        counts = [each.beyond_empty("instructions") for each in (perf, exact)]
        for name in filter(counts[0].get, counts[1]):
            yield agreement(f"  {name}", counts[0][name], counts[1][name])
        if empty := perf.rows.get(_EMPTY, {}).get("instructions"):
            yield f"  {_EMPTY}, without its suite's set-up: perf {empty:,.0f}", empty < _WORK


def processes(top: Path) -> Iterator[Check]:
    """Against a run that does nothing, which leaves out the loader."""

    def count(engine: str, *steps: str) -> int:
        measured = Measured(top, "command", ["instructions"], steps, engine=engine)
        return int(measured.rows["command"]["instructions"])

    idle = {engine: count(engine, "idle") for engine in ("perf", "exact")}
    for step in ("work", "thread", "child"):
        counts = (count(engine, step) - idle[engine] for engine in idle)
        yield agreement(f"A process's {step}", *counts)


def memory_operands(top: Path) -> Iterator[Check]:
    """A read-modify-write is a load and a store. Some CPUs also count what they only began."""
    for name in (name for name in ("loads", "stores") if Perf().why_not(name) is None):
        idle, busy = (Measured(top, "command", [name], [step]) for step in ("idle", "update"))
        count = busy.rows["command"][name] - idle.rows["command"][name]
        yield f"{name} of {_WORK:,} updates: {count:,.0f}", abs(count / _WORK - 1) < 0.1


def groups(top: Path) -> Iterator[Check]:
    """Twelve spellings of one event, where the emulated PMU fits six."""
    names = [
        *("instructions", "r8", "r08", "r008", "0x8", "0x08", "r8:u", "perf::instructions"),
        *("PERF_COUNT_HW_INSTRUCTIONS", "INST_RETIRED", "INST_RETIRED:u", "arm_ac57::INST_RETIRED"),
    ]
    measured = Measured(top, "tests", [*names, "CPU_CYCLES", "INST_RETIRED:k"], filter="Empty|Body")
    yield f"14 events take {measured.passes} passes", measured.passes == 3
    for name in [*names, "CPU_CYCLES"]:  # Here an instruction takes one cycle.
        count = measured.beyond_empty(name)["Region.Body"]
        yield f"  {name}: {count:,.0f}", abs(count - _WORK) <= 2_000
    in_kernel = measured.rows["Region.Body"]["INST_RETIRED:k"]
    yield f"  INST_RETIRED:k: {in_kernel:,.0f}", 0 < in_kernel < _WORK


def multiplexing(top: Path) -> Iterator[Check]:
    shared = Measured(top, "command", ["instructions"], ["share", *["work"] * 10])
    yield shared.refused("Multiplexed midway", "not on the PMU all the time")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([top / "plain/command", "hold"], **pipes) as holder:
        holder.stdout.read()
        yield Measured(top, "command", ["instructions"]).refused("Held by another", "PMU is busy")


def missing_events(top: Path) -> Iterator[Check]:
    """The kernel opens the raw ones, and they read 0."""
    for name in ("r06", "L1D_CACHE_REFILL", "branches"):
        yield Measured(top, "command", [name]).refused(name, "no hardware counter")
    yield Measured(top, "command", ["loads"]).refused("loads", "stays at 0")


def become_a_user() -> None:
    os.setuid(_NOBODY)
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)  # As a login's exec would.


def permissions(top: Path) -> Iterator[Check]:
    for level, name, advice in [
        (3, "instructions", "perf_event_paranoid=2"),
        (2, "instructions", None),
        (2, "INST_RETIRED:k", "perf_event_paranoid=1"),
        (1, "INST_RETIRED:k", None),
    ]:
        Path("/proc/sys/kernel/perf_event_paranoid").write_text(str(level))
        fork = multiprocessing.get_context("fork")
        with concurrent.futures.ProcessPoolExecutor(1, fork, become_a_user) as pool:
            measured = pool.submit(Measured, top, "tests", [name], filter="Body").result()
        title = f"{name} as a user at paranoid {level}"
        if advice:
            yield measured.refused(title, advice)
        else:
            count = measured.rows.get("Region.Body", {}).get(name, 0)
            yield f"{title}: {count or measured.complaint}", count > 0


ON_ANY_PMU = (regions, processes, memory_operands)
# These know the emulated PMU's size and events, or change the kernel's settings.
_ON_THE_EMULATED_PMU = (groups, multiplexing, missing_events, permissions)


def report(checks: Sequence[Callable[[Path], Iterator[Check]]], top: Path) -> int:
    """`top` has the programs. Gives the exit status."""
    failed = False
    for check in checks:
        for seen, right in check(top):
            print(f"{'ok' if right else 'FAILED':7}{seen}")
            failed |= not right
    return int(failed)


if __name__ == "__main__":
    sys.exit(report([*ON_ANY_PMU, *_ON_THE_EMULATED_PMU], Path("/opt")))
