"""Cut a case's worst regression down to a reproducer and an issue for LLVM."""

import argparse

from compiler_opt.cli.explain import add_case_arguments, seconds
from compiler_opt.support.files import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    add = parser.add_argument
    add(
        "--output_dir",
        metavar="DIR",
        default="optbench-reproducer",
        type=user_path,
        help="gets case.ll, run.sh, base.s, exp.s and issue.md; default: optbench-reproducer",
    )
    add(
        "--counter",
        choices=("spills", "reloads", "instructions"),
        type=str.lower,
        help="default: the one that tells most",
    )
    add("--function", metavar="NAME", help="default: the one that lost most")
    add(
        "--time_budget",
        metavar="S",
        type=seconds,
        default=180,
        help="for llvm-reduce; default: 180",
    )


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.api.reduce import reduce_case
    from compiler_opt.explaining.stored_variants import choose_variants

    reduce_case(
        choose_variants(arguments.places, arguments.base, arguments.exp),
        arguments.executable,
        arguments.case,
        arguments.output_dir,
        counter=arguments.counter,
        function=arguments.function,
        seconds=arguments.time_budget,
    )
    return 0
