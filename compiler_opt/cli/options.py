"""The flags that `run` and `measure` share."""

import argparse
from typing import Any

from compiler_opt.model.options import OPTIONS, Options, described
from compiler_opt.results.fields import split_counters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for name, kind, metavar, about in described():
        if kind is list:
            add(f"--{name}", metavar=metavar, action="append", default=[], help=about)
        elif kind is not bool:
            add(
                f"--{name}",
                metavar=metavar,
                type=percentage if metavar == "PCT" else kind,
                help=about,
            )
        elif getattr(Options, name):
            add(
                f"--no{name}", dest=name, action="store_false", default=None, help=f"do not {about}"
            )
        else:
            add(f"--{name}", action="store_true", default=None, help=about)
    add("--fresh", action="store_true", help="build and measure everything again")
    add("--verbose", action="store_true", help="say why each thing is built or measured again")
    add("--scheduler", metavar="ADDRESS", help="measure on the workers of this Dask cluster")


def values(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in (*OPTIONS, "fresh", "scheduler")}
    return given | {"counters": split_counters(arguments.counters) or None}


def percentage(text: str) -> float:
    return float(text.strip().removesuffix("%"))
