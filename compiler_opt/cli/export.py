"""Write a result for llvm-test-suite's utils/compare.py, for LNT, or for KCachegrind."""

import argparse

from compiler_opt.support.files import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", type=user_path, help="one variant's result file")
    add(
        "--format",
        choices=("lit", "lnt", "callgrind"),
        type=str.lower,
        required=True,
        help="the format to write",
    )
    add(
        "--output",
        metavar="FILE",
        type=user_path,
        help="the file to write; default: standard output",
    )
    add(
        "--machine",
        metavar="NAME",
        help="the machine's name in LNT; default: a digest of the host, and the variant",
    )
    add("--order", metavar="REVISION", help="what LNT sorts its runs by; default: the run's date")
    add("--case", metavar="NAME", help="the case whose call graph to write, if there are several")
    add("--executable", metavar="NAME", help="the case's executable, if several have such a case")


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.report.export import export

    options = {key: getattr(arguments, key) for key in ("machine", "order", "executable", "case")}
    export(arguments.result, arguments.format, arguments.output, **options)
    return 0
