"""Checks that a variant with another's code would also read the same, before it is left out."""

import dataclasses
import functools
from collections.abc import Sequence

from compiler_opt.cache.manifest import UNSEEN, Fact, Manifest, describe_change
from compiler_opt.cache.trace import Trace
from compiler_opt.engines.base import Pass
from compiler_opt.harnesses.base import UNCOUNTED, Limits
from compiler_opt.harnesses.outcome import Reading
from compiler_opt.measuring.executables import Side
from compiler_opt.measuring.schedule.cores import Pinning
from compiler_opt.measuring.schedule.pairs import Executor, Pair
from compiler_opt.measuring.store.cached_counts import CachedCounts
from compiler_opt.suites.base import Role
from compiler_opt.support import console


def trace_once(side: Side, role: Role, limits: Limits, trace: Trace) -> bool:
    """Runs each case alone on this machine, if it can be traced. False if one of them fails."""
    if not side.can_be_traced or not side.passed():
        return True
    limits = dataclasses.replace(limits, iterations=1)
    request = side.request(side.passed(), UNCOUNTED, limits, role=role, trace=trace)
    Executor().run([pair := Pair([request], Pinning.NONE)])
    return all(isinstance(each, Reading) or each.status == "skipped" for *_, each in pair.outcomes)


def part_false_twins(
    sides: Sequence[Side], passes: Sequence[Pass], limits: Limits, cached: CachedCounts
) -> bool:
    """Whether it has parted any. They then lack their cases."""
    by_samples = {side.samples: side for side in sides}

    @functools.cache
    def in_its_build(side: Side) -> set[Fact]:
        """Only those files can differ between variants."""
        known = cached.whole_manifest(side)
        facts = set(known.facts if known else ())
        runs = [each for each in passes if not each.of_executable and not (known and each.traced)]
        for role in {each.role for each in runs}:
            trace = Trace()
            trace_once(side, role, limits, trace)
            # It may look for its own output before it writes that.
            changed = trace.changed
            read = (path for path, use in trace.inputs.items() if use.opened or path not in changed)
            facts |= side.samples.inputs.facts(trace, read)
        return {each for each in facts if each == UNSEEN or each.name.startswith(b"<")}

    parted = False
    for side in sides:
        if (twin := side.samples.twin) and not side.harness.lists_all_its_code:
            now = side.samples.inputs.now
            if unlike := list(Manifest(in_its_build(by_samples[twin])).changed(now)):
                why = describe_change(unlike, now)
                console.detail(f"{side.samples.title} has another variant's code, but {why}.")
                side.samples.twin, parted = None, True
    return parted
