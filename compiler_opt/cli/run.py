"""Build a suite with each variant, measure it and compare."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        metavar="CONFIG",
        nargs="?",
        help="a TOML file; default: the built-in kernels, greedy allocator against basic",
    )
    parser.add_argument(
        "--output_dir",
        metavar="DIR",
        default="optbench-out",
        help="gets <variant>.json, and keeps the builds for next time; default: %(default)s",
    )


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt import console
    from compiler_opt.experiment.commands import report_failures, run_config

    results = run_config(arguments.config, arguments.output_dir)
    status = report_failures(results.values())
    console.note(f"The results are in {arguments.output_dir}")

    from compiler_opt.analysis.comparison import compare_results
    from compiler_opt.report.render import render
    from compiler_opt.report.samples import render_samples

    base, *others = results.values()
    tables = [render(compare_results(base, other), "table") for other in others]
    sys.stdout.write("\n".join(tables) or render_samples(base))
    return status
