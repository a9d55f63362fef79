"""A result in other tools' formats: lit's JSON, a report for LNT's `nts` suite, and Callgrind's."""

import copy
import json
import statistics
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from compiler_opt.analysis.counters import higher_is_better
from compiler_opt.errors import UsageError
from compiler_opt.report.callgrind import callgrind_profile
from compiler_opt.report.commands import check_output
from compiler_opt.results.lit import OUR_CONTEXT, name_in_lit
from compiler_opt.results.model import Case, Row, case_of
from compiler_opt.results.profiles_format import profiles_path
from compiler_opt.results.read import read_table
from compiler_opt.results.table import Table
from compiler_opt.support import console
from compiler_opt.support.files import write_atomically

_LIT_CODES = {"timeout": "TIMEOUT", "skipped": "UNSUPPORTED"}
_LNT_METRICS = {"time": "execution_time", "compile_time": "compile_time", "code_size": "code_size"}
_LNT_FAIL = 1

Values = dict[Case, dict[str, list[float]]]  # By counter. Times are in seconds.


def export(
    path: Path,
    format: str,
    output: Path | None,
    machine: str | None,
    order: str | None,
    executable: str | None = None,
    case: str | None = None,
) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name one variant's result in it, as NAME.json.")
    if format != "lnt" and (machine or order):
        raise UsageError("--machine and --order are LNT's. Leave them out, or use --format=lnt.")
    if format != "callgrind" and (executable or case):
        raise UsageError(f"--format={format} has every case. Leave out --case and --executable.")
    if output:
        check_output(output, [path, profiles_path(path)])
    table = read_table(path).public
    if not table.case.names and not table.failures:
        raise UsageError(f"{path} has no case to export.")
    if table.about.complete is False:
        console.warn(f"The run of {path} was interrupted or is still under way.")
    if format == "callgrind":
        text = callgrind_profile(path, executable, case)
    else:
        document = _lit(table) if format == "lit" else _lnt(table, machine, order)
        text = json.dumps(document, indent=1) + "\n"
    if output:
        write_atomically(output, text)
    else:
        console.show(text)


def _values(table: Table) -> Values:
    """A case that also failed has none: they may be those of wrong code."""
    values: Values = {case: defaultdict(list) for case in table.case.names}
    for counter, own in table.counters.items():
        scaled = own.values / 1e9 if counter in ("time", "cpu_time") else own.values
        for number, value in zip(table.case.numbers[own.samples], scaled.tolist(), strict=True):
            values[table.case.names[number]][counter].append(value)
    failed = set(map(case_of, table.failures))
    return {case: own for case, own in values.items() if case not in failed}


def _lit(table: Table) -> Row:
    """lit has one value a metric, so each is the median."""
    tests: dict[str, Row] = {}
    context = copy.deepcopy(table.context)
    methods = (context.get("optbench") or {}).get("counters") or {}
    for case, counters in _values(table).items():
        metrics: Row = {}
        for counter, values in counters.items():
            metrics["exec_time" if counter == "time" else counter] = statistics.median(values)
            if len(set(values)) > 1 and methods.get(counter):
                methods[counter]["noisy"] = True  # The median alone would hide that.
        if digest := table.about.executable(case[0]).code_sha256:
            metrics["hash"] = digest
        tests[name_in_lit(case)] = {"code": "PASS", "output": "", "metrics": metrics}
    for failure in table.failures:
        code = _LIT_CODES.get(failure.get("status") or "", "FAIL")
        tests[name_in_lit(case_of(failure))] = {"code": code, "output": failure.get("message", "")}
    return {
        "tests": [{"name": f"optbench :: {name}", **test} for name, test in tests.items()],
        OUR_CONTEXT: context,
    }


def _lnt(table: Table, machine: str | None, order: str | None) -> Row:
    tests = defaultdict[str, Row](dict)
    scores = {counter for counter in table.counters if higher_is_better([table], counter)}
    for case, counters in _values(table).items():
        for counter, values in counters.items():
            if counter in _LNT_METRICS:
                tests[name_in_lit(case)][_LNT_METRICS[counter]] = values
            elif counter != "cpu_time":
                # LNT refuses a metric that its schema lacks, so a count is a test of its own.
                metric = "score" if counter in scores else "execution_time"
                tests[f"{name_in_lit(case)} [{counter}]"][metric] = values
    for failure in table.failures:
        if failure.get("status") != "skipped":
            tests[name_in_lit(case_of(failure))]["execution_status"] = _LNT_FAIL
    date = _date(table)
    run = {
        "start_time": f"{date:%Y-%m-%dT%H:%M:%S}",
        "end_time": f"{date:%Y-%m-%dT%H:%M:%S}",
        "llvm_project_revision": order or f"{date:%Y%m%d%H%M%S}",
    }
    if isinstance(compiler := table.ours.get("compiler"), dict):
        run |= {f"cc_{key}": str(value) for key, value in compiler.items()}
    # Nothing else describes the machine: LNT refuses a run if that has changed.
    host = str(table.context.get("host_name") or "").strip("<>")  # It is a digest.
    where = filter(None, [host, table.about.variant])
    return {
        "format_version": "2",
        "machine": {"name": machine or "-".join(where) or "optbench"},
        "run": run,
        "tests": [{"name": name, **metrics} for name, metrics in tests.items()],
    }


def _date(table: Table) -> datetime:
    try:
        return datetime.fromisoformat(str(table.context.get("date"))).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)
