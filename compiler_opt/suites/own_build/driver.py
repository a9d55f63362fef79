"""Runs a project's own build commands in a private copy, with the launcher as its compiler.

No such build can be trusted to know what it depends on, so after any change it starts from nothing.
"""

import functools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from compiler_opt.cache.store import Memo
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.suites.base import BuildJob
from compiler_opt.suites.checkouts import source_in
from compiler_opt.suites.origins import NO_RUST
from compiler_opt.suites.own_build import tree
from compiler_opt.suites.placeholders import expand
from compiler_opt.suites.wrapper import CompilerWrapper
from compiler_opt.support import console, process
from compiler_opt.support.build_dirs import CHECKOUT, MARKER
from compiler_opt.support.files import data_hash
from compiler_opt.toolchain.launcher import COMMANDS

COPY = "tree"  # A folder of the build directory.

_PACKAGES = {"ninja": "ninja-build", "autoreconf": "autoconf automake libtool"}
_PACKAGES |= {name: name for name in ("make", "meson", "cmake")}


def check(source: Path | None, commands: Sequence[Sequence[str]]) -> None:
    if source and not source.is_dir():
        raise UsageError(f"The suite's source {source} is not a folder. Name the project's top.")
    for program, *_ in commands:
        if Path(program).name in ("cargo", "rustc"):
            raise UsageError(f"The build runs {program}. {NO_RUST}")
        if program in _PACKAGES:
            process.require_program(program, _PACKAGES[program])
        elif not re.search(r"^\S*[/{]\S*$|^[~/]", program) and not shutil.which(program):
            raise UsageError(
                f"The build needs '{program}', which is not on PATH. Give the program and each "
                'argument a string of its own, as in ["make", "-j{jobs}"] or ["./configure"].'
            )


def build(job: BuildJob, source: Path | None, commands: Sequence[Sequence[str]]) -> None:
    entries = tree.entries(source_in(job.directory, source)) if source else []
    memo = Memo(job.directory / MARKER / "sources.msgpack")
    settings = {
        "its commands": data_hash([commands, source, job.directory.resolve()]),
        "the source": tree.fingerprint(entries, memo),
        "the variant": data_hash([job.clang.names, Path(job.launcher[-1]).read_bytes()]),
    }
    memo.save()
    job.steps.stage("building", settings, lambda: _build_anew(job, source, entries, commands))


def _build_anew(
    job: BuildJob,
    source: Path | None,
    entries: Sequence[tree.TreeEntry],
    commands: Sequence[Sequence[str]],
) -> None:
    sources, compiled = tree.split_off_compiled(entries)
    copy = job.directory.resolve() / COPY
    wrapper = CompilerWrapper(job, copy, source)

    def attempt(ready_made: Sequence[tree.TreeEntry]) -> None:
        """A command that had to run twice may have failed for that, or left other files."""
        while True:
            _clear(job.directory)
            tree.copy(sources, copy)
            tree.copy(ready_made, copy, ready_made=True)
            forgiven = set(wrapper.forgiven)
            try:
                _run(job, wrapper, source, commands)
            except OptbenchError:
                if wrapper.forgiven == forgiven:
                    raise
            if wrapper.forgiven == forgiven:
                return

    # What the user's own build has left must not stand in for ours.
    try:
        attempt([])
    except OptbenchError:
        if not compiled:
            raise
        console.note(f"Trying again with the compiled files of {source}, which it may need.")
        wrapper.forgiven.clear()
        attempt(compiled)
    tree.copy(compiled, copy, ready_made=True)  # They may be a program's input.


def link_contents(folder: Path, directory: Path) -> None:
    """Links a folder's contents into the build, so that a program finds its inputs there."""
    for link in (directory / COPY).iterdir():
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            is_ours = target.name == link.name and not target.is_relative_to(directory.resolve())
            if is_ours and (target.parent != folder or not target.exists()):
                link.unlink()
    for entry in folder.iterdir():
        link = directory / COPY / entry.name
        if not os.path.lexists(link) and not directory.is_relative_to(entry):
            link.symlink_to(entry)


def _clear(directory: Path) -> None:
    shutil.rmtree(directory / MARKER / COMMANDS, ignore_errors=True)
    for entry in set(directory.iterdir()) - {directory / MARKER, directory / CHECKOUT}:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    (directory / COPY).mkdir()


def _run(
    job: BuildJob, wrapper: CompilerWrapper, source: Path | None, commands: Sequence[Sequence[str]]
) -> None:
    directory = job.directory.resolve()
    copy = directory / COPY
    wrapper.write()
    environment = {
        **wrapper.variables,
        "PWD": str(copy),
        "CCACHE_DISABLE": "1",  # It knows nothing of what the launcher adds.
        "GIT_CEILING_DIRECTORIES": str(directory),  # The copy may lie in the user's checkout.
        **_bitcode_tools(job),
    }
    jobs = job.jobs or len(os.sched_getaffinity(0))
    places = {
        "cc": environment["CC"],
        "cxx": environment["CXX"],
        "jobs": jobs,
        "source": copy,
        "build": copy,
    }
    for command in commands:
        name, *arguments = (expand(word, places) for word in command)
        wanted = copy / os.path.expanduser(name) if "/" in name else name  # noqa: PTH111
        if not (program := shutil.which(wanted, path=environment.get("PATH"))):
            raise UsageError(
                f"The build needs {command[0]}, which is not found or not executable. A relative "
                "path starts at the top of the suite's source."
            )
        # By the name that it was given, which `configure` writes into its files.
        argv = [name if name.startswith("./") else program, *arguments]
        verb = f"Running {Path(name).name} for" if len(commands) > 1 else "Building"
        try:
            wrapper.run(functools.partial(job.run, verb, argv, environment, copy))
        except OptbenchError as error:
            raise type(error)(f"{error}{_hint(source, copy, command[0])}") from None


def _hint(source: Path | None, copy: Path, program: str) -> str:
    if program in ("{cc}", "{cxx}"):
        return ""
    if not source:
        return "\nWith no `source`, a build starts in an empty folder."
    if odd := re.search(r"[^\w/.+-]", str(copy)):
        return f"\nMany builds fail in a path with {odd[0]!r}. If so, name another --output_dir."
    return ""


def _bitcode_tools(job: BuildJob) -> dict[str, str]:
    """Names LLVM's ar, nm and ranlib under LTO, since the system's may not read bitcode."""
    if job.clang.is_gcc or not any(flag.startswith("-flto") for flag in job.flags):
        return {}
    tools = {name: job.clang.cc.with_name(f"llvm-{name}") for name in ("ar", "nm", "ranlib")}
    return {name.upper(): str(path) for name, path in tools.items() if process.is_program(path)}
