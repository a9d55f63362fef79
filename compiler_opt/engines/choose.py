"""Chooses an engine for each counter."""

from collections.abc import Mapping, Sequence

from compiler_opt import _core
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.engines.clock import Clock
from compiler_opt.engines.costs import BuildCosts
from compiler_opt.engines.events import find_event
from compiler_opt.engines.exact import Exact
from compiler_opt.engines.memory import Heap, Memory
from compiler_opt.engines.perf import Perf
from compiler_opt.engines.valgrind import Valgrind
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.support import console
from compiler_opt.support.plugins import plugged_in

# In order of preference: exact counts repeat, and are the same on every machine.
ENGINES: tuple[Engine, ...] = (Exact(), Perf(), Valgrind(), Clock(), BuildCosts(), Heap(), Memory())

DEFAULT_COUNTERS = ("instructions", "loads", "stores", "spills", "reloads", "time")
# Events that existing command lines name, and what to count on a machine that lacks them.
_EQUIVALENTS = {
    "instructions": "instructions",
    "mem_uops_retired:all_loads": "loads",
    "mem_inst_retired:all_loads": "loads",
    "mem_uops_retired:all_stores": "stores",
    "mem_inst_retired:all_stores": "stores",
}


class CannotCountError(UsageError):
    pass


def engines() -> tuple[Engine, ...]:
    return (*ENGINES, *plugged_in("engines"))


def engine_choices() -> tuple[str, ...]:
    return ("auto", *(each.name for each in engines() if each.shared_counters))


def plan_passes(
    names: Sequence[str] | None, engine: str, unusable: Mapping[str, str]
) -> list[Pass]:
    """With no names, plans the default counters that work. `unusable` bars engines, with why."""
    chosen: dict[Engine, list[Counter]] = {}
    refusals = []
    for name in _distinct(names or DEFAULT_COUNTERS):
        try:
            counting, counter = _choose(name, engine, unusable)
        except CannotCountError as error:
            if names:
                raise
            refusals.append(error)
        else:
            chosen.setdefault(counting, []).append(counter)
    if refusals and not any(engine in ("auto", counting.name) for counting in chosen):
        raise refusals[0]
    return [one for counting, counters in chosen.items() for one in counting.passes(counters)]


def announce(passes: Sequence[Pass]) -> None:
    for one in passes:
        console.note(f"Engine {one.engine}: {', '.join(c.name for c in one.counters)}")
        for counter in filter(lambda counter: counter.substitute, one.counters):
            console.warn(
                f"This machine cannot count the event {counter.name}. Counting its portable "
                f"equivalent '{counter.source}' with the {one.engine} engine instead."
            )


def _distinct(names: Sequence[str]) -> list[str]:
    """Drops repeated names, whatever their letter case, and keeps the first spelling."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.strip().lower(), name.strip())
    return list(spellings.values())


def _portable() -> list[str]:
    names = (name for each in engines() for name in (*each.shared_counters, *each.own_counters))
    return list(dict.fromkeys(names))


def _choose(name: str, wanted: str, unusable: Mapping[str, str]) -> tuple[Engine, Counter]:
    sharing = [each for each in engines() if each.shared_counters]
    if owner := next((each for each in engines() if name.lower() in each.own_counters), None):
        options, wanted = [(owner, Counter(name, name.lower()))], owner.name
    # In capitals, INSTRUCTIONS is libpfm4's name for the hardware event.
    elif name.lower() in _portable() and name != "INSTRUCTIONS":
        options = [(engine, Counter(name, name.lower())) for engine in sharing]
    else:
        options = [(engine, Counter(name, name)) for engine in engines() if engine.counts_events]
        if portable := _EQUIVALENTS.get(name.lower().replace(".", ":")):
            sharing.sort(key=lambda engine: not engine.counts_events)
            options += [(engine, Counter(name, portable, True)) for engine in sharing]
        elif find_event(name) is None:
            raise UsageError(_unknown(name))

    reasons = {wanted: "it has no such counter"} if wanted != "auto" else {}
    for engine, counter in options:
        if wanted in ("auto", engine.name):
            reason = engine.why_not(counter.source) or unusable.get(engine.name)
            if reason is None:
                return engine, counter
            reasons[engine.name] = reason
    lines = [f"\n  {engine}: {reason}." for engine, reason in reasons.items()]
    if (simulated := name.lower().replace("-", "_")) != name.lower() and simulated in _portable():
        lines.append(f"\n'{simulated}' is simulated, and needs no hardware counter.")
    raise CannotCountError(
        f"Cannot count '{name}':{''.join(lines)}\n`optbench doctor` shows what works here."
    )


def _unknown(name: str) -> str:
    # libpfm4 has perf's names in capitals: PAGE-FAULTS.
    events = [event.lower() if "-" in event else event for event in _core.event_names()]
    hint = did_you_mean(name, [*events, *_EQUIVALENTS, *_portable()])
    return (
        f"Unknown counter '{name}'.{hint} A counter is one of {', '.join(_portable())}, a libpfm4 "
        "or `perf list` name that this machine has, or a raw code such as r81d0."
    )
