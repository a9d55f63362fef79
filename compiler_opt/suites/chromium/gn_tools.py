"""Finds gn and Ninja, gives Chromium's toolchain its compilers, and checks that it uses them."""

import dataclasses
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.suites.base import BuildJob
from compiler_opt.support import build_dirs, process
from compiler_opt.support.files import data_hash, write_if_changed
from compiler_opt.toolchain.arguments import suffixes_of

# Other toolchains, such as the host's, write into folders of their own.
_COMPILE = re.compile(r"\s-c\s+(\S.*?)['\"]?\s+-o\s+['\"]?obj/")
_SHARED_LINK = re.compile(r"\s-shared\s.*\s-o\s+['\"]?(?:\./)?([^\s/'\"]+\.so)")


@dataclasses.dataclass(frozen=True)
class GnTools:
    gn: str
    ninja: str  # It answers questions about a build, and `builder` runs one.
    builder: str
    environment: dict[str, str]


def find_tools(source: Path, depot_tools: Path | None) -> GnTools:
    """Finds gn and Ninja in depot_tools, or else in the checkout, or else on PATH."""

    def find(name: str, in_checkout: str, package: str) -> str:
        paths = (folder / name for folder in (depot_tools, source / in_checkout) if folder)
        found = next(filter(process.is_program, paths), None)
        return str(found or process.require_program(name, package))

    if depot_tools and not process.is_program(depot_tools / "autoninja"):
        raise UsageError(
            f"{depot_tools} has no autoninja. Name a checkout of depot_tools, or name none to use "
            "plain gn and ninja."
        )
    gn = find("gn", "buildtools/linux64", "generate-ninja")
    ninja = find("ninja", "third_party/ninja", "ninja-build")
    if not depot_tools:
        return GnTools(gn, ninja, ninja, {})
    path = os.pathsep.join([str(depot_tools), *os.get_exec_path()])
    environment = {"PATH": path, "DEPOT_TOOLS_UPDATE": "0"}
    return GnTools(gn, ninja, str(depot_tools / "autoninja"), environment)


def toolchain_variables(job: BuildJob, dropped_flags: Sequence[str]) -> dict[str, str]:
    def binutil(name: str) -> str:
        """Prefers a bare name: Chromium makes a path an `inputs`, which older gn refuses."""
        ours = job.clang.cc.with_name(f"llvm-{name}")
        if on_path := next(filter(shutil.which, [f"{ours.name}-{job.clang.major}", name]), None):
            return on_path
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


def check_commands(
    tools: GnTools, directory: Path, executables: Sequence[str], variables: Mapping[str, str]
) -> None:
    """Refuses a build that bypasses the launcher.

    `variables` hold CC and CXX, which lead to the launcher. Ninja's tools never regenerate.
    """
    compilers = (f"{variables['CC']} ", f"{variables['CXX']} ")

    def links_with_ours(command: str) -> bool:
        # Chromium runs a link through a script of its own, which takes the command after "--".
        return command.lstrip().startswith(compilers) or f" -- {compilers[1]}" in command

    question = [tools.ninja, "-t", "commands"]
    for name in executables:
        link = process.capture([*question, "-s", name], cwd=directory, env=tools.environment)
        if not link.ok or not re.search(r"\s-o\s", link.text):
            said = f" {link.text.strip()[:300]}" if not link.ok else ""
            raise UsageError(
                f"The build has no executable '{name}'. Correct its test description, or leave "
                f"that out.{said}"
            )
        if not links_with_ours(link.text):
            raise _bypassed(f"links {name}", link.text)

    compiles = 0

    suffixes = suffixes_of("c", "c++")

    def check(command: str) -> None:
        nonlocal compiles
        if (source := _COMPILE.search(command)) and source[1].endswith(suffixes):
            compiles += 1
            if not command.lstrip().startswith(compilers):
                raise _bypassed(f"compiles {source[1]}", command)
        elif (library := _SHARED_LINK.search(command)) and not links_with_ours(command):
            raise _bypassed(f"links {library[1]}", command)

    # Read as they come: the commands of browser_tests are too many to hold.
    failure = process.stream([*question, *executables], directory, tools.environment, check)
    if failure or not compiles:
        raise UsageError(
            f"Found no compile command for {executables[0]} in {directory}, so the variant's "
            "compiler cannot be confirmed. The toolchain has to run: $CXX ... -c SOURCE -o obj/..."
        )


def _bypassed(what: str, command: str) -> UsageError:
    return UsageError(
        f"The build {what} without the variant's compiler, flags and advisor:\n"
        f"  {command.strip()[:200]}\n"
        "//build/toolchain/linux/unbundle has to run $CC and $CXX with nothing before them. Undo "
        "local changes to it, and remove gn args that wrap the compiler."
    )
