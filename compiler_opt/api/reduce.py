"""`optbench reduce`: from a case that got worse to a folder that shows why, with LLVM alone."""

import shutil
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.functions import short_name
from compiler_opt.explaining.passes import cause
from compiler_opt.explaining.recorded_compiles import find_compile
from compiler_opt.explaining.reducing import reduce, reproduce, run_script
from compiler_opt.explaining.regression import worst_regression
from compiler_opt.explaining.reproducer import MARK
from compiler_opt.explaining.stored_variants import find_cases, open_variant
from compiler_opt.report.explanation.issue import issue
from compiler_opt.support import console, process
from compiler_opt.support.files import (
    check_writable,
    read_leniently,
    scratch_folder,
    write_atomically,
)

_FILES = ("run.sh", "case.ll", "base.s", "exp.s", "issue.md")


def reduce_case(
    paths: tuple[Path, Path],
    executable: str | None,
    name: str,
    output: Path,
    *,
    counter: str | None,
    function: str | None,
    seconds: float,
) -> None:
    _check_output(output)
    base, exp = map(open_variant, paths)
    sides = list(map(Counts, (base, exp), find_cases(base, exp, executable, name)))
    regression = worst_regression(sides, counter, function)
    compiles = list(map(find_compile, sides, (own[0] for own in regression.match.functions)))
    console.note(f"Reducing {regression.counter} in {short_name(regression.match.symbol)}.")
    with scratch_folder() as scratch:
        whole = reproduce(compiles, regression.counter, regression.in_loop, scratch)
        ir, finished = reduce(whole, seconds, scratch)
        counted, ran = run_script(whole.script, ir, scratch)
        if not counted or not ran.ok:
            raise OptbenchError(f"The reduced IR lost the difference:\n{ran.text[-1000:]}")
        reduced = whole._replace(ir=ir, counted=counted)
        why = cause(regression.match, sides, find_compile)
        write_atomically(scratch / "issue.md", issue(sides, regression, why, reduced, scratch))
        output.mkdir(parents=True, exist_ok=True)
        for file in _FILES:
            shutil.copyfile(scratch / file, output / file)
    (output / "run.sh").chmod(0o755)
    ran = process.capture(["sh", "run.sh"], cwd=output)  # The listings then name no folder.
    if not ran.ok:
        raise OptbenchError(f"{output / 'run.sh'} fails where it was written:\n{ran.text[-1000:]}")
    before, after = (len(text.splitlines()) for text in (whole.ir, ir))
    console.show(f"{ran.text.splitlines()[-1]}\ncase.ll has {after:,} lines, of {before:,}.\n")
    if not finished:
        console.note("llvm-reduce had not finished. A longer --time_budget may cut more.")
    console.note(f"{output} has {', '.join(_FILES)}.")


def _check_output(output: Path) -> None:
    """An earlier reproducer may be replaced, but no file of the user's own."""
    script = output / "run.sh"
    check_writable(script)
    if script.is_file() and MARK in read_leniently(script):
        return
    if taken := [file for file in _FILES if (output / file).exists()]:
        raise UsageError(f"{output / taken[0]} would be overwritten. Name another --output_dir.")
