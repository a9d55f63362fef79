"""A small compile that asks every advisor: it has calls to inline, and too few registers."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.support import process
from compiler_opt.support.files import read_leniently, scratch_folder

FUNCTION = "optbench_probe"

# Valid C and C++ without headers. More values live around the loop than a CPU has registers.
_VALUES = range(32)
SOURCE = "\n".join(
    [
        "static unsigned long eighth(unsigned long value) { return value >> 3; }",
        f"unsigned long {FUNCTION}(volatile unsigned long* data, unsigned long count) {{",
        *(f"  unsigned long v{i} = data[{i}];" for i in _VALUES),
        "  while (count--) {",
        *(f"    v{i} += data[{i}] ^ eighth(v{i + 1});" for i in _VALUES[::4]),
        "  }",
        f"  return {' ^ '.join(f'v{i}' for i in _VALUES)};",
        "}\n",
    ]
)
# With -ml-inliner-skip-policy=if-caller-not-cold, the inliner asks only about such a call.
_COLD_CALLER = "__attribute__((cold)) unsigned long cold(unsigned long v) { return eighth(v); }\n"

_TIMEOUT_SECONDS = 120  # clang spins forever on an advisor's channel that nobody answers.


def compile_probe(compiler: Path, flags: Sequence[str]) -> process.Output:
    """Compiles the probe, and gives its assembly or the compiler's complaint.

    It compiles at -O3: at -O0, as in CMake's own checks, most backend flags are never used.
    """
    with scratch_folder() as folder:
        (folder / "probe.c").write_text(SOURCE + _COLD_CALLER)
        argv = [str(compiler), "-O3", "-S"]
        # -w lets link flags and -Werror pass. The flags go last so that one which lacks its
        # value does not swallow ours.
        argv += ["-w", "probe.c", "-o", "probe.s", *flags]
        crash_files = {"CLANG_CRASH_DIAGNOSTICS_DIR": str(folder)}
        output = process.capture(argv, cwd=folder, env=crash_files, timeout=_TIMEOUT_SECONDS)
        assembly = folder / "probe.s"
        if output.ok and assembly.exists():
            return dataclasses.replace(output, text=read_leniently(assembly))
        return dataclasses.replace(output, text=output.text or output.failure)
