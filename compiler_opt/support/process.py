"""Runs build tools and checks. Neither they nor their children outlive us."""

import collections
import dataclasses
import math
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.support import console
from compiler_opt.support.files import StrPath, decode_output

_LOG_TAIL_BYTES = 3000
_NINJA_STATUS = re.compile(r"\[(\d+)/(\d+)\] ")
_LIBRARY = re.compile(r"^\t(?:.* => )?(/.+) \(0x", re.MULTILINE)
_MISSING_LIBRARY = re.compile(r"(\S+) => not found")


def native_file(name: str) -> Path:
    """A program or library that was installed beside the extension module."""
    from compiler_opt import _core

    return Path(_core.__file__).with_name(name)


def environment(changes: Mapping[str, str]) -> list[bytes]:
    """Gives a tool's environment.

    We read what programs print, so their numbers and messages must not follow the locale.
    """
    variables = dict(os.environ)
    if chosen := os.environ.get("LC_ALL"):  # It would win over the two below.
        rest = [key for key in os.environ if key.startswith("LC_")]
        variables |= {**dict.fromkeys(["LANG", *rest], chosen), "LC_ALL": ""}
    variables |= {"LC_NUMERIC": "C", "LC_MESSAGES": "C", **changes}
    return [os.fsencode(f"{key}={value}") for key, value in variables.items()]


def is_program(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_file()


def require_program(name: str, package: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise UsageError(f"{name} is not on PATH. Install it: sudo apt-get install {package}")
    return path


@dataclasses.dataclass(frozen=True)
class Output:
    text: str
    failure: str  # "SIGSEGV", "exit status 3", "timeout" or nothing.

    @property
    def ok(self) -> bool:
        return not self.failure


@dataclasses.dataclass(frozen=True)
class Tracing:
    """Has a command's use of files noted, as cpp/base/step_notes.h says."""

    folder: Path
    has_steps: bool


def capture(
    argv: Sequence[StrPath],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = math.inf,
    drop_stderr: bool = False,
) -> Output:
    """Runs a short command. The text is its stdout and stderr together."""
    lines: list[str] = []
    failure = stream(argv, cwd, env, lines.append, timeout, drop_stderr)
    return Output("".join(lines), failure)


def run_logged(
    argv: Sequence[StrPath],
    *,
    title: str,
    log: Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    tracing: Tracing | None = None,
) -> None:
    """Runs a long command, appending to `log`, with a progress bar if it is Ninja."""
    log.parent.mkdir(parents=True, exist_ok=True)
    failure = collections.deque[str](maxlen=40)
    with log.open("a", encoding="utf-8", buffering=1) as file, console.progress(title) as advance:
        file.write(f"$ {shlex.join(map(str, argv))}\n")

        def on_line(line: str) -> None:
            file.write(line)
            if status := _NINJA_STATUS.match(line):
                advance(int(status[1]), int(status[2]))
            else:
                failure.append(line)

        if stream(argv, cwd, {"NINJA_STATUS": "[%f/%t] ", **(env or {})}, on_line, tracing=tracing):
            tail = "".join(failure)[-_LOG_TAIL_BYTES:].rstrip()
            raise OptbenchError(f"{title} failed:\n{tail}\nThe whole log is {log}")


def stream(
    argv: Sequence[StrPath],
    cwd: Path | None,
    env: Mapping[str, str] | None,
    on_line: Callable[[str], None],
    timeout: float = math.inf,
    drop_stderr: bool = False,
    tracing: Tracing | None = None,
) -> str:
    """Hands over each line of output as it comes, and gives Output.failure."""
    from compiler_opt import _core

    return _core.run_tool(
        native_file("optbench-guard"),
        [os.fsencode(word) for word in argv],
        cwd or Path(tempfile.gettempdir()),
        environment(env or {}),
        lambda line: on_line(decode_output(line)),
        timeout,
        drop_stderr,
        bytes(tracing.folder) if tracing else b"",
        bool(tracing and tracing.has_steps),
    )


def loaded_libraries(
    program: Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    emulator: tuple[str, ...] = (),
) -> list[Path]:
    """Lists a program's shared libraries in the order in which the loader searches them."""
    lister = [*emulator, "-E", "LD_TRACE_LOADED_OBJECTS=1"] if emulator else ["ldd"]
    listing = capture([*lister, program], cwd=cwd, env=env).text
    if missing := _MISSING_LIBRARY.search(listing):
        raise UsageError(f"{program} needs {missing[1]}, which is not found. Set LD_LIBRARY_PATH.")
    # An emulated program's system libraries are not where it takes them to be.
    return [path for path in map(Path, _LIBRARY.findall(listing)) if path.exists()]
