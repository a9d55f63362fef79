"""The file of block counts beside a result: only blocks that ran, and a transaction a case.

A block's `description` is JSON: start, end, weights, the addresses of spills and reloads, and the
range of its probe. Functions of one name have a `number` among those whose file is named alike too
(from 1 in link order, else 0), and `namesakes`, a hash of all their files in that order. An
executable with `same_code_as` has its counts in that variant's file.
"""

import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

APPLICATION_ID = 0x4F425046  # "OBPF"
FORMAT_VERSION = 1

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


def profiles_path(result_path: Path) -> Path:
    result_path = result_path.resolve()
    return result_path.with_name(f"{result_path.name}.profiles")


def header(database: sqlite3.Connection) -> tuple[int, int]:
    """The application id and the format's version."""
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    return application, version


def case_key(executable: str, name: str) -> tuple[bytes, bytes]:
    return executable.encode(errors="surrogatepass"), name.encode(errors="surrogatepass")


def pack(pairs: Sequence[int]) -> bytes:
    """From [id, executions, ...]. Neighbouring blocks run together, so steps compress well."""
    table = np.array(pairs, dtype="<i8").reshape(-1, 2)
    table = table[np.argsort(table[:, 0])]
    table[:, 0] = np.diff(table[:, 0], prepend=0)
    return zlib.compress(table.T.tobytes(), 1)


def unpack(packed: bytes) -> dict[int, int]:
    """Executions by block id."""
    steps, executions = np.frombuffer(zlib.decompress(packed), dtype="<i8").reshape(2, -1)
    return dict(zip(np.cumsum(steps).tolist(), executions.tolist(), strict=True))
