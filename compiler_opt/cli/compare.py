"""Compare two results, or rank more, from optbench, Google Benchmark or lit."""

import argparse
import functools
import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from compiler_opt.cli.options import percentage
from compiler_opt.errors import UsageError
from compiler_opt.results.fields import split_counters
from compiler_opt.support.files import user_path

if TYPE_CHECKING:
    from compiler_opt.report.gate import Gate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "the baseline's result file, or a run's folder for all its variants"
    parser.add_argument("base", metavar="BASE", type=user_path, help=about)
    about = "more results or folders; needed unless BASE has two variants"
    others = parser.add_argument("others", metavar="EXP", nargs="+", type=user_path, help=about)
    others.required = False  # With nargs="*", no flag could stand between BASE and EXP.
    parser.add_argument(
        "--counters",
        metavar="A,B",
        action="append",
        default=[],
        help="the counters to compare; with one or two, the table shows their values; default: all "
        "that the files have",
    )
    parser.add_argument(
        "--format",
        choices=("table", "csv", "json", "markdown", "html"),
        default="table",
        help="the format of the report; default: table",
    )
    parser.add_argument(
        "--output",
        metavar="FILE",
        type=user_path,
        help="the file to write; default: standard output",
    )
    add_details_argument(parser)
    add_gate_arguments(parser)


def add_details_argument(parser: argparse.ArgumentParser) -> None:
    about = "print every case and failure, and the tables of throughput and efficiency"
    parser.add_argument("--details", action="store_true", help=about)


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail_above",
        metavar="PCT",
        type=functools.partial(_by_counter, percentage, "a percentage such as 0, 0.5 or 2"),
        help="exit 1 if a case or a geomean is worse by more than PCT percent, or a case was lost; "
        "give each counter its own limit as in instructions=1,time=3",
    )
    parser.add_argument(
        "--fail_floor",
        metavar="N",
        type=functools.partial(_by_counter, float, "a number such as 10"),
        help="let the gate pass a change of less than N per iteration, as in spills=10; time is in "
        "nanoseconds",
    )
    parser.add_argument(
        "--allow_unchecked_output",
        action="store_true",
        help="let the gate pass a command whose output cannot be compared, as when it varies from "
        "run to run",
    )


def gate_of(arguments: argparse.Namespace) -> "Gate | None":
    from compiler_opt.report.gate import Gate

    if arguments.fail_above:
        floors = arguments.fail_floor or {}
        return Gate(arguments.fail_above, floors, arguments.allow_unchecked_output)
    for flag in ("fail_floor", "allow_unchecked_output"):
        if getattr(arguments, flag):
            raise UsageError(f"--{flag} belongs to a gate. Add --fail_above.")
    return None


def _by_counter(number: Callable[[str], float], wanted: str, text: str) -> dict[str, float]:
    values: dict[str, float] = {}
    for item in split_counters([text]) or [""]:
        name, _, spelled = item.lower().rpartition("=")
        try:
            value = number(spelled)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf or name.strip() in values:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not {wanted}, nor one for each counter, as in instructions=1,time=3"
            )
        values[name.strip()] = value
    return values


def execute(arguments: argparse.Namespace) -> int:
    # NumPy and SciPy would each start threads that only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from compiler_opt.report.commands import write_comparison
    from compiler_opt.report.gate import enforce_gate

    counters = split_counters(arguments.counters)
    paths = [arguments.base, *(arguments.others or [])]
    gate = gate_of(arguments)
    comparisons = write_comparison(
        paths, counters, arguments.format, arguments.output, gate, arguments.details
    )
    return enforce_gate(comparisons, gate) if gate else 0
