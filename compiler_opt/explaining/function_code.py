"""The blocks of one function that ran, with their instructions and loops."""

import bisect
import dataclasses
from collections import Counter
from typing import Any

from compiler_opt.errors import OptbenchError
from compiler_opt.explaining import disassembly
from compiler_opt.explaining.assembly import Instruction, parse
from compiler_opt.explaining.counts import Counts
from compiler_opt.explaining.loops import find_loops
from compiler_opt.results.profiles_format import Block, Function

_LONGEST_DETOUR = 64  # Bytes.


@dataclasses.dataclass(eq=False)
class Stretch:
    """A basic block as a compiler sees it. Counted blocks are shorter: they also end at calls."""

    start: int
    end: int
    executions: int
    weights: Counter[str]
    marks: dict[int, str]  # By address.
    instructions: list[Instruction]
    label: str = ""
    loops: list[str] = dataclasses.field(default_factory=list)


class FunctionCode:
    def __init__(self, function: Function, counts: Counts, first_label: int) -> None:
        self._function, self._counts = function, counts
        self._binary: disassembly.Binary | None = None
        self._disassembly = disassembly.Disassembly([], [], has_lines=False)
        self.problem: str | None = None  # Why instructions or source lines are missing.
        blocks = sorted(counts.blocks[function], key=lambda block: block.start)
        try:
            self._binary = disassembly.locate(function.module, counts.compiler)
            end = blocks[-1].end + _LONGEST_DETOUR
            self._disassembly = disassembly.disassemble(self._binary, function.address, end)
        except (OptbenchError, OSError) as error:
            self.problem = str(error)
        self.stretches = _joined([self._stretch(block) for block in blocks])
        self._by_start = {each.start: each for each in self.stretches}
        for number, stretch in enumerate(self.stretches, first_label):
            stretch.label = f"B{number}"
        for start, headers in find_loops(self._successors()).items():
            self._by_start[start].loops = [self._by_start[header].label for header in headers]

    @property
    def lacks_lines(self) -> bool:
        return not self.problem and not self._disassembly.has_lines

    def describe(self, wanted: set[Stretch | None]) -> dict[Stretch | None, Any]:
        stretches = [each for each in self.stretches if each in wanted]
        sources = self._sources([one.address for each in stretches for one in each.instructions])
        return {
            stretch: {
                "label": stretch.label,
                "address": stretch.start,
                "executions": stretch.executions / self._counts.iterations,
                "weights": dict(stretch.weights),
                "loops": stretch.loops,
                "instructions": [
                    {
                        "address": each.address,
                        "mnemonic": each.mnemonic,
                        "text": each.text + self._target(each),
                        "mark": stretch.marks.get(each.address),
                        "source": sources.get(each.address),
                    }
                    for each in stretch.instructions
                ],
            }
            for stretch in stretches
        }

    def _sources(self, addresses: list[int]) -> dict[int, dict[str, Any]]:
        if self._binary and self._disassembly.has_lines:
            try:
                return disassembly.source_lines(self._binary, addresses)
            except OptbenchError as error:
                self.problem = str(error)
        return {}

    def _index(self, address: int) -> int:
        """Gives the index of the first instruction at or after the address."""
        return bisect.bisect_left(self._disassembly.addresses, address)

    def _instruction(self, index: int) -> Instruction:
        return parse(self._disassembly.addresses[index], self._disassembly.texts[index])

    def _stretch(self, block: Block) -> Stretch:
        listed = map(self._instruction, range(self._index(block.start), self._index(block.end)))
        instructions = [each for each in listed if each.address not in block.probe]
        if instructions and instructions[-1].jumps and instructions[-1].falls_through:
            instructions[-1] = self._undiverted(instructions[-1], block.end)
        marks = dict.fromkeys(block.spills, "spill")
        marks |= {at: "reload+spill" if at in marks else "reload" for at in block.reloads}
        executions = self._counts.blocks[self._function][block]
        weights = Counter(block.weights)
        return Stretch(block.start, block.end, executions, weights, marks, instructions)

    def _undiverted(self, branch: Instruction, end: int) -> Instruction:
        """The rewriter sends some conditional branches on a detour, which ends in the real jump."""
        if (after := self._after_detour(end)) is None:
            return branch
        jump = self._instruction(self._index(after) - 1)
        return branch._replace(target=jump.target, target_name=jump.target_name)

    def _after_detour(self, address: int) -> int | None:
        """Blocks have a probe before their branch, so a jump here is ours, and skips a detour."""
        index = self._index(address)
        if index == len(self._disassembly.addresses):
            return None
        jump = self._instruction(index)
        return None if jump.falls_through else jump.target

    def _target(self, instruction: Instruction) -> str:
        if instruction.target is None or instruction.calls:
            return instruction.target_name
        if stretch := self._at(instruction.target):
            return stretch.label
        inside = "+0x" in instruction.target_name
        return "(not run)" if inside else instruction.target_name

    def _at(self, address: int) -> Stretch | None:
        """Finds the stretch that starts at the address, or after the padding there."""
        addresses = self._disassembly.addresses
        for index in range(self._index(address), len(addresses)):
            if stretch := self._by_start.get(addresses[index]):
                return stretch
            if not self._instruction(index).mnemonic.startswith("nop"):
                break
        return None

    def _successors(self) -> dict[int, list[int]]:
        successors: dict[int, list[int]] = {each.start: [] for each in self.stretches}
        indirect = []
        for stretch in self.stretches:
            for last in stretch.instructions[-1:]:
                following = self._after_detour(stretch.end) or stretch.end
                targets = [following] if last.falls_through else []
                if last.jumps and last.target is not None:
                    targets.append(last.target)
                elif last.jumps:
                    indirect.append(stretch.start)
                successors[stretch.start] = [to.start for to in map(self._at, targets) if to]
        # A jump table is not read: it is taken to lead wherever nothing else does.
        reached = {target for targets in successors.values() for target in targets}
        orphans = [each.start for each in self.stretches[1:] if each.start not in reached]
        for start in indirect:
            successors[start] = orphans
        return successors


def _joined(blocks: list[Stretch]) -> list[Stretch]:
    targets = {one.target for block in blocks for one in block.instructions if one.jumps}
    joined = blocks[:1]
    for block in blocks[1:]:
        last = joined[-1]
        after_call = last.instructions and last.instructions[-1].calls and last.end == block.start
        if after_call and last.executions == block.executions and block.start not in targets:
            last.end = block.end
            last.weights.update(block.weights)
            last.marks |= block.marks
            last.instructions += block.instructions
        else:
            joined.append(block)
    return joined
