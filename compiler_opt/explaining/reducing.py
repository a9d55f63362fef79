"""From a case that got worse to a little IR that still shows the difference."""

import dataclasses
import os
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from compiler_opt.analysis.cases import SIDES
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.compiles import FunctionCompile
from compiler_opt.explaining.reproducer import ReproducerScript, tools_of, without_attributes
from compiler_opt.support import console, process
from compiler_opt.toolchain.installed import Toolchain

Counted = tuple[int, int]  # The baseline's count and the experiment's.

_PROFILE = "function_entry_count"
_PATHS = re.compile(r"^(?:; ModuleID|source_filename) = .*\n", re.MULTILINE)
_FOLDERS = re.compile(r'( c"|!")(/[^"\n]*)(?=/[^"/\n]+\.(?:c|cc|cpp|cxx|h|hh|hpp|inc)\b)')
_ESCAPE = re.compile(r"\\(?:\\|[0-9A-F]{2})")  # One byte.
# This is llvm-reduce's test. It keeps a copy, since a timeout may leave half a file.
_TEST = """#!/bin/sh
grep -q {kept} "$1" && sh run.sh "$1" "$1" >/dev/null 2>&1 && cp "$1" "$1"copy
status=$?
[ $status = 0 ] && mv "$1"copy latest.ll
rm -f "$1"base.* "$1"exp.*
exit $status
"""


class Reproducer(NamedTuple):
    script: ReproducerScript
    ir: str
    clang: Toolchain  # The clang that wrote the IR.
    counted: Counted


def reproduce(
    compiles: Sequence[FunctionCompile], counter: str, in_loop: bool, folder: Path
) -> Reproducer:
    """One IR that shows, under both sides' tools, what the two real compiles do."""
    tools, attributes = tools_of(compiles)
    with ThreadPoolExecutor() as pool:
        own = list(pool.map(_optimised, compiles, (folder / side for side in SIDES)))
    # LTO may have given it another name on each side.
    own[1] = own[1].replace(f"@{compiles[1].symbol}(", f"@{compiles[0].symbol}(")
    script = ReproducerScript(compiles[0].symbol, tools, False, counter, in_loop)
    script, real = _showing(script, own, folder)

    def distance(counted: Counted) -> int:
        return abs(counted[0] - real[0]) + abs(counted[1] - real[1])

    best = None
    for optimises, ir, clang in _candidates(compiles, own, folder):
        ir = without_attributes(ir, attributes)
        candidate = dataclasses.replace(script, optimises=optimises)
        counted, output = run_script(candidate, ir, folder)
        if counted and output.ok and (not best or distance(counted) < distance(best.counted)):
            best = Reproducer(candidate, ir, clang, counted)
        if best and best.counted == real:
            break
    if not best:
        raise OptbenchError(
            f"{script.symbol} has {real[0]} and {real[1]} {script.counted}, but no one IR shows "
            "that under opt and llc. So the front end makes the difference, as with a macro or "
            "with a flag that only clang has, or else LTO's optimiser does. `optbench explain` "
            "names the stage."
        )
    return best


def reduce(found: Reproducer, seconds: float, folder: Path) -> tuple[str, bool]:
    """The smallest IR that llvm-reduce finds in that time, and whether it had finished."""
    script, test, ir = folder / "run.sh", folder / "test.sh", folder / "whole.ll"
    script.write_text(found.script.text())
    ir.write_text(found.ir)
    test.write_text(_TEST.format(kept=_PROFILE if _PROFILE in found.ir else "define"))
    test.chmod(0o755)
    jobs = len(os.sched_getaffinity(0))
    tool = found.clang.tool("llvm-reduce")
    words = [str(tool), f"--test={test}", f"-j={jobs}", "--in-place", str(ir)]
    started = time.monotonic()
    with console.progress("llvm-reduce") as advance:

        def tick(_: str) -> None:
            advance(int(time.monotonic() - started), int(seconds))

        failure = process.stream(words, folder, {"TMPDIR": str(folder)}, tick, seconds)
    if failure and failure != "timeout":
        console.warn(f"llvm-reduce stopped early: {failure}.")
    latest = folder / "latest.ll" if failure else ir
    return _PATHS.sub("", latest.read_text() if latest.exists() else found.ir).lstrip(), not failure


def run_script(
    script: ReproducerScript, ir: str, folder: Path
) -> tuple[Counted | None, process.Output]:
    """Runs the script on some IR, and gives its counts and its output.

    There are no counts if a tool failed. The output is `ok` if the difference is there.
    """
    (folder / "run.sh").write_text(script.text())
    (folder / "case.ll").write_text(ir)
    output = process.capture(["sh", folder / "run.sh"], cwd=folder)
    found = re.search(r": base (\d+), exp (\d+)$", output.text, re.MULTILINE)
    return (int(found[1]), int(found[2])) if found else None, output


def _optimised(compile: FunctionCompile, stem: Path) -> str:
    compile.to_ir(stem.with_suffix(".bc"))
    compile.extract(stem.with_suffix(".bc"), stem.with_suffix(".alone.bc"))
    return _text(compile, stem.with_suffix(".alone.bc"))


def _showing(
    script: ReproducerScript, own: list[str], folder: Path
) -> tuple[ReproducerScript, Counted]:
    """Chooses what to count so that the real code differs, preferring only the loops."""

    def counted(script: ReproducerScript, side: int) -> int:
        alone = dataclasses.replace(script, sides=[script.sides[side]] * 2)
        found, said = run_script(alone, own[side], folder)
        if not found:
            raise OptbenchError(f"llc cannot stand in for clang here:\n{said.text[-1000:]}")
        return found[0]

    for in_loops in dict.fromkeys([script.in_loops, False]):
        script = dataclasses.replace(script, in_loops=in_loops)
        base, exp = counted(script, 0), counted(script, 1)
        # With fewer spills or reloads, it would reduce to the opposite of the regression.
        if exp > base or (exp < base and script.counter == "instructions"):
            return dataclasses.replace(script, more_in_exp=exp > base), (base, exp)
    raise OptbenchError(
        f"Under llc, the code of {script.symbol} has {base} and {exp} {script.counter}. So they "
        "only run more often, which no listing shows. Name another --counter or --function."
    )


def _candidates(
    compiles: Sequence[FunctionCompile], own: list[str], folder: Path
) -> Iterator[tuple[bool, str, Toolchain]]:
    """Yields IR to try, the simplest first, with whether it has yet to be optimised."""
    for compile, ir in zip(compiles, own, strict=True):
        yield False, ir, compile.clang
    module, part = folder / "front.bc", folder / "front.alone.bc"
    for compile in filter(None, (each.lto.compile if each.lto else each for each in compiles)):
        compile.to_ir(module, "-Xclang", "-disable-llvm-passes")
        compile.extract(module, part, "--recursive", "--keep-const-init")
        yield True, _text(compile, part), compile.clang
        # Extracting makes a static callee external, which the inliner treats otherwise.
        yield True, _text(compile, module), compile.clang


def _text(compile: FunctionCompile, bitcode: Path) -> str:
    text = bitcode.with_suffix(".ll")
    flags = ["-S", "-strip-debug", "-passes=strip-dead-prototypes"]
    compile.run([compile.clang.tool("opt"), *flags, bitcode, "-o", text])
    ir = _PATHS.sub("", text.read_text(errors="backslashreplace"))
    # __FILE__ and profiles put folders into strings, whose lengths must stay as they are.
    return _FOLDERS.sub(lambda found: found[1] + "_" * len(_ESCAPE.sub("_", found[2])), ir)
