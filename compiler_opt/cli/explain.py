"""Show which functions, lines and library calls made a case's counts change."""

import argparse
import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any

from compiler_opt.errors import UsageError
from compiler_opt.results.fields import split_counters
from compiler_opt.support import console
from compiler_opt.support.files import user_path

_TABLE_TOP = 8
_DECISIONS_SECONDS, _TIME_SECONDS = 60, 300
_WIDEST = 160  # Beyond this the eye loses the line between the columns.


def add_case_arguments(parser: argparse.ArgumentParser, needs_case: bool = True) -> None:
    add = parser.add_argument
    add(
        "places",
        metavar="DIR",
        nargs="+",
        type=user_path,
        help="the --output_dir of a run; or two of them, the baseline's first",
    )
    meaning = "the case's name, as `optbench compare` shows it"
    meaning += "" if needs_case else "; default: the one whose counts changed most"
    # With nargs="?", it could not follow a flag.
    add("case", metavar="CASE" if needs_case else "[CASE]", help=meaning).required = needs_case
    add("--executable", metavar="NAME", help="the case's executable, if several have such a case")
    add("--base", metavar="VARIANT", help="the baseline; default: the config's first variant")
    add("--exp", metavar="VARIANT", help="the other variant, if there are more than two")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser, needs_case=False)
    add = parser.add_argument
    add(
        "--counters",
        metavar="A,B",
        action="append",
        default=[],
        help="simulated counters of the run, or any exact ones; default: the run's own",
    )
    for flag, default, meaning in (
        ("--top", None, f"functions to rank; default: {_TABLE_TOP}, and in JSON all that changed"),
        ("--listings", 3, "functions whose blocks are shown; default: 3"),
        ("--blocks", 3, "pairs of blocks to show for each function; default: 3"),
        ("--passes", 1, "functions to compile again, to name the pass; default: 1"),
        ("--lines", 40, "lines to show for each pair of blocks, or 0 for all; default: 40"),
    ):
        add(flag, metavar="N", type=count, default=default, help=meaning)
    search = parser.add_mutually_exclusive_group().add_argument
    search("--decisions", action="store_true", help="find the policy's decisions behind the change")
    search("--time", action="store_true", help="find the code that carries a change in time")
    add(
        "--function",
        metavar="NAME",
        help="the function for --decisions; default: the one that changed most",
    )
    add(
        "--time_budget",
        metavar="S",
        type=seconds,
        help=f"seconds to search; default: {_DECISIONS_SECONDS} for --decisions, "
        f"{_TIME_SECONDS} for --time",
    )
    add(
        "--format",
        choices=("table", "json"),
        default="table",
        help="the format of the output; default: table",
    )


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def execute(arguments: argparse.Namespace) -> int:
    from compiler_opt.explaining.stored_variants import choose_variants, is_second_place
    from compiler_opt.report.explanation import time_carriers
    from compiler_opt.report.explanation.table import coloured, table

    if arguments.time and (arguments.function is not None or arguments.counters):
        raise UsageError(
            "--time looks at all functions' time. Leave out --function and --counters."
        )
    if arguments.time_budget and not (arguments.time or arguments.decisions):
        raise UsageError("--time_budget limits a search. Add --decisions or --time.")
    if arguments.case and is_second_place(arguments.places, arguments.case):
        arguments.places, arguments.case = [*arguments.places, user_path(arguments.case)], None
    paths = choose_variants(arguments.places, arguments.base, arguments.exp)
    if arguments.case is None:
        from compiler_opt.explaining.choice import choose_case

        if arguments.time:
            raise UsageError("--time needs a case. Name it after the folder.")
        arguments.executable, arguments.case = choose_case(paths, arguments.executable)
    data = (_of_time if arguments.time else _of_counts)(paths, arguments)
    width = min(shutil.get_terminal_size((120, 0)).columns, _WIDEST)
    if arguments.format == "json":
        print(json.dumps(data, indent=1, allow_nan=False))
    elif arguments.time:
        console.show(time_carriers.text(data, width))
    else:
        console.show((coloured if sys.stdout.isatty() else table)(data, width, arguments.lines))
    return 0


def _of_counts(paths: tuple[Path, Path], arguments: argparse.Namespace) -> dict[str, Any]:
    from compiler_opt.explaining.decisions import DecisionQuery
    from compiler_opt.explaining.explanation import explain_case
    from compiler_opt.explaining.recorded_compiles import find_compile
    from compiler_opt.explaining.replay import open_replay

    top = _TABLE_TOP if arguments.top is None and arguments.format == "table" else arguments.top
    listings = arguments.listings if top is None else min(arguments.listings, top)
    budget = (arguments.time_budget or _DECISIONS_SECONDS) if arguments.decisions else None
    wants_decisions = (listings and arguments.passes) or budget or arguments.function is not None
    return explain_case(
        *paths,
        arguments.executable,
        arguments.case,
        counters=split_counters(arguments.counters),
        top=top,
        listings=listings,
        blocks=arguments.blocks,
        passes=arguments.passes,
        find_compile=find_compile,
        query=DecisionQuery(open_replay, arguments.function, budget) if wants_decisions else None,
    )


def _of_time(paths: tuple[Path, Path], arguments: argparse.Namespace) -> dict[str, Any]:
    from compiler_opt.explaining.time_search import explain_time

    budget = arguments.time_budget or _TIME_SECONDS
    return explain_time(paths, arguments.executable, arguments.case, budget)
