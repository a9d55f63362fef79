"""Makes the costs of calls agree with those of instructions, which are the ones that count."""

import operator
from collections import defaultdict, deque
from collections.abc import Sequence

from compiler_opt.results.call_graph import Call

_VISITS = 8  # For each function, on average. In recursion an excess can go round for long.


def trim_calls(calls: Sequence[Call], own: Sequence[Sequence[int]]) -> None:
    """No function's callers may have spent more in it than it and its own calls cost.

    When Callgrind sets its counts to zero, it forgets the calls that other threads are in, and it
    loses a few instructions wherever it writes its counts out.
    """
    into, out_of = defaultdict[int, list[Call]](list), defaultdict[int, list[Call]](list)
    for call in calls:
        into[call.callee].append(call)
        out_of[call.caller].append(call)
    waiting = deque(into)
    for _ in range(_VISITS * len(own)):
        if not waiting:
            break
        function = waiting.popleft()
        costs = map(
            sum, zip(own[function], *(call.costs for call in out_of[function]), strict=True)
        )
        spent = zip(*(call.costs for call in into[function]), strict=True)
        excess = False
        for event, (cost, parts) in enumerate(zip(costs, spent, strict=False)):
            if sum(parts) > cost:
                excess = True
                for call, part in zip(into[function], split(cost, parts), strict=True):
                    call.costs[event] = part
        if excess:
            waiting += {call.caller: None for call in into[function]}


def fitted(total: int, parts: Sequence[int], loose: Sequence[bool]) -> list[int]:
    """Makes the parts add up to the total, if possible by changing only the loose ones."""
    fixed = [0 if is_loose else part for part, is_loose in zip(parts, loose, strict=True)]
    if sum(fixed) > total:
        return split(total, parts)
    rest = split(total - sum(fixed), list(map(operator.sub, parts, fixed)))
    return list(map(operator.add, fixed, rest))


def split(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in proportion to the weights, which add up to the total."""
    whole = sum(weights) or 1
    parts = [int(total * weight // whole) for weight in weights]
    parts[weights.index(max(weights))] += total - sum(parts)
    return parts
