"""The call graphs of one case, checked against their results, with their functions matched."""

import dataclasses
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from compiler_opt.analysis.cases import SIDES
from compiler_opt.errors import UsageError
from compiler_opt.explaining.counts import RUN_AGAIN, owner_of, was_simulated
from compiler_opt.explaining.functions import demangled
from compiler_opt.explaining.stored_variants import StoredVariant
from compiler_opt.results.call_graph import CallGraph, is_named
from compiler_opt.results.model import Case
from compiler_opt.results.profiles_format import Module, plain_name

UNNAMED = "(no symbol)"
CALLS = "(calls)"  # In the counts of calls, how many there were.


class Graph:
    """One variant's."""

    def __init__(self, variant: StoredVariant, case: Case, stored: CallGraph) -> None:
        self.variant, self.case, self.stored = variant, case, stored
        self.counters, self.iterations = stored.counters, stored.iterations
        self._owner = owner_of(variant, case[0])
        self.compiler: str | None = (self._owner.context.get("compiler") or {}).get("path")
        self.program = self._owner.about.executable(case[0]).sha256
        totals = self.counts(stored.totals()).items()
        matching = [
            all(
                math.isclose(row.get(name, -1), n / self.iterations, rel_tol=1e-14)
                for name, n in totals
            )
            for row in variant.rows[case]
            if row.keys() & self.counters
        ]
        if not any(matching):
            raise UsageError(
                f"The call graph in {self._owner.profiles.path} is of another run than "
                f"{variant.path}. {RUN_AGAIN}"
            )
        self.repeats = all(matching)

    def counts(self, costs: Sequence[int]) -> dict[str, int]:
        return dict(zip(self.stored.counters, costs, strict=True))

    def module_name(self, module: int) -> str:
        return PurePath(os.fsdecode(self.stored.modules[module].shown)).name

    def file_of(self, module: int) -> Module | None:
        shown, sha256, key = self.stored.modules[module]
        return self._owner.profiles.module(sha256, key, os.fsdecode(shown)) if sha256 else None


def open_graph(variant: StoredVariant, case: Case) -> Graph | None:
    """Gives None if the case was not simulated, or its graph is not beside the result."""
    if not was_simulated(variant, case):
        return None
    stored = owner_of(variant, case[0]).profiles.read_graph(*case)
    return Graph(variant, case, stored) if stored else None


def in_order(counters: Iterable[str]) -> list[str]:
    return sorted(counters, key=lambda name: name.lower() != "total_instructions")


def _both() -> list[Counter[str]]:
    return [Counter(), Counter()]


@dataclasses.dataclass(eq=False)
class Callee:
    """One function, as both variants have it. Counts are each side's, over all iterations."""

    symbol: str
    module: str
    library: bool
    nodes: tuple[list[int], list[int]] = dataclasses.field(default_factory=lambda: ([], []))
    own: list[Counter[str]] = dataclasses.field(default_factory=_both)
    inclusive: list[Counter[str]] = dataclasses.field(default_factory=_both)
    # The calls that are not within another call of it, so that nothing counts twice.
    callers: dict["Callee", list[Counter[str]]] = dataclasses.field(
        default_factory=lambda: defaultdict(_both)
    )
    callees: dict["Callee", list[Counter[str]]] = dataclasses.field(
        default_factory=lambda: defaultdict(_both)
    )

    def describe(self) -> dict[str, Any]:
        ran = [side for side, nodes in zip(SIDES, self.nodes, strict=True) if nodes]
        return {
            "function": demangled(self.symbol) or UNNAMED,
            "symbol": self.symbol,
            "file": "",
            "module": self.module,
            "only_in": ran[0] if len(ran) == 1 else None,
            "library": self.library,
        }


@dataclasses.dataclass(frozen=True)
class Graphs:
    sides: tuple[Graph, Graph]
    counters: list[str]  # Those that both have.
    functions: list[Callee]

    @property
    def iterations(self) -> tuple[int, int]:
        return self.sides[0].iterations, self.sides[1].iterations


def open_graphs(variants: Sequence[StoredVariant], cases: Sequence[Case]) -> Graphs | None:
    """Gives None unless both sides have a graph, with a counter in common."""
    base, exp = map(open_graph, variants, cases)
    if not base or not exp:
        return None
    counters = in_order(name for name in base.counters if name in exp.counters)
    matched: dict[tuple[str, str], Callee] = {}
    for side, graph in enumerate((base, exp)):
        _add(graph, side, cases[1][0], matched)
    functions = [matched[key] for key in sorted(matched)]
    return Graphs((base, exp), counters, functions) if counters else None


def _add(graph: Graph, side: int, executable: str, matched: dict[tuple[str, str], Callee]) -> None:
    nodes, functions = graph.stored.functions, []
    modules = list(map(graph.module_name, range(len(graph.stored.modules))))
    for number, stored in enumerate(graph.stored.modules):
        if stored.sha256 == graph.program or modules[number] == PurePath(executable).name:
            modules[number] = executable
    for number, node in enumerate(nodes):
        module = modules[node.module]
        symbol = plain_name(node.symbol) if is_named(node.symbol) else ""
        key = "" if node.library and symbol else module, symbol
        if key not in matched:
            matched[key] = Callee(symbol, module, node.library)
        functions.append(function := matched[key])
        function.nodes[side].append(number)
        function.own[side].update(graph.counts(node.own))
        if not node.nested:
            function.inclusive[side].update(graph.counts(node.own))
    for call in graph.stored.calls:
        caller, callee, counts = (
            functions[call.caller],
            functions[call.callee],
            graph.counts(call.costs),
        )
        caller.callees[callee][side].update(counts)
        is_outermost = not nodes[call.callee].nested
        # Namesakes are one function here, so a call between them is within it.
        if not nodes[call.caller].nested and not (caller is callee and is_outermost):
            caller.inclusive[side].update(counts)
        if is_outermost and caller is not callee:
            callee.callers[caller][side].update(counts | {CALLS: call.count})
