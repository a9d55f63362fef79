"""The flags that `run` and `measure` share."""

import argparse
from typing import Any

_KEYS = ("repetitions", "precision", "time_budget", "warmup", "pin", "fresh", "scheduler")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repetitions", metavar="N", type=int, help="default: 2 for exact counts, else 10")
    add(
        "--precision",
        metavar="PCT",
        type=percentage,
        help="in place of --repetitions: sample each case until its interval is within +-PCT%%",
    )
    add(
        "--time_budget",
        metavar="S",
        type=float,
        help="in place of --repetitions: measure for about S seconds at most",
    )
    add("--warmup", metavar="N", type=int, help="unrecorded runs before noisy samples; default: 1")
    add("--nopin", dest="pin", action="store_false", default=None, help="do not pin to one CPU")
    add("--fresh", action="store_true", help="do not resume an interrupted run")
    add("--scheduler", metavar="ADDRESS", help="measure on the workers of this Dask cluster")


def values(arguments: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in _KEYS}


def percentage(text: str) -> float:
    return float(text.strip().removesuffix("%"))
