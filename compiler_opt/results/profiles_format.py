"""The file of block counts and call graphs beside a result: what ran, and a transaction a case.

A block's `description` is JSON: start, end, weights, the addresses of spills and reloads, the range
of its probe, and the `callee` of an external call. Functions of one name have a `number` among
those whose file is named alike too (from 1 in link order, else 0), and `namesakes`, a hash of all
their files in that order. An executable with `same_code_as` has its counts in that variant's file.
Earlier files lack the table `noted`, which has a function's source file and, as JSON, its static
counts. They may also lack `graphs`, which has the call graphs of results/call_graph.py.

A module's `path` is the key to its paths in the result's local folder, and its `relative_path` is
only its name if it lies outside the result's folder. Version 1 has both paths whole.
"""

import contextlib
import dataclasses
import json
import operator
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from compiler_opt.errors import UsageError
from compiler_opt.results.call_graph import CallGraph
from compiler_opt.results.private import read_local

APPLICATION_ID = 0x4F425046  # "OBPF"
FORMAT_VERSION = 2
PROFILES_START = rb"SQLite format 3\0.{52}OBPF"

SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE modules (
    id INTEGER PRIMARY KEY, sha256 TEXT, path BLOB, relative_path BLOB, UNIQUE (sha256, path));
CREATE TABLE functions (
    module INTEGER, address INTEGER, symbol TEXT, file TEXT, number INTEGER, namesakes TEXT,
    PRIMARY KEY (module, address)) WITHOUT ROWID;
CREATE TABLE blocks (
    module INTEGER, id INTEGER, function INTEGER, description TEXT,
    PRIMARY KEY (module, id)) WITHOUT ROWID;
CREATE TABLE cases (
    id INTEGER PRIMARY KEY, executable BLOB, name BLOB, iterations INTEGER, problem TEXT,
    UNIQUE (executable, name));
CREATE TABLE counts (
    case_id INTEGER, module INTEGER, executions BLOB, PRIMARY KEY (case_id, module));
COMMIT;
"""
LATER_TABLES = """
CREATE TABLE IF NOT EXISTS graphs (
    executable BLOB, name BLOB, graph BLOB, PRIMARY KEY (executable, name));
CREATE TABLE IF NOT EXISTS noted (
    module INTEGER, address INTEGER, source TEXT, static TEXT,
    PRIMARY KEY (module, address)) WITHOUT ROWID;
"""
HEADER = "SELECT * FROM pragma_application_id, pragma_user_version"
_BLOCKS = """
SELECT id, description, address, symbol, file, number, namesakes FROM blocks JOIN functions
    ON functions.module = blocks.module AND address = function
