"""One result on its own: each case's median, and its failures."""

import statistics
from collections.abc import Collection

from compiler_opt.report.text import table_lines
from compiler_opt.results.model import Result, Row
from compiler_opt.support import console

_FAILURES_SHOWN = 20
_LINES_QUOTED = 3


def render_samples(result: Result) -> str:
    counters = list(result.context["optbench"]["counters"])
    keys = ["real_time" if name == "time" else name for name in counters]
    cases = result.by_case()
    several = len({executable for executable, _ in cases}) > 1
    table = []
    for (executable, name), rows in cases.items():
        case = f"{executable} {name}" if several else name
        table.append([*(_median(rows, key) for key in keys), console.printable(case)])
    heading = ["time (ns)" if name == "time" else name for name in counters]
    lines = table_lines([*heading, "median per iteration"], table, ">" * len(counters) + "<")
    return "".join(f"{line}\n" for line in lines)


def report_failures(results: Collection[Result]) -> int:
    """Names the failures on stderr, and gives the exit status. Skipping a case is not an error."""
    failures = [(failure, result) for result in results for failure in result.failures]
    quoted: list[str] = []
    for failure, result in failures[:_FAILURES_SHOWN]:
        case = f"{failure['executable']} {failure['name']}".strip()
        under = f" under {result.context['optbench']['variant']}" if len(results) > 1 else ""
        console.note(f"{failure['status']}: {case}{under}: {failure['message']!r}")
        last = (failure.get("output") or "").strip().splitlines()[-_LINES_QUOTED:]
        if last and last != quoted and failure["status"] != "skipped":
            console.note(*(f"  printed: {line!r}" for line in last))
            quoted = last
    if len(failures) > _FAILURES_SHOWN:
        console.note(f'... and {len(failures) - _FAILURES_SHOWN} more under "failures".')
    return int(any(failure["status"] != "skipped" for failure, _ in failures))


def _median(rows: list[Row], key: str) -> str:
    values = [row[key] for row in rows if key in row]
    return f"{statistics.median(values):,.2f}" if values else "-"
