"""Runs programs on several cores, once a run alone has shown that they leave each other be."""

import collections
import dataclasses
from collections.abc import Callable, Collection, Sequence

from compiler_opt.cache.trace import Trace
from compiler_opt.support.memory import how_many_fit
from compiler_opt.support.threads import for_each


@dataclasses.dataclass(eq=False)
class TracedTask:
    trace: Trace
    cases: set[object]  # Whatever names the work that it runs.
    run: Callable[["TracedTask"], None]
    alone: bool = True  # Whether its latest run had nothing beside it.


def run_side_by_side(tasks: Sequence[TracedTask], cores: int) -> None:
    """Runs every task, some of them twice. A task's last run is the one that stands."""

    def run_beside_others(task: TracedTask) -> None:
        task.alone = False
        with task.trace.recording():
            task.run(task)

    known = [task for task in tasks if task.cases <= task.trace.seen_alone]
    safe = independent([task.trace for task in known])
    threads = min(cores, how_many_fit(trace.memory for trace in safe)) if len(safe) > 1 else 1
    if threads > 1:
        for_each(run_beside_others, [task for task in known if task.trace in safe], threads)
    # A program may have done more this time than it did alone, and then its run does not stand.
    done = independent(safe) if threads > 1 else set()
    for task in (task for task in tasks if task.trace not in done):
        task.alone = True
        task.trace.record(lambda: task.run(task))  # noqa: B023 (it is called at once)
        task.trace.seen_alone |= task.cases


def independent(traces: Collection[Trace]) -> set[Trace]:
    """The traces that are complete, and share no file that any of them changes."""
    whole = [trace for trace in traces if trace.started and trace.complete]
    used = {trace: trace.changed | trace.inputs.keys() for trace in whole}
    users = collections.Counter(path for paths in used.values() for path in paths)
    contested = {path for trace in whole for path in trace.changed if users[path] > 1}
    return {trace for trace in whole if contested.isdisjoint(used[trace])}
