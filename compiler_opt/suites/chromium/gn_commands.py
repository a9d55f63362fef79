"""Checks in the generated commands that the variant's compiler and advisor make the code."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from compiler_opt.errors import UsageError
from compiler_opt.suites.chromium.gn_tools import Tools
from compiler_opt.support import process

# Other toolchains, such as the host's, write into folders of their own.
_COMPILE = re.compile(r"\s-c\s+(\S.*?\.(?:c|cc|cpp|cxx|C))['\"]?\s+-o\s+['\"]?obj/")
_SHARED_LINK = re.compile(r"\s-shared\s.*\s-o\s+['\"]?(?:\./)?([^\s/'\"]+\.so)")


def check_commands(
    tools: Tools, directory: Path, executables: Sequence[str], variables: Mapping[str, str]
) -> None:
    """`variables` hold CC and CXX, which lead to the launcher. Ninja's tools never regenerate."""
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

    def check(command: str) -> None:
        nonlocal compiles
        if source := _COMPILE.search(command):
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
