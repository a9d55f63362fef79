"""The `optbench` command. Each subcommand imports its library only when it runs."""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence

from compiler_opt.cli import (
    bisecting,
    cache,
    compare,
    doctor,
    embed,
    explain,
    export,
    measure,
    reduce,
    run,
    serve,
    with_policy,
)
from compiler_opt.support import console
from compiler_opt.support.exits import exit_status
from compiler_opt.support.version import version

COMMANDS = {
    "run": run,
    "measure": measure,
    "compare": compare,
    "explain": explain,
    "reduce": reduce,
    "export": export,
    "with": with_policy,
    "embed": embed,
    "serve": serve,
    "cache": cache,
    "doctor": doctor,
}


class _Version(argparse.Action):
    """argparse's own would look the version up at every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("optbench", version())
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    # Looking for cycles, above all at the exit, would take over a tenth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(
        prog="optbench",
        description="Did this compiler change make the generated code better, and where?",
        epilog="Exit status: 0 done; 1 a build, a case or a gate failed; 2 bad usage or input.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        # No abbreviations: a flag added later would break scripts that rely on one.
        module.add_arguments(
            commands.add_parser(
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
        )
    words = list(sys.argv[1:] if argv is None else argv)
    if not words:
        parser.print_help(sys.stderr)
        return 2
    # argparse cannot take positional arguments that follow flags.
    passes_on = words[0] in ("run", "measure", "with") and "--" in words
    end = words.index("--") if passes_on else len(words)
    try:
        arguments = parser.parse_args(words[:end], argparse.Namespace(passed_on=words[end + 1 :]))
    except SystemExit as refusal:
        if refusal.code and words[0] == "run" and "--bisect" in words:
            return bisecting.ABORT
        raise
    with console.verbose(getattr(arguments, "verbose", False)):
        return exit_status(lambda: COMMANDS[arguments.command].execute(arguments))
