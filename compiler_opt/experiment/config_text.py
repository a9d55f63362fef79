"""A config's text as TOML tables, or an error that shows the line."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from compiler_opt.errors import UsageError
from compiler_opt.support.files import read_text

_NESTING_LIMIT = 32
# tomllib takes quadratic time and memory for the parts of a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_TOO_DEEP = re.compile(rf"(?:\.{_KEY_PART}){{{_NESTING_LIMIT}}}")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, "config", limit_mb=1)
    problem = f"is nested deeper than the limit of {_NESTING_LIMIT} levels."
    try:
        if not _TOO_DEEP.search(text):
            return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem = f"is not valid TOML: {error}.{_show_place(text, str(error))}"
    except ValueError:
        problem = "holds a number with too many digits."
    except RecursionError:
        pass
    raise UsageError(f"The config {path} {problem}")


def _show_place(text: str, error: str) -> str:
    place = re.search(r"at line (\d+), column (\d+)\)$", error)
    if not place:
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    shown = "".join(each if each.isprintable() else " " for each in line[:200])
    return f"\n  {shown}{_advice(line, column)}"


def _advice(line: str, column: int) -> str:
    found = line[column : column + 1]
    if found.isalpha() and not found.isascii():
        return f"\nPut a name with '{found}' in quotes, as in [variants.\"größe\"]."
    if not found.isascii():
        name = unicodedata.name(found, "character").lower()
        return f"\nIt has a {name} (U+{ord(found):04X}). Type plain quotes and spaces."
    if re.fullmatch(r"\d,\d", line[column - 1 : column + 2]):
        return "\nWrite numbers with a decimal point and no commas, as in 1500.5."
    if "\\" in line[:column]:
        return "\nPut text with a backslash in single quotes, as in '^BM_\\d+'."
    return ""
