"""One case's call graph in Callgrind's format, which KCachegrind and callgrind_annotate read."""

import contextlib
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.explaining import disassembly
from compiler_opt.explaining.functions import demangled
from compiler_opt.explaining.graphs import UNNAMED, Graph, open_graph
from compiler_opt.explaining.sources import has_lines
from compiler_opt.explaining.stored_variants import find_cases, open_variant
from compiler_opt.results.call_graph import Call, Node
from compiler_opt.results.private import without_paths
from compiler_opt.support.console import printable, some_of

_NOWHERE = "???", 0  # The file and line of code that has none.


def callgrind_profile(path: Path, executable: str | None, name: str | None) -> str:
    variant = open_variant(path)
    if name is None:
        names = sorted({case[1] for case in variant.rows if executable in (None, case[0])})
        if len(names) != 1:
            listed = printable(some_of(names, 8)) or "none was measured"
            raise UsageError(f"A profile is of one case. Choose it with --case: {listed}.")
        name = names[0]
    graph = open_graph(variant, find_cases(variant, variant, executable, name)[0])
    if not graph:
        raise UsageError(
            f"{path} has no call graph of {name!r}, in {variant.profiles.path.name} beside it. "
            "Measure the case with --counters=total_instructions."
        )
    return "".join(f"{line}\n" for line in _lines(graph))


def _lines(graph: Graph) -> Iterator[str]:
    stored, places = graph.stored, _places(graph)
    yield from ("# callgrind format", "version: 1", "creator: optbench")
    yield f"cmd: {printable(' '.join(dict.fromkeys(graph.case)))}"
    yield f"desc: Iterations: {stored.iterations}"
    yield "positions: instr line"
    yield f"events: {' '.join(re.sub(r'[^A-Za-z0-9_]', '_', name) for name in stored.counters)}"
    yield f"summary: {_numbers(stored.totals())}"
    calls = defaultdict[int, list[Call]](list)
    for call in stored.calls:
        calls[call.caller].append(call)

    def place(node: Node, address: int) -> tuple[str, int]:
        return places.get((node.module, address), _NOWHERE)

    def names(node: Node, keys: Sequence[str]) -> Iterator[str]:
        name = (demangled(node.symbol) or UNNAMED) + "'2" * node.nested
        texts = graph.module_name(node.module) or "???", place(node, sum(node.steps[:1]))[0], name
        return (f"{key}={printable(text)}" for key, text in zip(keys, texts, strict=True))

    for number, node in enumerate(stored.functions):
        yield from ("", *names(node, ("ob", "fl", "fn")))
        rows = zip(itertools.accumulate(node.steps), *node.costs, strict=True)
        for address, *costs in [(0, *node.own)] if node.library else rows:
            yield f"{address:#x} {place(node, address)[1]} {_numbers(costs)}"
        for call in calls[number]:
            callee = stored.functions[call.callee]
            start = sum(callee.steps[:1])
            yield from names(callee, ("cob", "cfi", "cfn"))
            # callgrind_annotate takes the cost of 0 calls for the caller's own.
            yield f"calls={max(call.count, 1)} {start:#x} {place(callee, start)[1]}"
            yield f"{call.address:#x} {place(node, call.address)[1]} {_numbers(call.costs)}"
    if any(stored.hidden):
        yield from ("", "ob=???", "fl=???", "fn=(other)", f"0x0 0 {_numbers(stored.hidden)}")
    yield from ("", f"totals: {_numbers(stored.totals())}")


def _places(graph: Graph) -> dict[tuple[int, int], tuple[str, int]]:
    """Files and lines by module and address. Inlined code has the line that called it."""
    nodes, addresses = graph.stored.functions, defaultdict[int, set[int]](set)
    for node in nodes:
        addresses[node.module].update(itertools.accumulate(node.steps))
    places, shown = dict[tuple[int, int], tuple[str, int]](), functools.cache(without_paths)
    for number in addresses:
        with contextlib.suppress(OptbenchError, OSError):  # The build may have gone.
            module = graph.file_of(number)
            if module and has_lines(binary := disassembly.locate(module, graph.compiler)):
                stacks = disassembly.frames(binary, tuple(sorted(addresses[number])))
                places |= {
                    (number, address): (shown(os.path.normpath(stack[-1].file)), stack[-1].line)
                    for address, stack in stacks.items()
                    if stack and stack[-1].file
                }
    return places


def _numbers(costs: Sequence[int]) -> str:
    return " ".join(map(str, costs))
