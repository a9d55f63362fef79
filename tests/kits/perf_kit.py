"""What the tests of the perf engine share."""

import subprocess
from pathlib import Path

import pytest
from build_kit import PROGRAMS

from compiler_opt.engines.perf import Perf
from compiler_opt.toolchain.installed import find_toolchain

_DENIED = Perf().why_not("page-faults")
needs_perf_events = pytest.mark.skipif(_DENIED is not None, reason=f"perf_event_open: {_DENIED}")


def compile_c(name: str, folder: Path, *flags: str) -> Path:
    source, output = PROGRAMS / f"{name}.c", folder / name
    subprocess.run([find_toolchain(None).cc, "-O1", source, "-o", output, *flags], check=True)
    return output
