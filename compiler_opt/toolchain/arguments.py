"""A compiler's arguments and source files, as the table in cpp/command/options.cpp sees them."""

import enum
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Role(enum.StrEnum):
    """cpp/command/options.h says what each means."""

    OPTION = enum.auto()
    COMPILE_ONLY = enum.auto()
    EARLY_STOP = enum.auto()
    OUTPUT = enum.auto()
    LANGUAGE = enum.auto()
    TARGET = enum.auto()
    INCLUDE_FOLDER = enum.auto()
    DEPENDENCIES = enum.auto()
    SIDE_OUTPUT = enum.auto()
    BACK_END = enum.auto()
    LLVM = enum.auto()
    THINLTO_INDEX = enum.auto()
    LINKER = enum.auto()
    LIBRARY = enum.auto()
    LIBRARY_FOLDER = enum.auto()
    SOURCE = enum.auto()
    HEADER = enum.auto()
    LINK_INPUT = enum.auto()


class Argument(NamedTuple):
    """An option with its value, or a file."""

    role: Role
    words: list[str]
    values: list[str]  # A file's name, or an option's value. -Wl, may have several.


def parse_flags(flags: Sequence[str]) -> list[Argument]:
    """Parses a user's flags. The commands of a build come parsed, as a RecordedCommand."""
    from compiler_opt import _core

    return [
        Argument(Role(role), list(map(os.fsdecode, words)), list(map(os.fsdecode, values)))
        for role, words, values in _core.parse_arguments(list(map(os.fsencode, flags)))
    ]


def words_of(arguments: Iterable[Argument]) -> list[str]:
    return [word for argument in arguments for word in argument.words]


def suffixes_of(*languages: str) -> tuple[str, ...]:
    """The suffixes of source files in these languages, which have the names that -x takes."""
    from compiler_opt import _core

    return tuple(suffix for suffix, own in _core.source_languages().items() if own in languages)
