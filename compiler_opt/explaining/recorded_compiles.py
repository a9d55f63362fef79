"""Gives `explaining` the compile that made a function, from the records of its build."""

import dataclasses
from pathlib import Path

from compiler_opt.building.commands.search import commands_behind, compile_before
from compiler_opt.building.replays import build_of, served_models
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining import disassembly
from compiler_opt.explaining.compiles import FunctionCompile, LinkTimeOptimiser
from compiler_opt.explaining.counts import Counts
from compiler_opt.results.profiles_format import Function, plain_name
from compiler_opt.toolchain.installed import find_toolchain


def build_behind(counts: Counts, function: Function) -> Path:
    """Finds a function's build, which must not have moved: its records hold full paths."""
    module = disassembly.locate(function.module, counts.compiler).path
    if module.resolve() != function.module.path.resolve():
        raise OptbenchError("The build has moved since the run. Run the experiment again.")
    return build_of(module)


def find_compile(counts: Counts, function: Function) -> FunctionCompile:
    """Finds the compile that made a function, unless it would no longer make the same code."""
    name, recorded = counts.variant.name, counts.variant.context.get("compiler")
    if not recorded:
        raise OptbenchError(
            f"'{name}' was not built by `optbench run`, so its commands are unknown."
        )
    build = build_behind(counts, function)
    clang = find_toolchain(recorded["path"])
    if clang.sha256 != recorded["sha256"]:
        raise OptbenchError(f"{clang.cc}, which built '{name}', has changed since the run.")
    if clang.is_gcc:
        raise OptbenchError(f"'{name}' was built by GCC, which has no LLVM IR.")
    models = served_models(build)
    command, input, link = commands_behind(build, function)
    if not command:
        raise OptbenchError(
            f"The linker alone made the code of '{name}', so no compile of it can be repeated. "
            "docs/caching.md says when it does."
        )
    compile = FunctionCompile.of(function.symbol, clang, command, models)
    if input not in link.kept_code:
        return compile
    lto = LinkTimeOptimiser(link, None, None)
    if (before := compile_before(build, link, function, clang.tool("llvm-nm"))) and before.compile:
        first = FunctionCompile.of(plain_name(function.symbol), clang, before.compile, models)
        # lld calls a member `ARCHIVE(NAME at OFFSET)`.
        is_member = not (link.directory / before.input).samefile(before.compile.output)
        module = f"{before.compile.output.name} at " if is_member else before.input
        lto = LinkTimeOptimiser(link, first, module)
    return dataclasses.replace(compile, lto=lto)
