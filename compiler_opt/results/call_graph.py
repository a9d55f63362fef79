"""Who called whom in a simulated run: as Callgrind saw it, and as it is stored.

A function that was entered while it was running already is there twice, the second time as
`nested`. So the calls of the first add up to its cost with all that it called, under any recursion.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace


class Call(msgspec.Struct, array_like=True, gc=False):
    """All calls that one instruction made to one function."""

    caller: int
    callee: int
    address: int  # At link time, as all addresses are. It is 0 within a library.
    count: int  # 0 for a call that began before the region.
    costs: list[int]  # With all that they called.


class RawFunction(msgspec.Struct, array_like=True, gc=False):
    module: int
    symbol: str
    nested: bool
    library: bool  # Whether it is in one of the system's shared libraries.
    rows: list[int]  # An address, a cost for each event, the next address, and so on.


class RawGraph(msgspec.Struct, gc=False):
    """What cpp/session/call_graph.cpp writes. Its costs are by event."""

    events: list[str]
    counters: dict[str, list[str]]  # The events that each is the sum of.
    modules: list[str]  # Their paths.
    functions: list[RawFunction]
    calls: list[Call]


class StoredModule(NamedTuple):
    shown: bytes  # Its path within the result's folder, or else its name.
    sha256: str = ""  # Empty for a library, and for code of which there is no file.
    key: str = ""  # To its paths in the result's local folder.


class Node(msgspec.Struct, array_like=True, gc=False):
    """A function of the program, or a library's with all the library code that it ran."""

    module: int
    symbol: str  # Without one, the program's have their address, and a library's nothing.
    nested: bool
    library: bool
    own: list[int]  # Its costs without those of its calls.
    steps: list[int] = []  # From each instruction's address to the next, starting at 0.
    costs: list[list[int]] = []  # For each counter, those of these instructions.


class CallGraph(msgspec.Struct):
    """Its costs are by counter, and summed over all iterations."""

    iterations: int
    counters: list[str]
    modules: list[StoredModule]
    functions: list[Node]
    calls: list[Call]
    hidden: list[int]  # What optbench's runtime added to the result's counts.

    def totals(self) -> list[int]:
        return list(map(sum, zip(self.hidden, *(each.own for each in self.functions), strict=True)))

    def pack(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        try:
            return msgspec.msgpack.decode(zlib.decompress(packed), type=cls)
        except msgspec.DecodeError as error:
            raise ValueError(error) from None


def is_named(symbol: str) -> bool:
    """Callgrind calls a function that has no symbol by its address."""
    return bool(symbol) and not symbol.startswith("0x")


def joined(graphs: Sequence[RawGraph]) -> RawGraph:
    """The graph of several programs that ran one after another."""
    whole = replace(graphs[0], modules=[], functions=[], calls=[])
    for graph in graphs:
        modules, first = len(whole.modules), len(whole.functions)
        whole.modules += graph.modules
        whole.functions += (replace(f, module=f.module + modules) for f in graph.functions)
        whole.calls += (
            replace(call, caller=call.caller + first, callee=call.callee + first)
            for call in graph.calls
        )
    return whole
