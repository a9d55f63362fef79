"""Collects one variant's samples, and turns them into a Result."""

import datetime
import importlib.metadata
import os
import platform
from collections.abc import Mapping, Sequence
from typing import Any

from compiler_opt.engines.base import Counter, Pass
from compiler_opt.engines.cpu import this_cpu
from compiler_opt.results.model import FORMAT_VERSION, Result, Row

WHOLE_PROGRAM = ""  # The name of a failure that belongs to no one case.


class Record:
    def __init__(self, run_id: str, context: dict[str, Any]) -> None:
        self._run_id = run_id
        self._date = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        self._context = context
        # By executable, then case, then repetition, so that a case's rows stand together.
        self._rows: dict[str, dict[str, dict[int, Row]]] = {}
        self._failures: dict[tuple[str, str], Row] = {}

    def add_sample(
        self, executable: str, name: str, pair: int, counting: Pass, sample: Row
    ) -> None:
        """The passes of one repetition share a row."""
        rows = self._rows.setdefault(executable, {}).setdefault(name, {})
        row = rows.setdefault(
            pair, {"name": name, "executable": executable, "run": self._run_id, "pair": pair}
        )
        if counting.timed:
            row.setdefault("iterations", sample["iterations"])
            row.update(sample["times"], time_unit="ns", time_iterations=sample["iterations"])
        else:
            if not counting.of_executable:
                row["iterations"] = sample["iterations"]
            row.update({each.name: sample["counts"][each.source] for each in counting.counters})
            # Asked for or not: where it differs, so does work that no count includes.
            if counting.instrumented and "external_calls" in sample["counts"]:
                row["external_calls"] = sample["counts"]["external_calls"]

    def add_failure(self, executable: str, name: str, failure: Row) -> None:
        self._failures.setdefault(
            (executable, name), {"name": name, "executable": executable, **failure}
        )

    def has_failed(self, executable: str, name: str) -> bool:
        return (executable, name) in self._failures

    def withdraw(self, executable: str, failure: Row) -> None:
        """A program that gave a wrong answer has measured nothing."""
        for name in self._rows.pop(executable, {}):
            self.add_failure(executable, name, failure)

    def result(self, complete: bool) -> Result:
        ours = {
            "format_version": FORMAT_VERSION,
            "version": importlib.metadata.version("optbench"),
            "run": self._run_id,
            "complete": complete,
            "cpu": this_cpu().name,
            "kernel": platform.release(),
            **self._context,
        }
        context = {
            "date": self._date,
            "host_name": platform.node(),
            "num_cpus": os.cpu_count(),
            "optbench": ours,
        }
        cases = (rows for cases in self._rows.values() for rows in cases.values())
        rows = [row for rows in cases for row in rows.values()]
        return Result(context, rows, list(self._failures.values()))


def describe_counters(
    passes: Sequence[Pass], regions: Mapping[bool, str], iterations: int
) -> dict[str, Row]:
    """`regions` is by whether the build is instrumented."""

    def describe(counting: Pass, counter: Counter) -> Row:
        region = "executable" if counting.of_executable else regions[counting.instrumented]
        how: Row = {"engine": counting.engine, "region": region, **counter.traits}
        if not counting.timed and not counting.of_executable:
            how["iterations"] = iterations if region == "loop" else 1
        if event := counting.events.get(counter.source):
            modes = "u" * event.user + "k" * event.kernel
            how["event"] = f"type={event.type},config={event.config:#x}:{modes}"
        if counter.substitute:
            how["substitute"] = counter.source
        return how

    return {
        "time" if one.timed else each.name: describe(one, each)
        for one in passes
        for each in one.counters
    }
