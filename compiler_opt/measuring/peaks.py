"""One core's peak arithmetic rate and bandwidth, measured by peaks.c."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compiler_opt.errors import OptbenchError
from compiler_opt.results.model import Result
from compiler_opt.support import console, process
from compiler_opt.toolchain.clang import find_clang

_SOURCE = Path(__file__).with_suffix(".c")


def peaks_for(results: Iterable[Result]) -> dict[str, Any] | None:
    """For `context.optbench.peaks`, if any row has a rate to set against them."""
    rows = (row for result in results for row in result.benchmarks)
    if not any("bytes_per_second" in row or "flops_per_second" in row for row in rows):
        return None
    try:
        return measure_peaks()
    except OptbenchError as error:
        console.warn(f"No efficiency is given, as this machine's peaks are unknown. {error}")
        return None


def measure_peaks() -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="optbench-peaks-") as folder:
        program = Path(folder, "peaks")
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        output = process.capture([find_clang(None).cc, *flags, _SOURCE, "-o", program])
        if output.ok:
            output = process.capture([program])
    if not output.ok:
        raise OptbenchError(f"{_SOURCE} failed ({output.failure}):\n{output.text}")
    peaks: dict[str, Any] = json.loads(output.text)
    return peaks
