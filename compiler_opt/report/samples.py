"""One result on its own: each case's median."""

import statistics

from compiler_opt.results.model import Result, Row


def render_samples(result: Result) -> str:
    counters = list(result.context["optbench"]["counters"])
    cases: dict[tuple[str, str], list[Row]] = {}
    for row in result.benchmarks:
        cases.setdefault((row["executable"], row["name"]), []).append(row)
    several = len({executable for executable, _ in cases}) > 1
    table = [
        [*("time (ns)" if name == "time" else name for name in counters), "median per iteration"]
    ]
    for (executable, name), rows in cases.items():
        case = f"{executable} {name}" if several else name
        medians = [_median(rows, "real_time" if each == "time" else each) for each in counters]
        table.append([*medians, case if case.isprintable() else repr(case)])
    widths = [max(len(line[column]) for line in table) for column in range(len(counters))]
    return "".join(
        "  ".join([*map(str.rjust, line, widths), line[-1]]) + "\n" for line in table if cases
    )


def _median(rows: list[Row], key: str) -> str:
    values = [row[key] for row in rows if key in row]
    return f"{statistics.median(values):,.2f}" if values else "-"
