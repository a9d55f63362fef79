"""The names of counters and units, in our results and in Google Benchmark's."""

import re
from collections.abc import Collection, Iterable

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}
TIMES = ("real_time", "cpu_time")
_KERNEL_TIMES = ("inner_call_time", "call_time")  # The wasm suite has these in place of `time`.
EXTERNAL_CALLS = "external_calls"
TOTAL_INSTRUCTIONS = "total_instructions"


def is_time(counter: str) -> bool:
    return counter.lower() in ("time", "exec_time", *TIMES, *_KERNEL_TIMES)


def is_total(counter: str) -> bool:
    return counter.lower() == TOTAL_INSTRUCTIONS


def is_named_as_rate(counter: str) -> bool:
    """Whether the name is that of a rate, such as items_per_second or GB/s."""
    return bool(re.search(r"(/s|(/|per[_ ]?)sec(ond)?)\b", counter, re.IGNORECASE))


def spelling(name: str, known: Collection[str]) -> str | None:
    """Finds a counter among the known names, in any letter case."""
    if name in known:
        return name
    wanted = "time" if name.lower() in ("real_time", "exec_time") else name.lower()
    return next((other for other in known if other.lower() == wanted), None)


def split_counters(lists: Iterable[str]) -> list[str]:
    """The names in comma-separated lists. perf's `cpu/event=1,umask=2/` stays whole."""
    names = (name for text in lists for name in re.findall(r"(?:/[^/]*=[^/]*/|[^,])+", text))
    return [name.strip() for name in names if name.strip()]
