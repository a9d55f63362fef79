"""A compiler's arguments and source files, as the table in cpp/command/options.cpp sees them."""

import enum
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler_opt.support.files import user_path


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


def before_code_generation(flags: Sequence[str]) -> list[str]:
    """Leaves out the flags that only a back end reads, be it the compiler's or the linker's."""
    from compiler_opt import _core

    kept, is_value = [], False  # The second word of -Wl,-mllvm -Wl,OPTION is a value.
    for each in parse_flags(flags):
        passed = each.values if each.role is Role.LINKER else []
        if not is_value and not any(value.startswith("-mllvm") for value in passed):
            kept += each.words
        is_value = passed[-1:] == ["-mllvm"]
    return list(map(os.fsdecode, _core.without_back_end_options(list(map(os.fsencode, kept)))))


def with_whole_paths(flags: Sequence[str], base: Path = Path()) -> list[str]:
    """Makes absolute what the flags name in `base`, since the compiler runs in another folder."""

    def whole(previous: str, flag: str) -> str:
        option, name = re.findall(r"(?s)^(-D.*|-[IL]|@|-[^=]*=|)(.*)", flag)[0]
        is_folder = {option, previous} & {"-I", "-L", "-isystem", "-iquote", "-idirafter"}
        is_file = re.search(r"[./]", name) or option.endswith("-use=") or previous == "-include"
        # These say what to write into the program.
        is_text = previous == "-D" or re.search("compilation-dir|rpath|soname", option)
        is_path = name and not name.startswith("/") and (is_folder or is_file) and not is_text
        if is_path and os.path.exists(path := user_path(name, base)):  # noqa: PTH110
            return f"{option}{path}"
        return flag

    return list(map(whole, ["", *flags], flags))


def suffixes_of(*languages: str) -> tuple[str, ...]:
    """The suffixes of source files in these languages, which have the names that -x takes."""
    from compiler_opt import _core

    return tuple(suffix for suffix, own in _core.source_languages().items() if own in languages)
