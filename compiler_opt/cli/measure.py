"""Measure an executable that is already built."""

import argparse
import sys

from compiler_opt.cli import sampling_flags
from compiler_opt.results.fields import split_counters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("executable", metavar="EXE", help="a Google Benchmark or gtest executable, or any program")
    add("--output", metavar="FILE", help="the result file to write")
    add(
        "--counters",
        metavar="A,B",
        action="append",
        default=[],
        help="default: instructions, loads, stores, spills, reloads and time, where they work",
    )
    add("--engine", help="auto (the default), exact, perf or valgrind")
    add("--filter", metavar="REGEX", help="measure the cases whose name has a match")
    sampling_flags.add_arguments(parser)
    add("--iterations", metavar="N", type=int, help="of a counted loop; default: 100")
    add("--min_time", metavar="S", type=float, help="of a timed loop; default: 0.05")
    add("--timeout", metavar="S", type=float, help="for each case; default: 600")
    add("--num_threads", metavar="N", type=int, help="gtest: tests side by side; default: 1")
    add("--isolation", help="gtest: auto (the default), fork, process, or none for one process")
    add("--working_dir", metavar="DIR", help="default: a scratch folder that mirrors this one")
    parser.epilog = "Words after -- are passed to EXE."


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.experiment.commands import measure_path
    from compiler_opt.report.kernels import figures as kernel_figures
    from compiler_opt.report.samples import render_samples, report_failures

    keys = (
        "engine",
        "filter",
        "iterations",
        "min_time",
        "timeout",
        "num_threads",
        "isolation",
    )
    result = measure_path(
        arguments.executable,
        arguments.passed_on,
        arguments.output,
        arguments.working_dir,
        counters=split_counters(arguments.counters) or None,
        **{key: getattr(arguments, key) for key in keys},
        **sampling_flags.values(arguments),
    )
    sys.stdout.write(render_samples(result))
    if figures := kernel_figures.text({arguments.executable: result}):
        print("\n" + figures.rstrip())
    return report_failures([result])
