"""Hardware and kernel events, through libpfm4 and perf_event_open."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

from compiler_opt import _core
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.engines.cpu import is_hybrid, lacks_arm_event, performance_cores
from compiler_opt.engines.events import SLOTS, find_event, needs_slots

_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


class Perf(Engine):
    name = "perf"
    instrumented = False
    shared_counters = ("instructions", "loads", "stores", "branches", "cycles")
    counts_events = True

    def why_not(self, counter: str) -> str | None:
        event = find_event(counter)
        if event is None:
            return "this CPU has no such event"
        if lacks_arm_event(event.type, event.config):
            return "this CPU has no hardware counter for it"
        error = _core.probe_events(list(_events([counter]).values()), performance_cores())
        return _advice(error, event) if error else None

    def passes(self, counters: Sequence[Counter]) -> list[Pass]:
        """Makes as few groups as fit on the PMU, since multiplexing would give only estimates."""
        cpus = performance_cores()
        groups: list[list[Counter]] = []
        for counter in counters:
            for group in groups:
                if not _core.probe_events(
                    list(_events(_sources([*group, counter])).values()), cpus
                ):
                    group.append(counter)
                    break
            else:
                groups.append([counter])
        return [Pass(self.name, each, events=_events(_sources(each)), cpus=cpus) for each in groups]


def weighing_pass() -> Pass:
    """The pass that tells how heavy a case is, by instructions or else by CPU time."""
    name = "task-clock" if Perf().why_not("instructions") else "instructions"
    return Perf().passes([Counter(name, name)])[0]


def _sources(counters: Sequence[Counter]) -> list[str]:
    return [counter.source for counter in counters]


def _events(names: Sequence[str]) -> dict[str, _core.Event]:
    """The events of one group by name, with its leader first."""
    events = {name: event for name in names if (event := find_event(name))}
    return _events([SLOTS]) | events if any(map(needs_slots, events.values())) else events


def _advice(error: int, event: _core.Event) -> str:
    if error in (errno.EACCES, errno.EPERM):
        level = int(_PARANOID.read_text()) if _PARANOID.exists() else 0
        allowed = 1 if event.kernel else 2
        if level > allowed:
            return (
                f"kernel.perf_event_paranoid is {level}. Allow it with: "
                f"sudo sysctl kernel.perf_event_paranoid={allowed}"
            )
        return "permission is denied. In a container, add --cap-add=PERFMON"
    if error == errno.ENOSYS:
        return "this kernel or sandbox has no perf_event_open"
    if error == errno.EBUSY:
        busy = "the PMU is busy. Stop other profilers, or try: sudo sysctl kernel.nmi_watchdog=0"
        if not is_hybrid():
            return busy
        way_out = "only big ones are used" if performance_cores() else "choose them with taskset"
        return f"the event is for another kind of core ({way_out}), or {busy}"
    if error == errno.ENODATA:
        return "its hardware counter stays at 0, as happens in a VM"
    if error in (errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP):
        return "this machine has no hardware counter for it, as is usual in a VM"
    return f"the kernel rejects the event ({os.strerror(error)})"
