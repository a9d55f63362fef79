"""The vocabulary of result files, ours and Google Benchmark's."""

import re
from collections.abc import Iterable

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}

TIMES = ("real_time", "cpu_time")

EXTERNAL_CALLS = "external_calls"

# Tables of samples are dense, so every counter costs memory in every row.
COUNTER_LIMIT = 1000

# Every other number in a row is a counter.
BOOKKEEPING = frozenset(
    {
        "aggregate_name",
        "aggregate_unit",
        "complexity_n",
        "error_message",
        "error_occurred",
        "executable",
        "family_index",
        "iterations",
        "label",
        "name",
        "pair",
        "per_family_instance_index",
        "repetition_index",
        "repetitions",
        "run",
        "run_name",
        "run_type",
        "skip_message",
        "skipped",
        "threads",
        "time_iterations",
        "time_unit",
    }
)


def split_counters(lists: Iterable[str]) -> list[str]:
    """The names in comma-separated lists. perf's `cpu/event=1,umask=2/` stays whole."""
    names = (name for text in lists for name in re.findall(r"(?:/[^/]*=[^/]*/|[^,])+", text))
    return [name.strip() for name in names if name.strip()]
