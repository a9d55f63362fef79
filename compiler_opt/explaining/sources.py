"""Ranks inlined functions and source lines, by the debug information of the builds."""

import dataclasses
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from compiler_opt import _core
from compiler_opt.errors import OptbenchError
from compiler_opt.explaining import disassembly
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.functions import Match, demangled
from compiler_opt.explaining.graphs import Graph, Graphs
from compiler_opt.explaining.ranking import Scale
from compiler_opt.results.profiles_format import Block, Module, plain_name

MOST_FUNCTIONS = 30  # Only so many of those that changed are looked into.
_PROBES = 16
_OF_INSTRUCTIONS = ("loads", "stores", "branches")


class Cost(NamedTuple):
    """What one instruction added to the counts."""

    module: Module
    address: int
    counts: Mapping[str, int]


@dataclasses.dataclass(eq=False)
class _Place:
    row: dict[str, Any] = dataclasses.field(default_factory=dict)
    tally: list[Counter[str]] = dataclasses.field(default_factory=lambda: [Counter(), Counter()])


class Sources:
    """Adds `inlined` and `lines` to rankings, where both builds are there and have `-g`."""

    def __init__(self, top: int | None) -> None:
        self._top = top
        self.problems: list[str] = []
        self.lacks_debug_info = False

    def of_blocks(
        self,
        rankings: Sequence[dict[str, Any]],
        scale: Scale,
        sides: Sequence[Counts],
        matches: Sequence[Match],
    ) -> None:
        changed = scale.most_changed({match: match.counts for match in matches})[:MOST_FUNCTIONS]
        blocks = [
            {
                block: n
                for match in changed
                for f in match.functions[side]
                for block, n in own.blocks[f].items()
            }
            for side, own in enumerate(sides)
        ]
        modules = [{block.function.module for block in own} for own in blocks]
        if binaries := self._locate(modules, [side.compiler for side in sides]):
            costs = [_of_blocks(own, binaries) for own in blocks]
            self._rank(rankings, scale, binaries, costs)

    def of_graphs(self, rankings: Sequence[dict[str, Any]], scale: Scale, graphs: Graphs) -> None:
        """A line's cost has that of the library functions which it calls."""
        tallies = {
            function: [
                sum(
                    (calls[side] for callee, calls in function.callees.items() if callee.library),
                    own,
                )
                for side, own in enumerate(function.own)
            ]
            for function in graphs.functions
            if not function.library
        }
        changed = scale.most_changed(tallies)[:MOST_FUNCTIONS]
        costs = [
            list(_of_graph(graph, {node for each in changed for node in each.nodes[side]}))
            for side, graph in enumerate(graphs.sides)
        ]
        modules = [{cost.module for cost in own} for own in costs]
        if binaries := self._locate(modules, [side.compiler for side in graphs.sides]):
            self._rank(rankings, scale, binaries, costs)

    def _locate(
        self, modules: Sequence[set[Module]], compilers: Sequence[str | None]
    ) -> dict[Module, disassembly.Binary]:
        """Gives the modules that have lines, or none if a side would be left without."""
        try:
            sides = [
                {module: disassembly.locate(module, compiler) for module in own}
                for own, compiler in zip(modules, compilers, strict=True)
            ]
        except (OptbenchError, OSError) as error:
            self.problems.append(str(error))
            return {}
        kept = [{m: binary for m, binary in own.items() if has_lines(binary)} for own in sides]
        names = [{module.path.name for module in own} for own in kept]
        lacking = {
            module.path.name
            for own, has in zip(sides, kept, strict=True)
            for module in own.keys() - has
        }
        self.lacks_debug_info |= bool(lacking)
        # Lines of one side alone would all look new.
        if lacking & (names[0] | names[1]) or any(
            own and not has for own, has in zip(sides, kept, strict=True)
        ):
            return {}
        return kept[0] | kept[1]

    def _rank(
        self,
        rankings: Sequence[dict[str, Any]],
        scale: Scale,
        binaries: Mapping[Module, disassembly.Binary],
        costs: Sequence[Iterable[Cost]],
    ) -> None:
        inlined, lines = defaultdict[object, _Place](_Place), defaultdict[object, _Place](_Place)
        try:
            for side, own in enumerate(costs):
                for frame, is_inlined, text, counts in _by_frame(own, binaries):
                    symbol, file = plain_name(frame.symbol), PurePath(frame.file).name
                    # An edit further up in the file does not make a function's lines new.
                    offset = frame.line - frame.first_line if frame.line else None
                    function, line = inlined[symbol], lines[symbol, file, offset]
                    about = {"function": demangled(symbol), "symbol": symbol, "file": file}
                    function.row = about | {
                        "inlined": is_inlined or function.row.get("inlined", False)
                    }
                    line.row = about | {"line": frame.line or None, "text": text}
                    function.tally[side].update(counts)
                    line.tally[side].update(counts)
        except OptbenchError as error:
            self.problems.append(str(error))
            return
        for ranking, (key, places) in itertools.product(
            rankings, {"inlined": inlined, "lines": lines}.items()
        ):
            tallies = {place: place.tally for place in places.values()}
            rows = scale.rank(ranking["counter"], tallies, self._top, lambda place: place.row)[
                "functions"
            ]
            whole = ranking["difference"]
            ranking[key] = [
                row | {"share": row["difference"] / whole if whole else None} for row in rows
            ]


