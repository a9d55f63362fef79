"""Write a result for llvm-test-suite's utils/compare.py, for LNT, or for KCachegrind."""

import argparse

from compiler_opt.support.files import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", metavar="RESULT", type=user_path, help="one variant's result file")
    add("--format", choices=("lit", "lnt", "callgrind"), type=str.lower, required=True)
    add("--output", metavar="FILE", type=user_path, help="default: standard output")
    add("--machine", metavar="NAME", help="LNT's machine; default: HOST-VARIANT")
    add("--order", metavar="REVISION", help="by which LNT sorts its runs; default: the run's date")
    add("--case", metavar="NAME", help="whose call graph, if the result has several cases")
    add("--executable", metavar="NAME", help="needed if several have a case of that name")


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.report.export import export

    options = {key: getattr(arguments, key) for key in ("machine", "order", "executable", "case")}
    export(arguments.result, arguments.format, arguments.output, **options)
    return 0
