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
    pending = [(node, False) for node in reversed(list(successors))]
    while pending:
        node, leaving = pending.pop()
        if leaving:
            last_descendant[node] = len(order) - 1
        elif node not in order:
            order[node] = len(order)
            pending += [(node, True), *((each, False) for each in reversed(successors[node]))]
    return order, last_descendant
