"""Says which function of one variant is which of the other."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import PurePath

from compiler_opt import _core
from compiler_opt.explaining.counts import Counts
from compiler_opt.results.profiles_reader import Function, Module
from compiler_opt.results.profiles_symbols import plain_name

SIDES = ("base", "exp")
_MERGED = "ld-temp.o"  # The file that full LTO says every function is from.

Sides = tuple[list[Function], list[Function]]


@dataclasses.dataclass(frozen=True, eq=False)
class Match:
    """A side has several functions only where they cannot be told apart."""

    symbol: str
    module: str
    file: str
    functions: Sides
    counts: list[Counter[str]]  # By side, over all iterations.

    def describe(self) -> dict[str, str | None]:
        ran = [side for side, functions in zip(SIDES, self.functions, strict=True) if functions]
        return {
            "function": demangled(self.symbol),
            "symbol": self.symbol,
            "file": self.file,
            "module": self.module,
            "only_in": ran[0] if len(ran) == 1 else None,
        }


@functools.lru_cache(maxsize=1 << 16)
def demangled(symbol: str) -> str:
    # A C function may be called `i` or `f`, which are also the manglings of types.
    return _core.demangle(symbol) if symbol.startswith(("_Z", "_R")) else symbol


def match_functions(base: Counts, exp: Counts) -> list[Match]:
    by_name: dict[tuple[str, str], Sides] = {}
    module_names = _module_names(base, exp)
    for side, counts in enumerate((base, exp)):
        for function in counts.functions:
            key = module_names[function.module], plain_name(function.symbol)
            by_name.setdefault(key, ([], []))[side].append(function)

    def total(counts: Counts, functions: list[Function]) -> Counter[str]:
        summed = Counter[str]()
        for function in functions:
            summed.update(counts.functions[function])
        return summed

    return [
        Match(symbol, module, file, sides, [total(base, sides[0]), total(exp, sides[1])])
        for (module, symbol), namesakes in sorted(by_name.items())
        for file, sides in _separate(namesakes)
    ]


def _separate(sides: Sides) -> Iterator[tuple[str, Sides]]:
    """Splits the functions of one name, such as the static ones of different files."""
    layouts = {function.namesakes for functions in sides for function in functions}
    # Inlining may have removed some on one side. Then only their files tell them apart.
    by_file = any(len(layout) > 1 for layout in layouts) and not any(
        _MERGED in layout for layout in layouts
    )
    groups: dict[Hashable, Sides] = {}
    for side, functions in enumerate(sides):
        for function in functions:
            key: Hashable = None
            if len(layouts) == 1:
                key = function.position
            elif by_file:
                key = function.file
            groups.setdefault(key, ([], []))[side].append(function)
    for key, group in groups.items():
        members = [*group[0], *group[1]]
        file = ", ".join(sorted({each.file for each in members} - {"", _MERGED}))
        if isinstance(key, int) and members[0].namesakes.count(members[0].file) > 1:
            file = f"{file} #{members[0].namesakes[: key + 1].count(members[0].file)}".lstrip()
        yield file, group


def _module_names(*sides: Counts) -> dict[Module, str]:
    """Names that do not depend on the build directory."""
    names = {side.program: sides[1].case[0] for side in sides if side.program}
    libraries = [{function.module for function in side.functions} - set(names) for side in sides]
    for module in libraries[0] | libraries[1]:
        names[module] = max((_shortest_name(module, each) for each in libraries), key=len)
    return names


def _shortest_name(module: Module, others: set[Module]) -> str:
    """With as many folders as it takes to tell apart the libraries of that name in `others`."""
    paths = {each.path for each in others if each.path.name == module.path.name}
    length = 1
    while len({path.parts[-length:] for path in paths}) < len(paths):
        length += 1
    return str(PurePath(*module.path.parts[-length:]))
