"""Finds gn and Ninja, and gives Chromium's unbundled toolchain its compilers."""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.suites.base import BuildJob
from compiler_opt.support import build_dirs, process
from compiler_opt.support.files import data_hash, write_if_changed


@dataclasses.dataclass(frozen=True)
class Tools:
    gn: str
    ninja: str  # For questions.
    builder: str
    environment: dict[str, str]


def find_tools(source: Path, depot_tools: Path | None) -> Tools:
    """Those of depot_tools, else the checkout's own, else those on PATH."""
    folders = [depot_tools] if depot_tools else []

    def find(name: str, in_checkout: str, package: str) -> str:
        paths = [*(folder / name for folder in folders), source / in_checkout / name]
        return str(
            next(filter(process.is_program, paths), "") or process.require_program(name, package)
        )

    if depot_tools and not process.is_program(depot_tools / "autoninja"):
        raise UsageError(
            f"{depot_tools} has no autoninja. Name a checkout of depot_tools, or name none to use "
            "plain gn and ninja."
        )
    gn = find("gn", "buildtools/linux64", "generate-ninja")
    ninja = find("ninja", "third_party/ninja", "ninja-build")
    if not depot_tools:
        return Tools(gn, ninja, ninja, {})
    path = os.pathsep.join([str(depot_tools), *os.get_exec_path()])
    return Tools(
        gn, ninja, str(depot_tools / "autoninja"), {"PATH": path, "DEPOT_TOOLS_UPDATE": "0"}
    )


def toolchain_variables(job: BuildJob, dropped_flags: Sequence[str]) -> dict[str, str]:
    def binutil(name: str) -> str:
        ours = job.clang.cc.with_name(f"llvm-{name}")
        return str(ours) if process.is_program(ours) else process.require_program(name, "binutils")

    return {
        "CC": _write_compiler(job, job.clang.cc, dropped_flags),
        "CXX": _write_compiler(job, job.clang.cxx, dropped_flags),
        "AR": binutil("ar"),
        "NM": binutil("nm"),
    }


def _write_compiler(job: BuildJob, compiler: Path, dropped_flags: Sequence[str]) -> str:
    """A script that stands for the launcher and the compiler, relative to the build directory.

    CXX has to be one word without spaces: Chromium pastes it into commands, and names it to rustc
    as the linker. The name covers the content, so that Ninja sees a new compiler as a new command.
    """
    lines = ["#!/bin/sh"]
    if dropped_flags:
        cases = "|".join(map(shlex.quote, dropped_flags))
        lines += [
            "for word; do",
            "  shift",
            f'  case $word in {cases}) ;; *) set -- "$@" "$word" ;; esac',
            "done",
        ]
    lines.append(f'exec {shlex.join([*job.launcher, str(compiler)])} "$@"\n')
    text = "\n".join(lines)
    name = f"{build_dirs.MARKER}/clang-{data_hash(text)[:12]}"
    write_if_changed(job.directory / name, os.fsencode(text))
    (job.directory / name).chmod(0o755)
    return name
