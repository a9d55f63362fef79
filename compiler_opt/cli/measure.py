"""Measure an executable that is already built."""

import argparse
import sys

from compiler_opt.cli import options
from compiler_opt.cli.compare import add_details_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("executable", metavar="EXE", help="a Google Benchmark or gtest executable, or any program")
    add("--output", metavar="FILE", help="the result file to write")
    options.add_arguments(parser)
    add(
        "--working_dir",
        metavar="DIR",
        help="where it runs; default: a scratch folder with links to this one's contents",
    )
    add_details_argument(parser)
    parser.epilog = "Words after -- are passed to EXE."


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.api.commands import measure_path
    from compiler_opt.report.kernels import figures as kernel_figures
    from compiler_opt.report.samples import render_samples, report_failures

    result = measure_path(
        arguments.executable,
        arguments.passed_on,
        arguments.output,
        arguments.working_dir,
        **options.values(arguments),
    )
    sys.stdout.write(render_samples(result))
    if arguments.details and (figures := kernel_figures.text({arguments.executable: result})):
        print("\n" + figures.rstrip())
    return report_failures([result])
