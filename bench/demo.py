"""The built-in experiment, from an empty folder to the printed comparison."""

import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from compiler_opt.errors import OptbenchError
from compiler_opt.support import process

# The peak that wait() reports would be that of the largest compiler.
_RUN_AND_REPORT = """
import sys
from compiler_opt.cli.main import main
status = main(["run"])
print(open("/proc/self/status").read())
sys.exit(status)
"""


def run(folder: Path) -> Iterator[Figure]:
    started = time.monotonic()
    output = process.capture(
        [sys.executable, "-c", _RUN_AND_REPORT], cwd=folder, env={"XDG_CACHE_HOME": str(folder)}
    )
    seconds = time.monotonic() - started
    if not output.ok:
        raise OptbenchError(f"The demo failed:\n{output.text}")
    (peak,) = re.findall(r"^VmHWM:\s*(\d+) kB", output.text, re.MULTILINE)
    yield Figure("wall time", seconds, "s", at_most=120)
    yield Figure("peak memory, without the compilers", int(peak) * 1024 / 1e6, "MB", at_most=300)
