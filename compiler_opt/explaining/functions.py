"""Says which function of one variant is which of the other."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from compiler_opt import _core
from compiler_opt.analysis.cases import SIDES
from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.explaining.counts import Counts
from compiler_opt.results.profiles_format import MERGED_FILE, Function, Module, plain_name

Sides = tuple[list[Function], list[Function]]


@dataclasses.dataclass(frozen=True, eq=False)
class Match:
    """One function, as both variants have it.

    A side has several functions only where they cannot be told apart.
    """

    symbol: str
    module: str
    file: str
    functions: Sides
    counts: list[Counter[str]]  # Each side's counts, summed over all iterations.

    def describe(self) -> dict[str, Any]:
        ran = [side for side, functions in zip(SIDES, self.functions, strict=True) if functions]
        return {
            "function": demangled(self.symbol),
            "symbol": self.symbol,
            "file": self.file,
            "module": self.module,
            "only_in": ran[0] if len(ran) == 1 else None,
            "static": dict(zip(SIDES, map(_static, self.functions), strict=True)),
        }


def _static(functions: list[Function]) -> dict[str, int]:
    counts = Counter[str]()
    for function in functions:
        counts.update(function.static)
    return dict(counts)


@functools.lru_cache(maxsize=1 << 16)
def demangled(symbol: str) -> str:
    # A C function may be called `i` or `f`, which are also the manglings of types.
    return _core.demangle(symbol) if symbol.startswith(("_Z", "_R")) else symbol


def short_name(symbol: str) -> str:
    return demangled(symbol).replace("(anonymous namespace)::", "")


def named(matches: Sequence[Match], name: str, where: str) -> list[Match]:
    """Finds functions by symbol or as `explain` shows them, with or without the parameters."""

    def names(match: Match) -> list[str]:
        shown = short_name(match.symbol)
        return [shown.partition("(")[0], shown, demangled(match.symbol), match.symbol]

    if found := [match for match in matches if name in names(match)]:
        return found
    hint = did_you_mean(name, (names(match)[0] for match in matches))
    raise UsageError(f"The case runs no function {name!r} in {where}.{hint}")


def match_functions(base: Counts, exp: Counts) -> list[Match]:
    by_name: dict[tuple[str, str], Sides] = {}
    module_names = _module_names(base, exp)
    for side, counts in enumerate((base, exp)):
        for function in counts.functions:
            key = module_names[function.module], plain_name(function.symbol)
            by_name.setdefault(key, ([], []))[side].append(function)
    return [
        Match(symbol, module, file, sides, [base.total(sides[0]), exp.total(sides[1])])
        for (module, symbol), namesakes in sorted(by_name.items())
        for file, sides in _separate(namesakes)
    ]


def _separate(sides: Sides) -> Iterator[tuple[str, Sides]]:
    """Splits the functions of one name, such as the static ones of different files."""
    origins = [function.origin for function in sides[0] + sides[1]]
    layouts = {origin.namesakes for origin in origins}
    # Inlining may have removed some on one side. Then only their files tell them apart.
    by_file = layouts != {""} and all(origin.file != MERGED_FILE for origin in origins)
    numbered = layouts != {""} and len(layouts) == 1
    groups: dict[tuple[str, int], Sides] = {}
    for side, functions in enumerate(sides):
        for function in functions:
            file, number, _ = function.origin
            key = file if by_file or numbered else "", number if numbered else 0
            groups.setdefault(key, ([], []))[side].append(function)
    for (_, number), group in sorted(groups.items()):
        files = {each.origin.file or each.source for own in group for each in own} - {
            "",
            MERGED_FILE,
        }
        yield (", ".join(sorted(files)) + (f" #{number}" if number else "")).lstrip(), group


def _module_names(*sides: Counts) -> dict[Module, str]:
    """Names that do not depend on the build directory."""
    names = {side.program: sides[1].case[0] for side in sides if side.program}
    libraries = [{function.module for function in side.functions} - set(names) for side in sides]
    for module in libraries[0] | libraries[1]:
        namesakes = [{m.path for m in own if m.path.name == module.path.name} for own in libraries]
        length = 1  # The parts of a path that tell libraries of one name apart.
        while any(len({path.parts[-length:] for path in own}) < len(own) for own in namesakes):
            length += 1
        names[module] = str(PurePath(*module.path.parts[-length:]))
    return names
