"""Small results, made up for the tests in this folder."""

import json

from compiler_opt.results.model import Result

EXACT = {"engine": "exact", "region": "loop", "iterations": 100}
PERF = EXACT | {"engine": "perf"}
HOSTILE = [
    "BM<a|b>",
    "</script>",
    "=cmd()",
    "<!--<script>",
    "</template></pre></title><img src=x onerror=hacked=1>",
    "\"'&amp; {{7}}",
    "[a](http://b) @c *d* `e` \\|",
    "__proto__",
    "é😀",
]


def measured(cases, counter="loads", method=EXACT, run="r1", failures=(), **ours):
    """`cases` maps a name, or (executable, name), to its samples."""
    rows = []
    for case, values in cases.items():
        executable, name = case if isinstance(case, tuple) else ("bench", case)
        rows += [
            {"name": name, "executable": executable, "iterations": 100, "run": run, "pair": pair}
            | {counter: float(value)}
            for pair, value in enumerate(values)
        ]
    context = {"optbench": {"format_version": 1, "counters": {counter: method}, **ours}}
    return Result(context, rows, list(failures))


def failure(name, status="crashed", message="SIGSEGV"):
    return {"name": name, "executable": "bench", "status": status, "message": message}


def google_row(name, time=10.0, unit="ns", **fields):
    return {
        "name": name,
        "family_index": 0,
        "per_family_instance_index": 0,
        "run_name": name,
        "run_type": "iteration",
        "repetitions": 1,
        "repetition_index": 0,
        "threads": 1,
        "iterations": 1000,
        "real_time": time,
        "cpu_time": time,
        "time_unit": unit,
    } | fields


def plain(*rows):
    return Result({}, list(rows), [])


def saved(path, *rows, **document):
    path.write_text(json.dumps({"benchmarks": rows, **document}))
    return path
