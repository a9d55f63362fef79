"""Serves models to one command of the user's, which keeps our streams and our terminal."""

import contextlib
import ctypes
import functools
import re
import shutil
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.advisors.channel import Answer, open_channels
from compiler_opt.advisors.kinds import Kind
from compiler_opt.advisors.policy_host import PR_SET_PDEATHSIG
from compiler_opt.errors import UsageError
from compiler_opt.support import process

_TOOL = re.compile(r"(?:.*-)?(clang|llc|opt|ld\.lld)(?:\+\+)?(?:-[\w.-]+)?")
_ONE_THREAD = ("jobs=1", "lto-partitions=1")  # Backends that share a channel mix up their replies.
_CLEAN_UP_SECONDS = 2


def run_served(
    argv: Sequence[str], kinds: Sequence[Kind], answer: Answer
) -> tuple[int, dict[str, int]]:
    """The exit status as `subprocess` gives it, and the number of decisions by each kind's key."""
    major = _llvm_major(argv) if any(kind.default_option for kind in kinds) else 0
    options = [option for kind in kinds for option in kind.served_options(major)]
    with (
        open_channels(kinds) as channels,
        _started(with_options(argv, [*options, *channels.options])) as child,
        _end_of(child) as ended,
    ):
        decisions = channels.serve(answer, until=ended.fileno())
        return child.wait(), decisions


def for_clang(options: Sequence[str]) -> list[str]:
    return [word for option in options for word in ("-mllvm", option)]


def with_options(argv: Sequence[str], options: Sequence[str]) -> list[str]:
    """Adds LLVM's options as its tool spells them. The tool may follow a wrapper, such as gdb."""
    start, tool = _tool(argv)
    mllvm = for_clang(options)
    for_linker = [f"-plugin-opt={option}" for option in (*options, *_ONE_THREAD)]
    if tool in ("llc", "opt"):
        added = list(options)
    elif tool == "ld.lld":
        added = for_linker
    elif "-cc1" in argv:
        added = mllvm
    else:
        lto = [word for word in argv if re.fullmatch(r"-flto(=.*)?|-fno-lto", word)]
        if lto and lto[-1] != "-fno-lto":
            mllvm += [word for option in for_linker for word in ("-Xlinker", option)]
        added = ["--start-no-unused-arguments", *mllvm, "--end-no-unused-arguments"]
    end = argv.index("--", start) if "--" in argv[start:] else len(argv)
    return [*argv[:end], *added, *argv[end:]]


def _tool(argv: Sequence[str]) -> tuple[int, str]:
    """Finds the LLVM tool's index and name.

    Any other command is taken for a script around clang.
    """
    for place, word in enumerate(argv):
        if program := shutil.which(word):
            for path in (Path(program), Path(program).resolve()):
                if found := _TOOL.fullmatch(path.name):
                    return place, found[1]
    return 0, "clang"


def _llvm_major(argv: Sequence[str]) -> int:
    """Asks the command's tool for its LLVM version, and gives 0 if it does not say."""
    if not (program := shutil.which(argv[_tool(argv)[0]])):
        return 0
    said = process.capture([Path(program).absolute(), "--version"], timeout=60).text
    version = re.search(r"(?:clang version|LLVM version|LLD) (\d+)", said)
    return int(version[1]) if version else 0


@contextlib.contextmanager
def _started(argv: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command that dies with us: LLVM spins for ever on an unanswered channel."""
    die_with_us = functools.partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGKILL)
    try:
        child = subprocess.Popen(argv, close_fds=False, preexec_fn=die_with_us)
    except OSError as error:
        raise UsageError(f"Cannot run {argv[0]}: {error.strerror}.") from None
    handlers = {
        signal.SIGINT: lambda *_: None,  # The terminal sends it to the command too.
        signal.SIGTERM: lambda *_: _end(child.pid),
        signal.SIGHUP: lambda *_: _end(child.pid),
    }
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield child
    finally:
        if child.poll() is None:
            _end(child.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_CLEAN_UP_SECONDS)
            child.kill()
        child.wait()
        for number, handler in before.items():
            signal.signal(number, handler)


def _end_of(child: subprocess.Popen[bytes]) -> socket.socket:
    """Gives a socket that can be read once the child exits. conda's Python lacks pidfd_open."""
    running, ended = socket.socketpair()

    def wait() -> None:
        with running:
            child.wait()

    threading.Thread(target=wait, daemon=True).start()
    return ended


def _end(pid: int) -> None:
    """Asks a process and its descendants to end, so that LLVM removes its unfinished output."""
    import psutil

    with contextlib.suppress(psutil.Error):
        command = psutil.Process(pid)
        for each in [command, *command.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):  # It may have ended with its parent.
                each.terminate()
