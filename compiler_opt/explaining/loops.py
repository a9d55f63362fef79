"""Finds the loops of a flow graph."""

from collections.abc import Mapping, Sequence


def find_loops(successors: Mapping[int, Sequence[int]]) -> dict[int, list[int]]:
    """For each node, the headers of the loops around it, the outermost first.

    The first node is the entry. A loop is a header and those of its descendants in a depth-first
    search that lead back to it (Havlak, "Nesting of reducible and irreducible loops", 1997).
    """
    order, last_descendant = _search(successors)
    predecessors: dict[int, list[int]] = {node: [] for node in successors}
    for node, targets in successors.items():
        for target in targets:
            predecessors[target].append(node)
    loops: dict[int, list[int]] = {node: [] for node in successors}
    for header, first in order.items():
        body: set[int] = set()
        pending = list(predecessors[header])
        while pending:
            node = pending.pop()
            if node not in body and first <= order[node] <= last_descendant[header]:
                body.add(node)
                pending += predecessors[node] if node != header else []
        for node in body and body | {header}:
            loops[node].append(header)
    return loops


def _search(successors: Mapping[int, Sequence[int]]) -> tuple[dict[int, int], dict[int, int]]:
    """Each node's number in preorder, and the highest number among its descendants."""
    order: dict[int, int] = {}
    last_descendant = {}
    for root in successors:
        if root in order:
            continue
        order[root] = len(order)
        stack = [(root, iter(successors[root]))]
        while stack:
            node, targets = stack[-1]
            target = next((each for each in targets if each not in order), None)
            if target is None:
                last_descendant[node] = len(order) - 1
                stack.pop()
            else:
                order[target] = len(order)
                stack.append((target, iter(successors[target])))
    return order, last_descendant
