"""Folds all library code of a call graph into the functions by which the program entered it.

A library's inner functions mean little to its users, and are often stripped of their names. What
optbench and Valgrind put into the process is left out.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compiler_opt.errors import OptbenchError
from compiler_opt.results.call_costs import fitted, split, trim_calls
from compiler_opt.results.call_graph import Call, CallGraph, Node, RawGraph, StoredModule, is_named
from compiler_opt.results.imports import imports_of

_NO_MODULE = "???"  # For stubs, and for code that was made while the program ran.
_TOOLS = ("optbench-runtime.so", "optbench-callgrind", "vgpreload_")
_LONGEST_STUB = 8  # Instructions.
_SWEEPS = 3  # More than one matters only where libraries recurse.

Costs = np.ndarray[tuple[int], np.dtype[np.int64]]


class _Hidden(NamedTuple):
    """Stands for a stub or our runtime, whose calls count as those of its caller."""

    caller: int | None


class _Entry(NamedTuple):
    """A way into library code: a call from the program, or the start of a thread or region."""

    owner: int | _Hidden  # The number of its node.
    function: int
    instructions: int
    costs: Costs


def folded(
    raw: RawGraph,
    sources: Mapping[str, str],
    iterations: int,
    place: Callable[[Path], StoredModule],
) -> CallGraph:
    """`sources` has the counters to keep, and `place` says how to store a module of the program."""
    kept = {
        name: raw.counters[source] for name, source in sources.items() if source in raw.counters
    }
    graph = CallGraph(iterations, list(kept), [], [], [], [])
    weights = [[event in own for own in kept.values()] for event in raw.events]
    _Folding(raw, np.array(weights, np.int64), place, graph).fold()
    return graph


class _Folding:
    def __init__(
        self,
        raw: RawGraph,
        weights: np.ndarray,
        place: Callable[[Path], StoredModule],
        graph: CallGraph,
    ) -> None:
        self._raw, self._weights, self._place, self._graph = raw, weights, place, graph
        self._rows = [
            np.array(f.rows, np.int64).reshape(-1, len(raw.events) + 1) for f in raw.functions
        ]
        self._own = [rows[:, 1:].sum(axis=0) for rows in self._rows]  # By event.
        trim_calls(raw.calls, [own.tolist() for own in self._own])
        self._calls_from, self._calls_to = (
            defaultdict[int, list[Call]](list),
            defaultdict[int, list[Call]](list),
        )
        for call in raw.calls:
            self._calls_from[call.caller].append(call)
            self._calls_to[call.callee].append(call)
        self._modules: dict[str, int] = {}  # By path.
        self._nodes: dict[Hashable, int] = {}
        self._inside: dict[int, int] = {}  # The nodes of the program's own functions.
        self._edges: dict[tuple[int, int, int], Call] = {}

    def fold(self) -> None:
        self._add_own_functions()
        entries, callbacks = self._roots(), []
        for call in sorted(self._raw.calls, key=lambda call: -call.costs[0]):
            caller, callee = self._inside.get(call.caller), self._inside.get(call.callee)
            costs = call.costs @ self._weights
            if caller is None:
                callbacks += [call] * (callee is not None)
                continue
            owner = self._entered(call) if callee is None else callee
            if callee is None:
                entries.append(_Entry(owner, call.callee, call.costs[0], costs))
            if isinstance(owner, int):
                self._add_call(caller, owner, call.address, call.count, costs.tolist())
        self._share_out(entries, callbacks)
        # Callgrind adds a caller from before the region only for the time since it learnt of it.
        idle = {
            n for n, node in enumerate(self._graph.functions) if node.library and not any(node.own)
        }
        self._graph.calls = [call for call in self._edges.values() if call.caller not in idle]

    def _path(self, function: int) -> str:
        return self._raw.modules[self._raw.functions[function].module]

    def _is_tool(self, function: int) -> bool:
        return self._path(function).rpartition("/")[2].startswith(_TOOLS)

    def _is_nowhere(self, function: int) -> bool:
        symbol = self._raw.functions[function].symbol
        return self._path(function) == _NO_MODULE and not is_named(symbol)

    def _only_forwards(self, function: int) -> bool:
        if not self._is_nowhere(function):
            return self._is_tool(function)
        entered = sum(call.count for call in self._calls_to[function])
        return bool(self._own[function][0] <= _LONGEST_STUB * max(entered, 1))

    def _add_own_functions(self) -> None:
        parts = defaultdict[int, list[np.ndarray]](list)
        for number, function in enumerate(self._raw.functions):
            if not (function.library or self._is_tool(number) or self._is_nowhere(number)):
                module = self._module(self._path(number), library=False)
                node = Node(module, function.symbol, function.nested, False, [])
                self._inside[number] = self._node((module, node.symbol, node.nested), node)
                parts[self._inside[number]].append(self._rows[number])
        for number, own in parts.items():
            node, rows = self._graph.functions[number], np.concatenate(own)
            costs = rows[:, 1:] @ self._weights
            node.own, node.costs = costs.sum(axis=0).tolist(), costs.T.tolist()
            node.steps = np.diff(rows[:, 0], prepend=0).tolist()

    def _module(self, path: str, library: bool) -> int:
        if path not in self._modules:
            self._modules[path] = len(self._graph.modules)
            module = StoredModule(b"" if path == _NO_MODULE else Path(path).name.encode())
            try:
                self._graph.modules.append(
                    module if library or not module.shown else self._place(Path(path))
                )
            except (OSError, OptbenchError):  # The case may have made it, and deleted it.
                self._graph.modules.append(module)
        return self._modules[path]

    def _node(self, key: Hashable, node: Node) -> int:
        if key not in self._nodes:
            self._nodes[key] = len(self._graph.functions)
            self._graph.functions.append(node)
        return self._nodes[key]

    def _library_node(self, function: int, name: str = "") -> int:
        raw = self._raw.functions[function]
        name = name or (raw.symbol.partition("@")[0] if is_named(raw.symbol) else "")
        module = self._module(self._path(function), library=True)
        return self._node((name or module, raw.nested), Node(module, name, raw.nested, True, []))

    def _entered(self, call: Call) -> int | _Hidden:
        """Says which library function a call of the program's stands for."""
        module = self._graph.modules[self._graph.functions[self._inside[call.caller]].module]
        name = imports_of(Path(self._path(call.caller)), module.sha256).called_at(call.address)
        target, seen = call.callee, set()
        while self._only_forwards(target) and self._calls_from[target] and target not in seen:
            if self._is_tool(target) and not name:
                break
            seen.add(target)
            target = max(self._calls_from[target], key=lambda each: each.costs[0]).callee
        if target in self._inside or self._only_forwards(target):
            return _Hidden(self._inside[call.caller])
        # The first call through a stub also runs the loader, which looks the name up.
        looks_up = self._raw.functions[target].symbol.startswith("_dl_runtime_resolve")
        return self._library_node(target, "" if looks_up else name)

    def _roots(self) -> list[_Entry]:
        roots = []
        for function, own in enumerate(self._own):
            if function in self._inside:
                continue
            uncalled = own.tolist()
            for sign, calls in (1, self._calls_from[function]), (-1, self._calls_to[function]):
                for call in calls:
                    uncalled = [a + sign * b for a, b in zip(uncalled, call.costs, strict=True)]
            if uncalled[0] > 0:
                hidden = self._only_forwards(function)
                owner = _Hidden(None) if hidden else self._library_node(function)
                roots.append(_Entry(owner, function, uncalled[0], uncalled @ self._weights))
        return roots

    def _add_call(
        self, caller: int, callee: int, address: int, count: int, costs: list[int]
    ) -> None:
        call = self._edges.setdefault(
            (caller, callee, address), Call(caller, callee, address, 0, [0] * len(costs))
        )
        call.count += count
        call.costs = [a + b for a, b in zip(call.costs, costs, strict=True)]

    def _share_out(self, entries: Sequence[_Entry], callbacks: Sequence[Call]) -> None:
        """An entry's own cost is that of its calls, less that of its calls back, as qsort's."""
        zero = np.zeros(len(self._graph.counters), np.int64)
        left: dict[int | _Hidden, Costs] = {_Hidden(None): zero}
        for entry in entries:
            left[entry.owner] = left.get(entry.owner, zero) + entry.costs
        shares = self._shares(entries, callbacks)
        for call in callbacks:
            owners = shares.get(call.caller) or {_Hidden(None): 1.0}
            counts = split(call.count, [*owners.values()])
            weights = counts if call.count else [*owners.values()]  # A call is not divided.
            parts = (split(each, weights) for each in (call.costs @ self._weights).tolist())
            for owner, count, *costs in zip(owners, counts, *parts, strict=True):
                left[owner] = left[owner] - costs
                caller = owner.caller if isinstance(owner, _Hidden) else owner
                if caller is not None and (count or any(costs)):
                    self._add_call(caller, self._inside[call.callee], 0, count, costs)
        outside = (own for number, own in enumerate(self._own) if number not in self._inside)
        totals = sum((own @ self._weights for own in outside), zero).tolist()
        # Entries that never call back are exact. The others make up for what shares got wrong.
        inexact = {_Hidden(None), *(owner for own in shares.values() for owner in own)}
        estimates = np.maximum([*left.values()], 0).T.tolist()
        loose = [owner in inexact for owner in left]
        columns = (fitted(total, own, loose) for total, own in zip(totals, estimates, strict=True))
        hidden = zero
        for owner, own in zip(left, zip(*columns, strict=True), strict=True):
            if isinstance(owner, _Hidden):
                hidden = hidden + own
            else:
                self._graph.functions[owner].own = list(own)
        self._graph.hidden = hidden.tolist()

    def _shares(
        self, entries: Sequence[_Entry], callbacks: Sequence[Call]
    ) -> dict[int, dict[int | _Hidden, float]]:
        """For library code that leads back into the program: how much of it each entry ran."""
        leading, waiting = set[int](), [call.caller for call in callbacks]
        while waiting:
            if (function := waiting.pop()) not in leading and function not in self._inside:
                leading.add(function)
                waiting += (call.caller for call in self._calls_to[function])
        direct = defaultdict[int, list[_Entry]](list)
        for entry in entries:
            direct[entry.function].append(entry)
        order = [function for function in direct if function in leading]
        leading -= {*order}
        for function in order:  # It grows, so that each comes after one of its callers.
            callees = dict.fromkeys(call.callee for call in self._calls_from[function])
            order += [callee for callee in callees if callee in leading]
            leading -= callees.keys()
        shares: dict[int, dict[int | _Hidden, float]] = {}
        for function in order * _SWEEPS:
            flows = defaultdict[int | _Hidden, float](float)
            for entry in direct[function]:
                flows[entry.owner] += entry.instructions
            for call in self._calls_to[function]:
                for owner, share in shares.get(call.caller, {}).items():
                    flows[owner] += share * call.costs[0]
            whole = sum(flows.values()) or 1
            shares[function] = {owner: flow / whole for owner, flow in flows.items()}
        return shares
