"""The wasm suite's kernels. A program is one way to run them all: native, node or chromium."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from compiler_opt.harnesses.base import Harness, Limits, Request
from compiler_opt.harnesses.outcome import Outcome, Reading
from compiler_opt.harnesses.program import Program
from compiler_opt.results.model import Row
from compiler_opt.suites.wasm import CATALOGUE, runs

NATIVE = "native"

_SAMPLERS = {
    NATIVE: runs.sample_native,
    "node": runs.sample_node,
    "chromium": runs.sample_chromium,
}


class Kernel(Harness):
    name = "kernel"
    lists_all_its_code = True

    def recognises(self, program: Program) -> bool:
        return False  # The suite says so.

    def region(self, program: Program) -> str:
        return "loop"

    def can_split(self, program: Program, limits: Limits, at_once: bool) -> bool:
        return program.name != "chromium"  # A browser takes seconds to start.

    def describe(self, program: Program) -> dict[str, Any]:
        runner = _read(program.path)
        work = {each["name"]: each["work"] for each in _kernels(program) if "work" in each}
        shown = ("command", "version", "v8_flags", "settings")
        return {**{key: runner[key] for key in shown if key in runner}, "work": work}

    def list_cases(self, program: Program, limits: Limits) -> list[str]:
        return [kernel["name"] for kernel in _kernels(program)]

    def run(self, request: Request) -> None:
        with _pinned(request.counting.cpus):
            for index, outcome in zip(request.chosen, _outcomes(request), strict=True):
                request.report(index, outcome)


@contextlib.contextmanager
def _pinned(cpus: Sequence[int]) -> Iterator[None]:
    """Pins this thread to the CPUs, and so the processes that it starts."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus or before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _outcomes(request: Request) -> Iterable[Outcome]:
    program, limits = request.program, request.limits
    runner, listed = _read(program.path), _kernels(program)
    kernels = [listed[index] for index in request.chosen]
    if request.counting.deterministic:
        return [Reading(counts={} if runner["runtime"] == NATIVE else k["sizes"]) for k in kernels]
    runner["settings"].update(
        iterations=limits.iterations, min_time=limits.min_time, timeout=limits.timeout
    )
    return _SAMPLERS[runner["runtime"]](program.directory, runner, kernels)


def _kernels(program: Program) -> list[Row]:
    return list(_read(program.directory / CATALOGUE)["kernels"])


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
