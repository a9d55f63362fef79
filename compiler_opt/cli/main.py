"""The `optbench` command. Each subcommand imports its library only when it runs."""

import argparse
import importlib.metadata
from collections.abc import Sequence

from compiler_opt.cli import compare
from compiler_opt.exits import exit_status

_COMMANDS = {"compare": compare}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="optbench",
        description="Did this compiler change make the generated code better, and where?",
        epilog="Exit status: 0 done; 1 a build, a case or a gate failed; 2 bad usage or input.",
    )
    version = importlib.metadata.version("optbench")
    parser.add_argument("--version", action="version", version=f"optbench {version}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        # No abbreviations: a flag added later would break scripts that rely on one.
        module.add_arguments(
            commands.add_parser(
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
        )
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _COMMANDS[arguments.command].execute(arguments))
