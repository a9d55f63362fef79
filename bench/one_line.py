"""The one-line start on 100 lines of C, against compiling twice and counting with Callgrind."""

import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.experiments import BASIC
from bench.figures import Figure, in_pairs
from compiler_opt.errors import OptbenchError
from compiler_opt.support import process
from compiler_opt.support.files import StrPath
from compiler_opt.toolchain.installed import find_toolchain

_VALUES = 46
_ROUNDS = "1000000"  # The program then runs for some tens of milliseconds.


def run(folder: Path) -> Iterator[Figure]:
    (folder / "prog.c").write_text(_program())
    clang, numbers = find_toolchain(None), itertools.count()

    def seconds(*commands: Sequence[StrPath]) -> float:
        environment = {"XDG_CACHE_HOME": str(folder / f"cache{next(numbers)}")}
        started = time.monotonic()
        for command in commands:
            if not (output := process.capture(command, cwd=folder, env=environment)).ok:
                raise OptbenchError(f"{command[0]} failed:\n{output.text}")
        return time.monotonic() - started

    def by_hand() -> float:
        count = ["valgrind", "--tool=callgrind", "--cache-sim=yes", "./prog", _ROUNDS]
        base: list[StrPath] = [clang.cc, "-O2", "-g", "prog.c", "-o", "prog"]
        return seconds(base, count, [*base, *BASIC], count)

    def ours() -> float:
        """From an empty cache and a new folder."""
        variants = ["--variant", "base=", "--variant", f"basic={' '.join(BASIC)}"]
        flags = ["--counters=instructions,loads,stores", f"--output_dir=out{next(numbers)}"]
        optbench = Path(sys.executable).with_name("optbench")
        return seconds([optbench, "run", "prog.c", *variants, *flags, "--", _ROUNDS])

    peer, ratio = in_pairs(5, by_hand, ours)
    yield Figure("wall time", peer * ratio, "s", at_most=5)
    yield Figure("against clang and Callgrind by hand", ratio, "x", at_most=1)


def _program() -> str:
    values = range(_VALUES)
    lines = [
        "#include <stdio.h>",
        "#include <stdlib.h>",
        "int main(int argc, char** argv) {",
        "  unsigned long rounds = argc > 1 ? strtoul(argv[1], 0, 10) : 1;",
        *(f"  unsigned long v{i} = rounds * {2 * i + 3};" for i in values),
        "  while (rounds--) {",
        *(f"    v{i} += v{(i - 1) % _VALUES} ^ v{(i * 7 + 2) % _VALUES} >> 3;" for i in values),
        "  }",
        f'  printf("%lu\\n", v{_VALUES - 1});',
        "}",
    ]
    return "\n".join(lines) + "\n"
