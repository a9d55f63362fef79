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
        help="the folder for the reproducer; default: optbench-reproducer",
    )
    add(
        "--counter",
        choices=("spills", "reloads", "instructions"),
        type=str.lower,
        help="the counter whose difference is kept; default: the one that shows it best",
    )
    add(
        "--function", metavar="NAME", help="the function to reduce; default: the one that lost most"
    )
    add(
        "--time_budget",
        metavar="S",
        type=seconds,
        default=180,
        help="seconds for llvm-reduce; default: 180",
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
