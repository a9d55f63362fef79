"""Not available yet."""

import argparse

from compiler_opt.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def execute(arguments: argparse.Namespace) -> int:
    raise UsageError("This command is not available yet.")
