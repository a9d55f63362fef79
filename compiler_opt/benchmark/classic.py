"""What the classic scripts share: flag parsing, help and exit statuses."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from absl import flags

from compiler_opt.errors import UsageError
from compiler_opt.support import console
from compiler_opt.support.exits import exit_status
from compiler_opt.support.version import version

_HELP = {"-h", "-help", "--help", "--helpshort", "--helpfull"}


def script(values: flags.FlagValues) -> Callable[[Callable[[], int]], Callable[[], NoReturn]]:
    """Makes a function parse the command line first, and exit. Its module's docstring is the help.

    A script that defines its flags in FlagValues of its own can be imported beside any other.
    absl's app.run is not used: it exits 1 on a bad flag, and an installed command gets no help.
    """
    return lambda main: lambda: sys.exit(exit_status(lambda: _run(main, values)))


def _run(main: Callable[[], int], values: flags.FlagValues) -> int:
    if _HELP & set(sys.argv[1:]):
        print(_help(main, values))
        return 0
    if {"-version", "--version"} & set(sys.argv[1:]):
        print("optbench", version())
        return 0
    try:
        _, *stray = values(sys.argv)
    except flags.Error as error:
        raise UsageError(f"{error}\n--help lists the flags.") from None
    if stray:
        raise UsageError(
            f"Unexpected argument '{stray[0]}'. Write --flag=VALUE, repeat a flag to give "
            "several values, and turn a switch off with --noflag."
        )
    with console.verbose("verbose" in values and values.verbose):
        return main()


def _help(main: Callable[[], int], flag_values: flags.FlagValues) -> str:
    modules = [name for name in flag_values.flags_by_module_dict() if not name.startswith("absl.")]
    # absl heads each module's flags with its name, which means nothing to a user.
    sections = [flag_values.module_help(name).strip().partition("\n")[2] for name in modules]
    about = (sys.modules[main.__module__].__doc__ or "").strip()
    return "\n".join(
        [f"usage: {Path(sys.argv[0]).name} [--version] [flags]\n\n{about}\n\nflags:", *sections]
    )
