"""Compiles a function again on both sides, for the pass that makes it differ and for remarks."""

import functools
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from compiler_opt.analysis.cases import SIDES
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.compiles import FindCompile, FunctionCompile
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.dumps import (
    FRONT_END,
    Parting,
    PassDump,
    dump_of,
    dumps_in,
    joined,
    parting,
)
from compiler_opt.explaining.functions import Match
from compiler_opt.explaining.optimisation_remarks import Note, differing, read_remarks
from compiler_opt.results.profiles_format import plain_name
from compiler_opt.support.files import read_leniently, scratch_folder

# Printing a loop costs as much as its whole function, and there are thousands of loop passes.
_MOST_LINES_WITH_LOOPS = 2000
_LOOP_PIPELINE = re.compile(r"loop(?:-mssa)?\([^)]*\)")
# -print-changed leaves out the code generator's passes over IR.
_IR_PASSES = "-print-after=loop-reduce,codegenprepare"


class _Dumps(NamedTuple):
    ir: Path  # The function alone, as the code generator got it.
    optimised: PassDump
    lines: int
    backend: list[PassDump]
    remarks: set[Note]


def cause(match: Match, sides: Sequence[Counts], find_compile: FindCompile) -> dict[str, Any]:
    """Finds the pass that makes a function differ. docs/results.md lists the fields."""
    found = match.describe() | dict.fromkeys(["stage", "pass", "codegen_pass", "problem"])
    try:
        compiles = list(map(find_compile, sides, (own[0] for own in match.functions)))
        with scratch_folder() as folder:
            return found | _cause(compiles, [folder / side for side in SIDES])
    except OptbenchError as error:
        return found | {"remarks": [], "problem": str(error)}


def _cause(compiles: list[FunctionCompile], folders: list[Path]) -> dict[str, Any]:
    with ThreadPoolExecutor() as pool:
        base, exp = pool.map(_dump_passes, compiles, folders)
        if base.optimised == exp.optimised:
            first = parting(base.backend, exp.backend)
            return {
                "remarks": differing(base.remarks, exp.remarks),
                "stage": first and "code generation",
                "pass": _described(first),
            }
        loops = max(base.lines, exp.lines) <= _MOST_LINES_WITH_LOOPS
        first = parting(*pool.map(functools.partial(_optimiser, loops=loops), compiles, folders))
    if first is None:
        raise OptbenchError("The optimised IR differs, but no pass that LLVM prints made it so.")
    earlier = list(map(_remarks_before, compiles, folders))
    return {
        "remarks": differing(base.remarks | earlier[0], exp.remarks | earlier[1]),
        "stage": "front end" if first.name == FRONT_END else "optimiser",
        "pass": _described(first, loops),
        "codegen_pass": _described(_on_the_same_ir(compiles, base, exp)),
    }


def _dump_passes(compile: FunctionCompile, folder: Path) -> _Dumps:
    folder.mkdir()
    module, alone = folder / "module.bc", folder / "function.ll"
    compile.to_ir(module, *_recording(module))
    compile.extract(module, alone, "-S", "--preserve-ll-uselistorder")
    text = read_leniently(alone)
    backend = _backend(compile, alone, *_recording(alone))
    remarks = (read_remarks(ir.with_suffix(".yaml"), compile.symbol) for ir in (module, alone))
    optimised = dump_of("", text, compile.symbol)
    return _Dumps(alone, optimised, text.count("\n  "), backend, set().union(*remarks))


def _optimiser(compile: FunctionCompile, folder: Path, loops: bool) -> list[PassDump]:
    if not (lto := compile.lto):
        return _passes(compile.to_ir, compile.symbol, folder / "module.bc", loops)
    before = []
    if first := lto.compile:
        module = folder / "lto-compile.bc"
        before = _passes(first.to_ir, first.symbol, module, loops, *_recording(module))
    linked = _passes(lto.to_ir, compile.symbol, folder / "lto-link.bc", loops)
    return joined(before, linked)


def _passes(
    to_ir: Callable[..., str], symbol: str, module: Path, loops: bool, *more: str
) -> list[PassDump]:
    flags = [*_printing(symbol), *more]
    if not loops:
        pipeline = to_ir(module, "-mllvm", "-print-pipeline-passes")
        names = set(re.findall(r"[\w-]+", _LOOP_PIPELINE.sub("", re.sub("<.*?>", "", pipeline))))
        flags += ["-mllvm", f"-filter-passes={','.join(sorted(names))}"]
    return dumps_in(to_ir(module, *flags), symbol)


def _remarks_before(compile: FunctionCompile, folder: Path) -> set[Note]:
    """Those that `_optimiser` has left of the steps before a back end."""
    symbols = {compile.symbol, plain_name(compile.symbol)}
    files = folder.glob("lto-*.yaml*")
    return set[Note]().union(*(read_remarks(file, each) for file in files for each in symbols))


def _on_the_same_ir(compiles: list[FunctionCompile], base: _Dumps, exp: _Dumps) -> Parting | None:
    """Whether the code generators differ too. An older one cannot read a newer one's IR."""
    if compiles[0].clang.major <= compiles[1].clang.major:
        return parting(base.backend, _backend(compiles[1], base.ir))
    return parting(_backend(compiles[0], exp.ir), exp.backend)


def _backend(compile: FunctionCompile, ir: Path, *flags: str) -> list[PassDump]:
    printing = [*_printing(compile.symbol), "-mllvm", _IR_PASSES]
    printed = compile.to_assembly(ir, ir.with_suffix(".s"), *printing, *flags)
    if "# Machine code" not in printed:
        raise OptbenchError(f"{compile.clang.version} does not print its machine passes.")
    return dumps_in(printed, compile.symbol)


def _printing(symbol: str) -> list[str]:
    names = f"{symbol},\1{symbol}"
    return ["-mllvm", "-print-changed", "-mllvm", f"-filter-print-funcs={names}"]


def _recording(ir: Path) -> list[str]:
    return ["-fsave-optimization-record", f"-foptimization-record-file={ir.with_suffix('.yaml')}"]


def _described(found: Parting | None, loops: bool = True) -> dict[str, Any] | None:
    if found is None:
        return None
    only_in = None if found.only_in is None else SIDES[found.only_in]
    return {"name": found.name, "only_in": only_in, "instead": found.instead, "loop_passes": loops}
