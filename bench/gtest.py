"""The gtest harness against `perf stat` once a test, in a binary of 20,000 tests."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from compiler_opt.errors import OptbenchError
from compiler_opt.support import process
from compiler_opt.toolchain.installed import find_toolchain

_SOURCE = Path(__file__).parents[1] / "tests" / "programs" / "many_tests.cpp"
_TESTS = 20_000
_PEER_RUNS = 100  # Each costs the same, and all of them would take ten minutes.


def run(folder: Path) -> Iterator[Figure]:
    perf = process.require_program("perf", "linux-perf")
    program = folder / "many_tests"
    _run([find_toolchain(None).cxx, "-O2", _SOURCE, "-lgtest", "-o", program], _TESTS)

    def peer(test: int) -> float:
        only = f"--gtest_filter=Suite{test // 100}.Test{test}"
        return _run([perf, "stat", "-e", "page-faults", program, only], _TESTS)[0]

    def ours(isolation: str, tests: int) -> tuple[float, float]:
        command = [Path(sys.executable).with_name("optbench"), "measure", program]
        flags = ["--counters=page-faults", "--repetitions=1", f"--isolation={isolation}"]
        runs = [_run([*command, *flags, f"--output={folder}/out.json"], tests) for _ in range(2)]
        return min(runs)

    times = sorted(map(peer, range(0, _TESTS, _TESTS // _PEER_RUNS)))
    by_hand = times[len(times) // 2] * _TESTS
    isolated, together = ours("fork", _TESTS)[0], ours("none", _TESTS)[0]
    doubled, megabytes = ours("none", 2 * _TESTS)
    yield Figure("perf stat once a test, from the median of 100", by_hand, " s")
    yield Figure("perf stat / isolated", by_hand / isolated, "x", at_least=20)
    yield Figure("perf stat / one process", by_hand / together, "x", at_least=100)
    yield Figure("40,000 tests / 20,000, one process", doubled / together, "x", at_most=2.2)
    yield Figure("peak memory at 40,000 tests", megabytes, " MB", at_most=500)


def _run(argv: list[str | Path], tests: int) -> tuple[float, float]:
    """Wall seconds, and the megabytes of the largest process."""
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(
        argv, env={**os.environ, "TESTS": str(tests)}, stdout=quiet, stderr=quiet
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise OptbenchError(f"This failed: {' '.join(map(str, argv))}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024
