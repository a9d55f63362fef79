"""A small compile that reaches the register allocator and makes it evict."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import process

# Valid C and C++ without headers. More values live around the loop than a CPU has registers.
_VALUES = range(40)
SOURCE = "\n".join(
    [
        "unsigned long optbench_probe(volatile unsigned long* data, unsigned long count) {",
        *(f"  unsigned long v{i} = data[{i}];" for i in _VALUES),
        "  while (count--) {",
        *(f"    if (data[{i}]) v{i} += v{(i * 7 + 1) % len(_VALUES)} >> 3;" for i in _VALUES),
        "  }",
        f"  return {' ^ '.join(f'v{i}' for i in _VALUES)};",
        "}\n",
    ]
)


def compile_probe(compiler: Path, flags: Sequence[str]) -> process.Output:
    """Compiles at -O3: at -O0, as in CMake's own checks, most backend flags are never used."""
    with tempfile.TemporaryDirectory(prefix="optbench-probe-") as folder:
        Path(folder, "probe.c").write_text(SOURCE)
        # -w lets link flags and -Werror pass. The flags go last so that one which lacks its
        # value does not swallow ours.
        argv = [str(compiler), "-O3", "-w", "-fno-crash-diagnostics", "-c", "probe.c", *flags]
        return process.capture(argv, cwd=Path(folder))
