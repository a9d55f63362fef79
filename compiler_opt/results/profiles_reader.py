"""Reads one case's block counts, and only the blocks that it ran."""

import contextlib
import dataclasses
import json
import os
import sqlite3
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compiler_opt.errors import UsageError
from compiler_opt.results import profiles_format as stored
from compiler_opt.results.profiles_symbols import Origin


@dataclasses.dataclass(frozen=True)
class Module:
    sha256: str
    path: Path  # Where it ran.
    moved_path: Path  # Where it is if it has moved together with the result.


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
    module: Module
    address: int
    symbol: str
    origin: Origin


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class Block:
    function: Function
    start: int
    end: int
    weights: Mapping[str, int]  # For one execution.
    spills: list[int]
    reloads: list[int]
    probe: range  # Our own instructions.


@dataclasses.dataclass(frozen=True)
class Profile:
    iterations: int
    modules: list[Module]
    executions: dict[Block, int]  # Over all iterations.


class ProfileReader:
    """Keeps the blocks that it has read, since cases share most of them."""

    def __init__(self, result_path: Path) -> None:
        self.path = stored.profiles_path(result_path)
        self._blocks: dict[Module, dict[int, Block]] = {}
        self._functions: dict[tuple[Module, int], Function] = {}

    def read(self, executable: str, name: str) -> Profile | None:
        if not self.path.is_file():
            return None
        try:
            # Not read-only: a writer that was killed leaves a journal to roll back.
            opened = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=60)
            with contextlib.closing(opened) as database:
                database.execute("BEGIN")
                return self._read(database, executable, name)
        except (sqlite3.Error, zlib.error, ValueError, LookupError, TypeError) as error:
            raise UsageError(
                f"Cannot read the block counts in {self.path}: {error}. Delete it and run again."
            ) from None

    def _read(self, database: sqlite3.Connection, executable: str, name: str) -> Profile | None:
        application, version = stored.header(database)
        if application != stored.APPLICATION_ID:
            raise ValueError("it is not a file of block counts")
        if version > stored.FORMAT_VERSION:
            raise UsageError(
                f"{self.path} is in a newer format than this optbench reads "
                f"(version {stored.FORMAT_VERSION}). Upgrade optbench."
            )
        case = database.execute(
            "SELECT id, iterations, problem FROM cases WHERE executable = ? AND name = ?",
            stored.case_key(executable, name),
        ).fetchone()
        if case is None:
            return None
        case_id, iterations, problem = case
        if problem:
            raise UsageError(f"The case's blocks could not be described when it ran: {problem}")
        profile = Profile(iterations, [], {})
        for number, sha256, path, relative, packed in database.execute(
            "SELECT id, sha256, path, relative_path, executions "
            "FROM counts JOIN modules ON id = module WHERE case_id = ?",
            (case_id,),
        ).fetchall():
            moved = self.path.parent / os.fsdecode(relative)
            module = Module(sha256, Path(os.fsdecode(path)), moved)
            executions = stored.unpack(packed)
            blocks = self._blocks.setdefault(module, {})
            self._load(
                database, number, module, [each for each in executions if each not in blocks]
            )
            profile.modules.append(module)
            profile.executions.update({blocks[each]: n for each, n in executions.items() if n})
        return profile

    def _load(
        self, database: sqlite3.Connection, number: int, module: Module, ids: list[int]
    ) -> None:
        blocks = self._blocks[module]
        for block, address, description in database.execute(
            "SELECT id, function, description FROM blocks "
            "WHERE module = ? AND id IN (SELECT value FROM json_each(?))",
            (number, json.dumps(ids)),
        ).fetchall():
            if (module, address) not in self._functions:
                symbol, *origin = database.execute(
                    "SELECT symbol, file, number, namesakes FROM functions "
                    "WHERE module = ? AND address = ?",
                    (number, address),
                ).fetchone()
                self._functions[module, address] = Function(
                    module, address, symbol, Origin(*origin)
                )
            blocks[block] = _block(self._functions[module, address], json.loads(description))


def _block(function: Function, facts: dict[str, Any]) -> Block:
    return Block(
        function,
        facts["start"],
        facts["end"],
        facts["weights"],
        facts["spills"],
        facts["reloads"],
        range(*facts.get("probe") or [0]),
    )