def has_lines(binary: disassembly.Binary) -> bool:
    sections = {name: (at, size) for name, _, at, size, _ in _core.ElfFile(binary.path).sections()}
    if b".debug_line" in sections or b".zdebug_line" in sections:
        return True
    # The file that this section names is seldom installed.
    start, size = sections.get(b".text", (0, 0)) if b".gnu_debuglink" in sections else (0, 0)
    some = disassembly.frames(binary, tuple(range(start, start + size, size // _PROBES + 1)))
    return any(frame.line for stack in some.values() for frame in stack)


def _by_frame(
    costs: Iterable[Cost], binaries: Mapping[Module, disassembly.Binary]
) -> Iterator[tuple[disassembly.Frame, bool, str | None, Mapping[str, int]]]:
    """Yields each cost with its place in the source, whether that was inlined, and its text."""
    by_module = defaultdict[Module, list[Cost]](list)
    for cost in costs:
        by_module[cost.module].append(cost)
    lines_of = functools.cache(disassembly.lines_as_built)
    for module, binary in binaries.items():
        stacks = disassembly.frames(binary, tuple(sorted({c.address for c in by_module[module]})))
        for cost in by_module[module]:
            if stack := stacks.get(cost.address):
                frame = disassembly.telling(stack)
                text = lines_of(Path(frame.file), binary.path).get(frame.line)
                yield frame, frame is not stack[-1], text, cost.counts


def _of_blocks(
    blocks: Mapping[Block, int], binaries: Mapping[Module, disassembly.Binary]
) -> Iterator[Cost]:
    files = {module: _core.ElfFile(binary.path) for module, binary in binaries.items()}
    for block, times in blocks.items():
        if not (file := files.get(module := block.function.module)):
            continue
        probe = block.probe or range(block.end, block.end)
        decoded = file.instructions(block.start, probe.start) + file.instructions(
            probe.stop, block.end
        )
        left = Counter(block.weights)
        for address, *weights in decoded:
            own = dict(zip(_OF_INSTRUCTIONS, weights, strict=True), instructions=1)
            own |= {"spills": block.spills.count(address), "reloads": block.reloads.count(address)}
            # The rest, such as a call that leaves the counted code, is the last instruction's.
            own = dict(left) if address == decoded[-1][0] else own
            left.subtract(own)
            yield Cost(module, address, {name: n * times for name, n in own.items() if n})


def _of_graph(graph: Graph, wanted: set[int]) -> Iterator[Cost]:
    nodes = graph.stored.functions
    files = list(map(graph.file_of, range(len(graph.stored.modules))))
    for node in (nodes[number] for number in sorted(wanted)):
        if module := files[node.module]:
            for address, *costs in zip(itertools.accumulate(node.steps), *node.costs, strict=True):
                yield Cost(module, address, graph.counts(costs))
    entered = defaultdict[int, Counter[str]](Counter)
    calls = [call for call in graph.stored.calls if nodes[call.callee].library]
    for call in calls:
        entered[call.callee].update(graph.counts(call.costs))
    for call in calls:
        if call.caller in wanted and (module := files[nodes[call.caller].module]):
            # What the library called back has lines of its own.
            own, whole = graph.counts(nodes[call.callee].own), entered[call.callee]
            spent = graph.counts(call.costs).items()
            yield Cost(
                module, call.address, {name: n * own[name] // whole[name] for name, n in spent if n}
            )