WHERE blocks.module = ? AND id IN (SELECT value FROM json_each(?))
"""
_FACTS = operator.itemgetter("start", "end", "weights", "spills", "reloads")
_NOTED = "SELECT source, static FROM noted WHERE module = ? AND address = ?"
_GRAPH = "SELECT graph FROM graphs WHERE executable = ? AND name = ?"
_Read = TypeVar("_Read")

# ThinLTO adds .llvm.HASH, -funique-internal-linkage-names .__uniq.HASH, and full LTO a number.
_RENAMING = re.compile(r"(?<=.)\.(?:llvm\.|__uniq\.)?\d+(?=\.|$)")
MERGED_FILE = "ld-temp.o"  # The file that full LTO says every function is from.


class SymbolOrigin(NamedTuple):
    """Where a function stands among its namesakes. Variants link their files in one order."""

    file: str = ""  # The source file's name; empty for a global function.
    number: int = 0  # From 1, among those whose file is named alike; 0 if there is no other.
    namesakes: str = ""  # A hash of all their files, in order; empty if there is no other.


class Module(NamedTuple):
    sha256: str
    path: Path  # Where it ran.
    moved_path: Path  # Where it is if it has moved together with the result.


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
    module: Module
    address: int
    symbol: str
    origin: SymbolOrigin
    source: str = ""  # The source file, which unlike `origin.file` a global function has too.
    static: dict[str, int] = dataclasses.field(default_factory=dict)


class Block(msgspec.Struct, eq=False):
    function: Function
    probe: range  # Our own instructions.
    start: int
    end: int
    weights: dict[str, int]  # What one execution adds to each counter.
    spills: list[int]
    reloads: list[int]
    callee: str | None = None  # The symbol of its external call. Empty if that was stripped.


class Profile(NamedTuple):
    iterations: int
    modules: list[Module]
    executions: dict[Block, int]  # They are summed over all iterations.


class ProfileReader:
    """Reads only the blocks that a case ran, and keeps them, since cases share most of them."""

    def __init__(self, result_path: Path) -> None:
        self.path = profiles_path(result_path)
        self._blocks: dict[Module, dict[int, Block]] = {}
        self._functions: dict[Module, dict[int, Function]] = {}

    def read(self, executable: str, name: str) -> Profile | None:
        return self._reading(
            lambda database, version: self._read(database, version, executable, name)
        )

    def read_graph(self, executable: str, name: str) -> CallGraph | None:
        def read(database: sqlite3.Connection, version: int) -> CallGraph | None:
            if not _has_table(database, "graphs"):
                return None
            found = database.execute(_GRAPH, case_key(executable, name)).fetchone()
            return CallGraph.unpack(found[0]) if found else None

        return self._reading(read)

    def module(self, sha256: str, key: str, shown: str) -> Module:
        """Finds a module's paths in the result's local folder, if that is still there."""
        local = read_local(self.path.parent, key)
        path, relative = json.loads(local) if local else (self.path.parent / shown, shown)
        return Module(sha256, Path(path), self.path.parent / relative)

    def _reading(self, read: Callable[[sqlite3.Connection, int], _Read | None]) -> _Read | None:
        if not self.path.is_file():
            return None
        try:
            # Not read-only: a writer that was killed leaves a journal to roll back.
            with connected(self.path) as database:
                database.execute("BEGIN")
                return read(database, self._version(database))
        except (sqlite3.Error, zlib.error, ValueError, LookupError, TypeError) as error:
            raise UsageError(
                f"Cannot read the block counts in {self.path}: {error}. Delete it and run again."
            ) from None

    def _version(self, database: sqlite3.Connection) -> int:
        application, version = database.execute(HEADER).fetchone()
        if application != APPLICATION_ID:
            raise ValueError("it is not a file of block counts")
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{self.path} is in a newer format than this optbench reads "
                f"(version {FORMAT_VERSION}). Upgrade optbench."
            )
        return int(version)

    def _read(
        self, database: sqlite3.Connection, version: int, executable: str, name: str
    ) -> Profile | None:
        case = database.execute(
            "SELECT id, iterations, problem FROM cases WHERE executable = ? AND name = ?",
            case_key(executable, name),
        ).fetchone()
        if case is None:
            return None
        case_id, iterations, problem = case
        if problem:
            raise UsageError(f"The case's blocks could not be described when it ran: {problem}")
        profile = Profile(iterations, [], {})
        has_noted = _has_table(database, "noted")
        for number, sha256, path, relative, packed in database.execute(
            "SELECT id, sha256, path, relative_path, executions "
            "FROM counts JOIN modules ON id = module WHERE case_id = ?",
            (case_id,),
        ).fetchall():
            paths = os.fsdecode(path), os.fsdecode(relative)
            if version > 1:
                module = self.module(sha256, *paths)
            else:
                module = Module(sha256, Path(paths[0]), self.path.parent / paths[1])
            executions = unpack(packed)
            blocks = self._blocks.setdefault(module, {})
            functions = self._functions.setdefault(module, {})
            new = json.dumps([each for each in executions if each not in blocks])
            for block, description, address, *named in database.execute(_BLOCKS, (number, new)):
                if address not in functions:
                    noted = has_noted and database.execute(_NOTED, (number, address)).fetchone()
                    source, static = noted or ("", "{}")
                    functions[address] = Function(
                        module,
                        address,
                        named[0],
                        SymbolOrigin(*named[1:]),
                        source,
                        json.loads(static),
                    )
                facts = msgspec.json.decode(description)
                probe = range(*facts.get("probe") or [0])
                blocks[block] = Block(functions[address], probe, *_FACTS(facts))
                blocks[block].callee = facts.get("callee")
            profile.modules.append(module)
            profile.executions.update({blocks[each]: n for each, n in executions.items() if n})
        return profile


def _has_table(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def connected(path: Path) -> "contextlib.closing[sqlite3.Connection]":
    return contextlib.closing(sqlite3.connect(path, timeout=60))


def plain_name(symbol: str) -> str:
    """Strips from a symbol the suffixes that differ from build to build."""
    return _RENAMING.sub("", symbol) if "." in symbol else symbol


def profiles_path(result_path: Path) -> Path:
    result_path = result_path.resolve()
    return result_path.with_name(f"{result_path.name}.profiles")


def case_key(executable: str, name: str) -> tuple[bytes, bytes]:
    return executable.encode(errors="surrogatepass"), name.encode(errors="surrogatepass")


def pack(pairs: Sequence[int]) -> bytes:
    """Compresses [id, executions, ...].

    Neighbouring blocks run together, so steps compress well.
    """
    import numpy as np  # A run that stores no profile need not wait for it.

    table = np.array(pairs, dtype="<i8").reshape(-1, 2)
    table = table[np.argsort(table[:, 0])]
    table[:, 0] = np.diff(table[:, 0], prepend=0)
    return zlib.compress(table.T.tobytes(), 1)


def unpack(packed: bytes) -> dict[int, int]:
    """Undoes `pack`, and gives the executions by block id."""
    import numpy as np

    steps, executions = np.frombuffer(zlib.decompress(packed), dtype="<i8").reshape(2, -1)
    return dict(zip(np.cumsum(steps).tolist(), executions.tolist(), strict=True))
