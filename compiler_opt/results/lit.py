"""The JSON that `lit -o` writes for llvm-test-suite, as a result."""

import re
from typing import Any

import msgspec

from compiler_opt.results.model import BOOKKEEPING, Case, Row, checked
from compiler_opt.results.remarks import Remark, remark

OUR_CONTEXT = "optbench_context"  # In our own exports, it says how each metric was measured.

_PASSED = ("PASS", "FLAKYPASS", "FIXED")
_STATUSES = {"TIMEOUT": "timeout"} | dict.fromkeys(
    ("UNSUPPORTED", "SKIPPED", "EXCLUDED", "XFAIL"), "skipped"
)
_NAME = re.compile(r"(?:.*? :: )?(?:(?P<executable>.*?)\.test(?::|$))?(?P<name>.*)", re.DOTALL)
_NOT_MEASURED = ("MicroBenchmarks", "hash", *BOOKKEEPING)
_SECONDS = {"unit": "s"}
_STEADY = {"engine": "lit", "noisy": False}
_MESSAGE_LENGTH = 2000


class _Test(msgspec.Struct):
    name: str
    code: str = "PASS"
    output: str | None = None
    metrics: dict[str, Any] | None = None


def name_in_lit(case: Case) -> str:
    """Names a case as the test suite names its programs and their microbenchmarks."""
    executable, name = case
    if not executable:
        return name
    return f"{executable}.test" + ("" if name in ("", _own_case(executable)) else f":{name}")


def from_lit(document: Row, warnings: list[Remark]) -> Row:
    rows, failures, with_loops = [], [], set()
    for test in checked(document["tests"], list[_Test], "tests"):
        parts = _NAME.fullmatch(test.name)
        assert parts
        executable = parts["executable"] or ""
        case = {"executable": executable, "name": parts["name"] or _own_case(executable)}
        metrics = {k: v for k, v in (test.metrics or {}).items() if k not in _NOT_MEASURED}
        if test.code.upper() not in _PASSED:
            message = f"{test.code} {(test.output or '')[-_MESSAGE_LENGTH:]}".strip()
            status = _STATUSES.get(test.code.upper(), "failed")
            failures.append(case | {"status": status, "message": message})
            continue
        if "exec_time" in metrics:
            metrics |= {"real_time": metrics.pop("exec_time"), "time_unit": "s"}
            if executable and parts["name"] and OUR_CONTEXT not in document:
                warnings[:] = [remark("lit_units")]
                with_loops.add(executable)
        rows.append(metrics | case)
    names = dict.fromkeys(name for row in rows for name in row)
    methods = {name: method for name in names if (method := _method(name))}
    methods = _timed("process") | methods if "real_time" in names else methods
    own = {executable: {"counters": _timed("loop")} for executable in with_loops}
    context = document.get(OUR_CONTEXT) or {"optbench": {"counters": methods, "executables": own}}
    return {"context": context, "benchmarks": rows, "failures": failures}


def _own_case(executable: str) -> str:
    return executable.rpartition("/")[2]


def _timed(region: str) -> Row:
    return {"time": {"engine": "lit", "region": region}}


def _method(metric: str) -> Row | None:
    """Sizes and LLVM's statistics, such as regalloc.NumSpills, are the same in every run."""
    if metric == "size" or metric.startswith("size."):
        return _STEADY | {"unit": "bytes"}
    if re.fullmatch(r"[\w-]+\.Num\w+", metric):
        return _STEADY
    return _SECONDS if metric in ("compile_time", "link_time") else None
