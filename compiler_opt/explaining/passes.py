"""Compiles a function again on both sides, for the pass that makes it differ and for remarks."""

import functools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from compiler_opt.analysis.cases import SIDES
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining.compiles import FindCompile, FunctionCompile
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.dumps import FRONT_END, Parting, PassDump, dump_of, dumps_in, parting
from compiler_opt.explaining.functions import Match
from compiler_opt.explaining.optimisation_remarks import Note, differing, read_remarks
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
        found: dict[str, Any] = {"remarks": differing(base.remarks, exp.remarks)}
        if base.optimised == exp.optimised:
            first = parting(base.backend, exp.backend)
            return found | {"stage": first and "code generation", "pass": _described(first)}
        loops = max(base.lines, exp.lines) <= _MOST_LINES_WITH_LOOPS
        first = parting(*pool.map(functools.partial(_optimiser, loops=loops), compiles, folders))
    if first is None:
        raise OptbenchError("The optimised IR differs, but no pass that LLVM prints made it so.")
    return found | {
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
    module, flags = folder / "module.bc", _printing(compile)
    if not loops:
        pipeline = compile.to_ir(module, "-mllvm", "-print-pipeline-passes")
        names = set(re.findall(r"[\w-]+", _LOOP_PIPELINE.sub("", re.sub("<.*?>", "", pipeline))))
        flags += ["-mllvm", f"-filter-passes={','.join(sorted(names))}"]
    return dumps_in(compile.to_ir(module, *flags), compile.symbol)


def _on_the_same_ir(compiles: list[FunctionCompile], base: _Dumps, exp: _Dumps) -> Parting | None:
    """Whether the code generators differ too. An older one cannot read a newer one's IR."""
    if compiles[0].clang.major <= compiles[1].clang.major:
        return parting(base.backend, _backend(compiles[1], base.ir))
    return parting(_backend(compiles[0], exp.ir), exp.backend)


def _backend(compile: FunctionCompile, ir: Path, *flags: str) -> list[PassDump]:
    printing = [*_printing(compile), "-mllvm", _IR_PASSES]
    printed = compile.to_assembly(ir, ir.with_suffix(".s"), *printing, *flags)
    if "# Machine code" not in printed:
        raise OptbenchError(f"{compile.clang.version} does not print its machine passes.")
    return dumps_in(printed, compile.symbol)


def _printing(compile: FunctionCompile) -> list[str]:
    names = f"{compile.symbol},\1{compile.symbol}"
    return ["-mllvm", "-print-changed", "-mllvm", f"-filter-print-funcs={names}"]


def _recording(ir: Path) -> list[str]:
    return ["-fsave-optimization-record", f"-foptimization-record-file={ir.with_suffix('.yaml')}"]


def _described(found: Parting | None, loops: bool = True) -> dict[str, Any] | None:
    if found is None:
        return None
    only_in = None if found.only_in is None else SIDES[found.only_in]
    return {"name": found.name, "only_in": only_in, "instead": found.instead, "loop_passes": loops}
