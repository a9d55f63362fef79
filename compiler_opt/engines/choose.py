"""Chooses an engine for each counter."""

from collections.abc import Mapping, Sequence

from compiler_opt import _core
from compiler_opt.engines import exact
from compiler_opt.engines.base import Counter, Engine, Pass
from compiler_opt.engines.clock import Clock
from compiler_opt.engines.costs import BuildCosts
from compiler_opt.engines.events import find_event
from compiler_opt.engines.perf import Perf
from compiler_opt.engines.valgrind import Valgrind
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.suites.wasm.engine import KernelRunner
from compiler_opt.support import console

# In order of preference: exact counts repeat, and are the same on every machine.
ENGINES: tuple[Engine, ...] = (
    exact.Exact(),
    Perf(),
    Valgrind(),
    Clock(),
    BuildCosts(),
    KernelRunner(),
)
ENGINE_CHOICES = ("auto", "exact", "perf", "valgrind")

_OWNERS = {counter: engine for engine in ENGINES for counter in engine.own_counters}
PORTABLE = (*exact.COUNTERS, "cycles", *_OWNERS)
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


def plan_passes(names: Sequence[str] | None, engine: str, barred: Mapping[str, str]) -> list[Pass]:
    """`barred` says why an engine cannot be used on these programs. No names: what can be had."""
    chosen: dict[Engine, list[Counter]] = {}
    refusals = []
    for name in _distinct(names or DEFAULT_COUNTERS):
        try:
            counting, counter = _choose(name, engine, barred)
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
    """The first spelling of each."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.strip().lower(), name.strip())
    return list(spellings.values())


def _choose(name: str, wanted: str, barred: Mapping[str, str]) -> tuple[Engine, Counter]:
    block_counts, perf, simulator = ENGINES[:3]
    # In capitals, INSTRUCTIONS is libpfm4's name for the hardware event.
    if name.lower() in PORTABLE and name != "INSTRUCTIONS":
        counter = Counter(name, name.lower())
        options = [(engine, counter) for engine in (block_counts, perf, simulator)]
        if owner := _OWNERS.get(counter.source):
            options, wanted = [(owner, counter)], owner.name
    else:
        options = [(perf, Counter(name, name))]
        if portable := _EQUIVALENTS.get(name.lower().replace(".", ":")):
            options += [
                (engine, Counter(name, portable, True))
                for engine in (perf, block_counts, simulator)
            ]
        elif find_event(name) is None:
            raise UsageError(_unknown(name))

    reasons = {wanted: "it has no such counter"} if wanted != "auto" else {}
    for engine, counter in options:
        if wanted in ("auto", engine.name):
            reason = engine.why_not(counter.source) or barred.get(engine.name)
            if reason is None:
                return engine, counter
            reasons[engine.name] = reason
    lines = [f"\n  {engine}: {reason}." for engine, reason in reasons.items()]
    raise CannotCountError(
        f"Cannot count '{name}':{''.join(lines)}\n`optbench doctor` shows what works here."
    )


def _unknown(name: str) -> str:
    # libpfm4 has perf's names in capitals: PAGE-FAULTS.
    events = [event.lower() if "-" in event else event for event in _core.event_names()]
    hint = did_you_mean(name, [*events, *_EQUIVALENTS, *PORTABLE])
    return (
        f"Unknown counter '{name}'.{hint} A counter is one of {', '.join(PORTABLE)}, a libpfm4 "
        "or `perf list` name that this machine has, or a raw code such as r81d0."
    )
