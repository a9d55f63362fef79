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
from compiler_opt.suites.origins import NO_RUST
from compiler_opt.suites.own_build import tree
from compiler_opt.suites.placeholders import expand
from compiler_opt.suites.wrapper import CompilerWrapper
from compiler_opt.support import console, process
from compiler_opt.support.build_dirs import FINISHED, MARKER
from compiler_opt.support.files import data_hash, write_atomically
from compiler_opt.toolchain.launcher import LINKS

COPY = "tree"  # A folder of the build directory.

# `make` reads any variable, so all count but those that differ from one terminal to the next.
_OF_THE_TERMINAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|PYTEST_CURRENT_TEST"
    r"|(TERM|SSH_|TMUX|XDG_SESSION|DBUS_|GPG_|VSCODE_|GNOME_|KONSOLE_).*"
)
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
    entries = tree.entries(source) if source else []
    key = _key(job, source, entries, commands)
    stamp = job.directory / MARKER / FINISHED
    if stamp.exists() and stamp.read_text() == key:
        return
    stamp.unlink(missing_ok=True)
    sources, compiled = tree.split_off_compiled(entries)
    copy = job.directory.resolve() / COPY
    wrapper = CompilerWrapper(job, copy, source)

    def attempt(ready_made: Sequence[tree.Entry]) -> None:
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
    write_atomically(stamp, key)


def link_contents(folder: Path, directory: Path) -> None:
    """So that a program finds its inputs as it would in `folder`, but leaves no new files there."""
    for entry in folder.iterdir():
        link = directory / COPY / entry.name
        if not os.path.lexists(link) and not directory.is_relative_to(entry):
            link.symlink_to(entry)
    for link in (directory / COPY).iterdir():
        if not link.exists():
            link.unlink()


def _key(
    job: BuildJob,
    source: Path | None,
    entries: Sequence[tree.Entry],
    commands: Sequence[Sequence[str]],
) -> str:
    """What the compiler reads outside the copy is left to building/inputs.py."""
    memo = Memo(job.directory / MARKER / "sources.msgpack")
    words = [word for command in commands for word in command]
    named = [shutil.which(os.path.expanduser(command[0])) for command in commands]  # noqa: PTH111
    named += [part for word in words for part in word.split("=", 1)]
    named += job.launcher
    files = [memo.hash(name) for name in named if name and name.startswith("/")]
    variables = {
        name: os.environ[name] for name in os.environ if not _OF_THE_TERMINAL.fullmatch(name)
    }
    place = job.directory.resolve()
    key = data_hash(
        [
            source,
            place,
            tree.fingerprint(entries, memo),
            commands,
            files,
            variables,
            job.clang.names,
        ]
    )
    memo.save()
    return key


def _clear(directory: Path) -> None:
    shutil.rmtree(directory / MARKER / LINKS, ignore_errors=True)
    for entry in set(directory.iterdir()) - {directory / MARKER}:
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
    """Under LTO, the system's own may not read the objects."""
    if job.clang.is_gcc or not any(flag.startswith("-flto") for flag in job.flags):
        return {}
    tools = {name: job.clang.cc.with_name(f"llvm-{name}") for name in ("ar", "nm", "ranlib")}
    return {name.upper(): str(path) for name, path in tools.items() if process.is_program(path)}
