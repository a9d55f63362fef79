"""Small results, made up for the tests in this folder."""

import json

import msgspec

from compiler_opt.results.model import Context, Failure, Result, Sample

UNASKED_COUNTERS = (
    "real_time",
    "cpu_time",
    "items_per_second",
    "bytes_per_second",
    "external_calls",
)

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


def undeclared(document: dict) -> set[str]:
    """The fields of a written result that results/model.py lacks, but for its counters."""

    def fields(value, path):
        if isinstance(value, list):
            return {found for each in value for found in fields(each, path)}
        items = value.items() if isinstance(value, dict) else ()
        return {path}.union(*(fields(each, f"{path}.{key}") for key, each in items))

    shapes = {"context": Context, "benchmarks": list[Sample], "failures": list[Failure]}
    known = {
        key: msgspec.to_builtins(msgspec.convert(document[key], shapes[key])) for key in shapes
    }
    counters = {*document["context"]["optbench"]["counters"], *UNASKED_COUNTERS}
    return fields(document, "") - fields(known, "") - {f".benchmarks.{each}" for each in counters}
