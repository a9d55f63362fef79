"""Turn a folder of inputs into one C++17 header, for a benchmark that needs no files."""

import argparse
import os
from pathlib import Path

from compiler_opt.errors import UsageError

_RULES = {
    "cmake": "optbench_embed.cmake",
    "gn": "optbench_embed.gni",
    "bazel": "optbench_embed.bzl",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", nargs="?", type=_path, help="every file below it is an input")
    add(
        "--output",
        metavar="HEADER",
        type=_path,
        help="the header to write; it is left alone if it is up to date",
    )
    add(
        "--depfile",
        metavar="FILE",
        type=_path,
        help="a file for what HEADER depends on, as a Make rule",
    )
    add(
        "--print_rule",
        choices=_RULES,
        type=str.lower,
        help="only print the path of the CMake function, the GN template or the Bazel rule",
    )


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.embed import command

    if arguments.print_rule and not arguments.folder and not arguments.output:
        print(Path(command.__file__).with_name("rules") / _RULES[arguments.print_rule])
    elif arguments.folder and arguments.output and not arguments.print_rule:
        command.embed(arguments.folder, arguments.output, arguments.depfile)
    else:
        raise UsageError("Give either DIR and --output=HEADER, or --print_rule alone.")
    return 0


def _path(text: str) -> Path:
    """Leaves a relative path relative, because the depfile must spell it as it was given."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on an unknown user)
