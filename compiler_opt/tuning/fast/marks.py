"""Reads what a build with cpp/fast_scorer/plugin.cpp holds, and how often its marks ran."""

import base64
import collections
import dataclasses
import re
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt import _core
from compiler_opt.building.commands.record import recorded_command, recorded_compiles
from compiler_opt.building.replays import build_of
from compiler_opt.errors import OptbenchError
from compiler_opt.results.profiles_format import Block, Function, Profile, ProfileReader
from compiler_opt.toolchain.installed import backend_flags

_SNAPSHOTS = b".optbench_snapshots"
_NOPS = 3  # A mark's snapshot, function and site are each the offset of a `nopl N(%r15,%r15,8)`.
_MARK = re.compile(rb"\x43\x0f\x1f\x84\xff(....)" * _NOPS, re.DOTALL)
_EXECUTABLE = 4  # A section's flag.
_GOT_RELOCATIONS = (6, 18)  # R_X86_64_GLOB_DAT and R_X86_64_TPOFF64.
_WEIGHED = ("instructions", "spills", "reloads")


class FunctionId(NamedTuple):
    snapshot: int
    number: int


@dataclasses.dataclass
class MarkedRun:
    iterations: list[int] = dataclasses.field(default_factory=list)  # By case.
    # For each function and each case that ran it, the executions by site.
    sites: dict[FunctionId, dict[int, collections.Counter[int]]] = dataclasses.field(
        default_factory=dict
    )
    # For each case and each counter that is weighed, what each function adds to it.
    weights: list[collections.Counter[FunctionId]] = dataclasses.field(default_factory=list)
    modules: set[Path] = dataclasses.field(default_factory=set)

    def hottest(self, share: float) -> list[FunctionId]:
        """The fewest functions that have this share of each weighed counter, in every case."""
        chosen = set()
        for weights in self.weights:
            wanted = share * weights.total()
            for function, weight in weights.most_common():
                if wanted <= 0:
                    break
                chosen.add(function)
                wanted -= weight
        return sorted(chosen)

    def executions(self, function: FunctionId) -> dict[int, list[int]]:
        """Those of each site, by case."""
        cases = self.sites[function].items()
        return {case: [counts[site] for site in range(max(counts) + 1)] for case, counts in cases}

    def snapshots(self, functions: Iterable[FunctionId]) -> dict[int, bytes]:
        wanted = {each.snapshot for each in functions}
        found: dict[int, bytes] = {}
        for module in self.modules:
            (section,) = _sections(module, _SNAPSHOTS)
            for number, text in re.findall(rb"(\d+) ([^\0]+)", section):
                if int(number) in wanted and found.setdefault(int(number), text) != text:
                    raise OptbenchError("Two source files have got the same number by chance.")
        if wanted - found.keys():
            raise OptbenchError(f"The build drops the section {_SNAPSHOTS.decode()}. Keep it.")
        return {number: base64.b64decode(text) for number, text in found.items()}

    def got_symbols(self) -> set[bytes]:
        """Those whose addresses the loader puts into a GOT."""
        found = set()
        for module in self.modules:
            relocations, symbols, names = _sections(module, b".rela.dyn", b".dynsym", b".dynstr")
            starts = [start for (start,) in struct.iter_unpack("<I20x", symbols)]
            for kind, symbol in struct.iter_unpack("<8xII8x", relocations):
                if kind in _GOT_RELOCATIONS:
                    found.add(names[starts[symbol] : names.index(b"\0", starts[symbol])])
        return found

    def llvm_options(self) -> list[str]:
        """Those of the recorded commands that generated the code."""
        commands = []
        for build in sorted({build_of(module) for module in self.modules}):
            links = [recorded_command(build, module) for module in sorted(self.modules)]
            generating = [link for link in links if link and link.generates_code]
            commands += generating or recorded_compiles(build)
        lists = {tuple(backend_flags(each.words)[1::2]): None for each in commands}
        return [option for options in lists for option in options]


def read_marked_run(result: Path, cases: Sequence[tuple[str, str]]) -> MarkedRun:
    run, reader, marks = MarkedRun(), ProfileReader(result), _Marks()
    for case, (executable, name) in enumerate(cases):
        profile = reader.read(executable, name)
        if profile is None:
            raise OptbenchError(f"The exact engine kept no block counts of {name}.")
        run.iterations.append(profile.iterations)
        for block, executions in profile.executions.items():
            for function, site in marks.of(block):
                counts = run.sites.setdefault(function, {}).setdefault(case, collections.Counter())
                counts[site] += executions
                run.modules.add(block.function.module.path)
        run.weights += [_weights(profile, marks, counter) for counter in _WEIGHED]
    return run


class _Marks:
    def __init__(self) -> None:
        self.functions: dict[Function, FunctionId] = {}
        self._code: dict[Path, list[tuple[int, bytes]]] = {}
        self._found: dict[Block, list[tuple[FunctionId, int]]] = {}

    def of(self, block: Block) -> list[tuple[FunctionId, int]]:
        if block not in self._found:
            self._found[block] = []
            for nops in _MARK.findall(self._code_of(block)):
                snapshot, number, site = (n - 2**31 for n in struct.unpack("<3I", b"".join(nops)))
                self.functions[block.function] = FunctionId(snapshot, number)
                self._found[block].append((FunctionId(snapshot, number), site))
        return self._found[block]

    def _code_of(self, block: Block) -> bytes:
        path = block.function.module.path
        if path not in self._code:
            file = _core.ElfFile(path)
            self._code[path] = [
                (address, bytes(code))
                for _, flags, address, _, code in file.sections()
                if flags & _EXECUTABLE
            ]
        base, code = max(each for each in self._code[path] if each[0] <= block.start)
        probe = block.probe or range(block.start, block.start)
        return (
            code[block.start - base : probe.start - base]
            + code[probe.stop - base : block.end - base]
        )


def _sections(module: Path, *names: bytes) -> list[bytes]:
    file = _core.ElfFile(module)
    return [b"".join(each[-1] for each in file.sections() if each[0] == name) for name in names]


def _weights(profile: Profile, marks: _Marks, counter: str) -> collections.Counter[FunctionId]:
    weights = collections.Counter[FunctionId]()
    for block, executions in profile.executions.items():
        if function := marks.functions.get(block.function):
            ours = _NOPS * len(marks.of(block)) if counter == "instructions" else 0
            weights[function] += (block.weights.get(counter, 0) - ours) * executions
    return weights
