"""Nothing traces a program on a cluster, so each is first traced on this machine."""

import collections
from collections.abc import Sequence

from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import Limits
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.twins import trace_once
from compiler_opt.support import console


def survey(sides: Sequence[Side], passes: Sequence[Pass], limits: Limits) -> dict[str, set[str]]:
    """Notes each one's inputs for a resume. Gives the executables that each may not run beside."""
    roles = {each.role for each in passes if not each.of_executable}
    names = {side.samples.executable for side in sides}
    clashes: dict[str, set[str]] = {name: set() for name in names}
    users, writers = collections.defaultdict(set), collections.defaultdict(set)
    unseen = set()
    sides = [s for s in sides if roles and s.passed() and not s.harness.lists_all_its_code]
    with console.progress("Tracing") as advance:
        for number, side in enumerate(sides, 1):
            trace, name = Trace(), side.samples.executable
            for role in roles:
                # On a worker, a case that fails here may get further.
                passed = trace_once(side, role, limits, trace)
                trace.complete &= passed
            side.trial_trace = trace
            side.samples.add_facts(side.samples.inputs.news(trace))
            if not trace.started or not trace.complete:
                unseen.add(name)
            for path in trace.changed | trace.inputs.keys():
                users[path].add(name)
            for path in trace.changed:
                writers[path].add(name)
            advance(number, len(sides))
    if limits.num_threads > 1:  # The user says that the cases may run side by side.
        return {}
    if unseen:
        console.note(
            f"Nothing else runs on the cluster beside {console.some_of(sorted(unseen), 3)}: a "
            "traced run here failed, or did not show all that it uses. If the cases leave each "
            "other alone, set num_threads above 1."
        )
    for ones, others in [(unseen, names), *((writers[path], users[path]) for path in writers)]:
        for name in ones:
            clashes[name] |= others
        for name in others:
            clashes[name] |= ones
    return clashes
