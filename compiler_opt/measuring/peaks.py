"""One core's peak arithmetic rate and bandwidth, measured by peaks.c."""

from pathlib import Path

import msgspec

from compiler_opt.errors import OptbenchError
from compiler_opt.results.model import Peaks
from compiler_opt.support import console, process
from compiler_opt.support.files import scratch_folder
from compiler_opt.toolchain.installed import find_toolchain

_SOURCE = Path(__file__).with_suffix(".c")
_FLAGS = ("-O2", "-march=native", "-ffp-contract=fast")


def measure_peaks() -> Peaks | None:
    try:
        with scratch_folder() as folder:
            _run(find_toolchain(None).cc, *_FLAGS, _SOURCE, "-o", folder / "peaks")
            return msgspec.json.decode(_run(folder / "peaks"), type=Peaks)
    except OptbenchError as error:
        console.warn(f"No efficiency is given, as this machine's peaks are unknown. {error}")
        return None


def _run(*argv: str | Path) -> str:
    output = process.capture(argv)
    if not output.ok:
        raise OptbenchError(f"{_SOURCE} failed ({output.failure}):\n{output.text}")
    return output.text
