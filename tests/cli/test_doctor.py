"""`optbench doctor`."""

import os
import shutil

from experiment_kit import OPTBENCH, command, needs_exact, supported_clangs

from compiler_opt.engines.perf import Perf


@needs_exact
def test_it_tries_every_compiler_and_engine():
    report = command(OPTBENCH, "doctor").stdout
    for clang in supported_clangs():
        section = report.partition(clang.version)[2].splitlines()[1:7]
        assert "  yes  exact" in section
        assert "  yes  served advisor" in section
    assert "  yes  Dask" in report
    assert "  yes  GoogleTest" in report
    for subject in ("linker and C library for WebAssembly", "LLVM's libraries"):
        assert f"  yes  {subject}" in report
    (cycles,) = (line for line in report.splitlines() if "cycles" in line)
    assert (Perf().why_not("cycles") or "yes") in cycles


def test_a_missing_tool_comes_with_its_fix(tmp_path):
    (tmp_path / "cmake").symlink_to(shutil.which("cmake"))
    report = command(OPTBENCH, "doctor", env={**os.environ, "PATH": str(tmp_path)}, status=1).stdout
    assert "yes  cmake" in report
    assert "apt-get install ninja-build" in report
    assert "No clang is on PATH" in report
    for package in ("nodejs", "chromium", "qemu-user", "g++-aarch64-linux-gnu"):
        assert f"apt-get install {package}\n" in report
