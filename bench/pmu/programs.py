"""Builds the programs that the checks count, plain and instrumented."""

from collections.abc import Sequence
from pathlib import Path

from compiler_opt.errors import OptbenchError
from compiler_opt.support import process
from compiler_opt.toolchain.installed import find_toolchain
from compiler_opt.toolchain.launcher import write_launcher

_LIBRARIES = {
    "command": [],
    "tests": ["libgtest_main.a", "libgtest.a"],
    "benchmarks": ["libbenchmark.so"],
}


def build(top: Path, flags: Sequence[str] = (), libraries: Path | None = None) -> None:
    """`libraries` is their folder, if they are not this machine's."""
    clang = find_toolchain(None)
    for role in ("plain", "instrumented"):
        launcher = write_launcher(top / role, clang, ["-O2", *flags], instrument=role != "plain")
        for name, needed in _LIBRARIES.items():
            compiler, made = [*launcher, clang.cxx], top / role / name
            inputs = [
                libraries / each if libraries else f"-l{Path(each).stem[3:]}" for each in needed
            ]
            run(*compiler, "-c", Path(__file__).with_name(f"{name}.cpp"), "-o", f"{made}.o")
            run(*compiler, f"{made}.o", *inputs, "-o", made)


def run(*argv: str | Path) -> None:
    output = process.capture(argv)
    if not output.ok:
        raise OptbenchError(f"{argv[0]} failed:\n{output.text[-3000:]}")
