"""One core's peak arithmetic rate and bandwidth, measured by peaks.c."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compiler_opt.errors import OptbenchError
from compiler_opt.results.model import Result
from compiler_opt.support import console, process
from compiler_opt.support.files import scratch_folder
from compiler_opt.toolchain.installed import find_toolchain

_SOURCE = Path(__file__).with_suffix(".c")
_FLAGS = ("-O2", "-march=native", "-ffp-contract=fast")


def peaks_for(results: Iterable[Result]) -> dict[str, Any] | None:
    """For `context.optbench.peaks`, if any row has a rate to set against them."""
    rows = (row for result in results for row in result.benchmarks)
    if not any("bytes_per_second" in row or "flops_per_second" in row for row in rows):
        return None
    try:
        with scratch_folder() as folder:
            _run(find_toolchain(None).cc, *_FLAGS, _SOURCE, "-o", folder / "peaks")
            return dict(json.loads(_run(folder / "peaks")))
    except OptbenchError as error:
        console.warn(f"No efficiency is given, as this machine's peaks are unknown. {error}")
        return None


def _run(*argv: str | Path) -> str:
    output = process.capture(argv)
    if not output.ok:
        raise OptbenchError(f"{_SOURCE} failed ({output.failure}):\n{output.text}")
    return output.text
