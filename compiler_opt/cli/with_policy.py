"""Serve policies to one clang, llc or opt command."""

import argparse
import json
from typing import Any

_MODELS = {"model": "evicts live ranges", "inliner": "inlines", "priority": "orders live ranges"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for key, does in _MODELS.items():
        parser.add_argument(f"--{key}", metavar="MODEL", help=f"the policy or model that {does}")
    parser.add_argument(
        "--parameter",
        metavar="NAME=VALUE",
        type=name_and_value,
        action="append",
        default=[],
        help="a keyword argument for the policies that take it; JSON, or else text",
    )
    parser.add_argument(
        "--record",
        metavar="FILE",
        help="a file for each decision and its features, as lines of JSON",
    )
    parser.add_argument("words", nargs="*", metavar="-- COMMAND", help="as in: -- clang -O2 -c a.c")
    parser.epilog = "The command keeps its input, its output and its exit status."


def name_and_value(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.advisors.with_command import run_with

    specs = {key: spec for key in _MODELS if (spec := getattr(arguments, key)) is not None}
    command = [*arguments.words, *arguments.passed_on]
    return run_with(command, specs, dict(arguments.parameter), arguments.record)
