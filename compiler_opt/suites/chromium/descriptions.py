"""Test descriptions: JSON files that name a gtest executable and the tests to measure in it."""

import json
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from compiler_opt.errors import UsageError, did_you_mean
from compiler_opt.harnesses.program import Program
from compiler_opt.support import console
from compiler_opt.support.files import read_text, user_path
from compiler_opt.support.ready_configs import READY_FOLDER

_SHAPE = '{"executable": "base_unittests", "tests": ["Suite.Test", "Other.*"]}'
# Chromium's names for executables that start a browser while they initialise.
_BROWSER_TESTS = re.compile(r"browser_?tests|interactive_ui_tests")


class Description(msgspec.Struct, frozen=True, omit_defaults=True):
    executable: str  # Relative to the build's root.
    tests: tuple[str, ...]  # They are names or patterns, as in Program.selection.
    arguments: tuple[str, ...] = ()
    fork_safe: bool | None = None  # None: judged by the executable's name.

    def program(self, path: Path, directory: Path) -> Program:
        safe = (
            not _BROWSER_TESTS.search(self.executable) if self.fork_safe is None else self.fork_safe
        )
        return Program(
            self.executable, path, directory, self.arguments, selection=self.tests, fork_safe=safe
        )

    def to_json(self) -> str:
        return json.dumps(msgspec.to_builtins(self), indent=2) + "\n"


def default_descriptions() -> dict[str, Path]:
    return {path.stem: path for path in sorted(READY_FOLDER.glob("*.json"))}


def find_description(name: str, base: Path = Path()) -> Path:
    """Finds a description by its path, or a default one by its name, such as base_unittests."""
    defaults = default_descriptions()
    if name in defaults:
        return defaults[name]
    path = user_path(name, base)
    if path.exists():
        return path
    hint = did_you_mean(path.stem, defaults) or f" The default ones are {', '.join(defaults)}."
    raise UsageError(f"There is no test description {path}.{hint}")


def read_description(path: Path) -> Description:
    text = read_text(path, "test description", limit_mb=64)
    try:
        return _description(json.loads(text, object_pairs_hook=_table), path)
    except json.JSONDecodeError as error:
        problem = f"is not valid JSON: {error}. It should look like {_SHAPE}"
    except RecursionError:
        problem = "is nested too deeply to be one."
    except ValueError as error:
        problem = str(error)
    raise UsageError(f"The test description {path} {problem}")


def read_descriptions(paths: Iterable[Path]) -> list[Description]:
    """Reads descriptions, and joins the tests of those that name the same executable."""
    found: dict[str, Description] = {}
    for path in dict.fromkeys(paths):
        new = read_description(path)
        if old := found.get(new.executable):
            excludes = any(test.startswith("-") for test in old.tests + new.tests)
            if excludes or msgspec.structs.replace(old, tests=new.tests) != new:
                raise UsageError(
                    f"{path} is the second description of {new.executable}, and the two have "
                    "exclusions or unlike settings. Merge them into one file."
                )
            new = msgspec.structs.replace(old, tests=tuple(dict.fromkeys(old.tests + new.tests)))
        found[new.executable] = new
    return list(found.values())


def _table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for spelling, value in pairs:
        key = spelling.strip().lower()
        if key in table:
            raise ValueError(f"has the key '{key}' twice. Keep one.")
        table[key] = value
    return table


def _description(table: Any, path: Path) -> Description:
    if not isinstance(table, dict):
        raise ValueError(f"needs to be one object: {_SHAPE}")
    for key in ("executable", "tests"):
        if key not in table:
            raise ValueError(f"has no '{key}'. It should look like {_SHAPE}")
    known = Description.__struct_fields__
    for key in [key for key in table if key not in known]:
        console.warn(f"In {path}, the key '{key}' is ignored.{did_you_mean(key, known)}")
    tests = tuple(dict.fromkeys(test.strip() for test in _strings(table, "tests") if test.strip()))
    if not tests:
        raise ValueError('lists no tests. Name some, or write "*" for all of them.')
    fork_safe = table.get("fork_safe")
    if not isinstance(fork_safe, bool | None):
        raise ValueError("needs true or false for 'fork_safe'.")
    return Description(_executable(table), tests, _strings(table, "arguments"), fork_safe)


def _executable(table: dict[str, Any]) -> str:
    name = table["executable"]
    if isinstance(name, str) and name.strip().isprintable():
        path = PurePosixPath(name.strip())
        if path.name and ".." not in path.parts and not str(path).startswith(("/", "-")):
            return str(path)
    raise ValueError(
        f"has the executable {str(name)[:80]!r}. Name it relative to the build directory, "
        "as in base_unittests."
    )


def _strings(table: dict[str, Any], key: str) -> tuple[str, ...]:
    values = table.get(key)
    if not isinstance(values, list | None):
        raise ValueError(f'needs a list for \'{key}\', as in ["one", "two"].')
    for number, value in enumerate(values or [], 1):
        if not isinstance(value, str) or "\0" in value:
            raise ValueError(f"needs plain text for entry {number} of '{key}', not {value!r:.60}.")
    return tuple(values or [])
