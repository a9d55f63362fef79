"""Compare two result files, from optbench or Google Benchmark."""

import argparse

from compiler_opt.files import user_path
from compiler_opt.results.fields import split_counters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", type=user_path, help="the baseline's result file")
    parser.add_argument("exp", metavar="EXP", type=user_path, help="the experiment's result file")
    parser.add_argument(
        "--counters",
        metavar="A,B",
        action="append",
        default=[],
        help="default: all that both files have; with one or two, the table shows their values",
    )
    parser.add_argument(
        "--format", choices=("table", "csv", "json"), default="table", help="default: table"
    )
    parser.add_argument("--output", metavar="FILE", type=user_path, help="default: standard output")


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.report.commands import write_comparison

    counters = split_counters(arguments.counters)
    write_comparison(arguments.base, arguments.exp, counters, arguments.format, arguments.output)
    return 0
