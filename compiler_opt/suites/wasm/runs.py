"""Takes samples of kernels: natively, in Node and in Chromium."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from compiler_opt.harnesses.outcome import Outcome, Reading, outcome_of
from compiler_opt.results.model import Failure, Row
from compiler_opt.suites.wasm.browser import STARTED
from compiler_opt.suites.wasm.engine import RATES
from compiler_opt.support import process
from compiler_opt.support.files import StrPath, read_leniently, scratch_folder

# The runner's file (catalogue.py), with the limits of the measurement added.
Job = Mapping[str, Any]

_WRONG = "\nwrong output: "
_OUTPUT_KEPT = 600
_DRIVER = (sys.executable, "-P", "-m", "optbench_commands", "suites.wasm.browser")
# Options would change the result unrecorded, and loading certificates triples Node's start-up.
_PLAIN_NODE = {"NODE_OPTIONS": "", "NODE_EXTRA_CA_CERTS": ""}


def run_native(
    folder: Path, name: str, numbers: Sequence[float], timeout: float
) -> tuple[Row | Failure, bytes]:
    """The report of suites/kernels/native.c, or a failure; and the kernel's outputs."""
    with scratch_folder() as scratch:
        report, outputs = scratch / "report", scratch / "outputs"
        argv: list[StrPath] = [folder / "native" / name, report, outputs, *map(str, numbers)]
        output = process.capture(argv, cwd=folder, timeout=timeout)
        if not output.ok and _WRONG in output.text:
            message = output.text.rpartition(_WRONG)[2].strip()
            return Failure(status="wrong_output", message=message), b""
        if not output.ok or not report.read_bytes().endswith(b"}\n"):
            return _failure(output, timeout), b""
        return json.loads(report.read_bytes()), outputs.read_bytes()


def sample_native(folder: Path, job: Job, kernels: Sequence[Row]) -> Iterator[Outcome]:
    for kernel in kernels:
        if failure := kernel.get("failure"):
            yield msgspec.convert(failure, Failure)
        else:
            yield _native_outcome(folder, kernel["name"], job["settings"])


def sample_node(folder: Path, job: Job, kernels: Sequence[Row]) -> Iterator[Outcome]:
    settings = job["settings"]
    for kernel in kernels:
        script = [folder / "node.js", kernel["name"], json.dumps(settings)]
        output = process.capture(
            [job["command"], *job["v8_flags"], *script],
            cwd=folder,
            env=_PLAIN_NODE,
            timeout=settings["timeout"],
        )
        outcomes = _outcomes(output)
        yield outcomes[-1] if outcomes else _failure(output, settings["timeout"])


def sample_chromium(folder: Path, job: Job, kernels: Sequence[Row]) -> Iterator[Outcome]:
    """One browser takes all the kernels, as it is slow to start.

    If it dies, another takes the rest.
    """
    names = [kernel["name"] for kernel in kernels]
    while names:
        with scratch_folder() as scratch:
            places = {"folder": str(folder), "scratch": str(scratch)}
            (scratch / "job.json").write_text(json.dumps({**job, "kernels": names, **places}))
            output = process.capture([*_DRIVER, scratch / "job.json"])
            log = scratch / "log"
            said = read_leniently(log)[-_OUTPUT_KEPT:] if log.exists() else ""
        outcomes = _outcomes(output)
        if len(outcomes) < len(names):
            lines = output.text.splitlines() or [output.failure]
            if STARTED in lines:
                outcomes.append(Failure(status="crashed", message=lines[-1], output=said))
            else:
                message = f"{job['command']} did not open the page: {lines[-1]}"
                outcomes = [Failure(status="failed", message=message, output=said)] * len(names)
        yield from outcomes
        names = names[len(outcomes) :]


def _native_outcome(folder: Path, name: str, settings: Row) -> Outcome:
    numbers = [
        settings[key] for key in ("warmup_iterations", "warmup_time", "iterations", "min_time")
    ]
    report, outputs = run_native(folder, name, numbers, settings["timeout"])
    if isinstance(report, Failure):
        return report
    if outputs != (folder / "expected" / f"{name}.bin").read_bytes():
        message = "its output differs from run to run. Declare all that a run changes as a buffer"
        return Failure(status="wrong_output", message=message)
    counts = {key: report[key] for key in ("inner_call_time", "call_time")}
    for rate, amount in RATES.items():
        if report[amount]:
            counts[rate] = report[amount] / report["inner_call_time"] * 1e9
    return Reading(report["iterations"], counts)


def _outcomes(output: process.Output) -> list[Outcome]:
    """Picks the outcomes from the output, since an engine may print warnings between them."""
    return [
        outcome_of(json.loads(line)) for line in output.text.split("\n") if line.startswith('{"')
    ]


def _failure(output: process.Output, timeout: float) -> Failure:
    said = output.text[-_OUTPUT_KEPT:].strip()
    if output.failure == "timeout":
        status, message = "timeout", f"no result within {timeout:g} s"
    elif output.failure.startswith("SIG"):
        status, message = "crashed", output.failure
    else:
        last = said.rpartition("\n")[2]
        status, message = "failed", (output.failure or "exit status 0") + (last and f": {last}")
    return Failure(status=status, message=message, output=said or None)
