"""Stores how often each block ran in each case, beside the result."""

import dataclasses
import functools
import json
import os
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from compiler_opt import _core
from compiler_opt.errors import OptbenchError
from compiler_opt.results import profiles_format as stored
from compiler_opt.results.profiles_symbols import Origin, plain_name, read_origins
from compiler_opt.support.files import file_hash

_OPEN_MODULES = 64  # Each holds a file descriptor.


@dataclasses.dataclass
class _Module:
    id: int
    path: Path
    sha256: str
    described: set[int]


class ProfileWriter:
    """Each `add` is on disk when it returns. The file is made by the first.

    What an earlier writer stored is kept, so that a run can resume, unless `fresh` is set.
    """

    def __init__(self, result_path: Path, *, fresh: bool = False) -> None:
        # Nothing lies beside /dev/stdout or a pipe.
        self._wanted = result_path.is_file() or not result_path.exists()
        self._path = stored.profiles_path(result_path)
        self._database: sqlite3.Connection | None = None
        self._modules: dict[tuple[str, int, int], _Module] = {}  # By path, time and size.
        self._lock = threading.Lock()
        if fresh and self._wanted:
            self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add(
        self, executable: str, name: str, iterations: int, profile: Mapping[str, Sequence[int]]
    ) -> None:
        """`profile` has [id, executions, ...] by module. A case that is added again is replaced."""
        if not self._wanted:
            return
        with self._lock:
            try:
                database = self._database = self._database or self._open()
                with database:
                    self._add(database, stored.case_key(executable, name), iterations, profile)
            except BaseException as error:
                self._modules.clear()  # It lists blocks that were rolled back.
                if isinstance(error, sqlite3.Error):
                    raise OptbenchError(f"Cannot write {self._path}: {error}.") from None
                raise

    def close(self) -> None:
        """Drops the modules that no case uses any more. A later `add` opens the file again."""
        with self._lock:
            if self._database is None:
                return
            with self._database as database:
                unused = "SELECT id FROM modules EXCEPT SELECT module FROM counts"
                for module in database.execute(unused).fetchall():
                    database.execute("DELETE FROM blocks WHERE module = ?", module)
                    database.execute("DELETE FROM functions WHERE module = ?", module)
                    database.execute("DELETE FROM modules WHERE id = ?", module)
            self._database.close()
            self._database = None
            self._modules.clear()
            _tables.cache_clear()

    def _remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._path.with_name(f"{self._path.name}-journal").unlink(missing_ok=True)

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        usable = self._is_usable()
        if not usable:
            self._remove()
        database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        # The journal survives a kill without it, and waiting for the disk would slow every case.
        database.execute("PRAGMA synchronous = OFF")
        if not usable:
            database.executescript(stored.SCHEMA)
        return database

    def _is_usable(self) -> bool:
        database = sqlite3.connect(self._path, timeout=60)
        try:
            return stored.header(database) == (stored.APPLICATION_ID, stored.FORMAT_VERSION)
        except sqlite3.OperationalError:  # Locked or unreadable, which is not damage.
            raise
        except sqlite3.DatabaseError:
            return False
        finally:
            database.close()

    def _add(
        self,
        database: sqlite3.Connection,
        key: tuple[bytes, bytes],
        iterations: int,
        profile: Mapping[str, Sequence[int]],
    ) -> None:
        counts, problem = [], None
        for path, pairs in profile.items():
            try:
                module = self._module(database, path)
                _describe(database, module, set(pairs[::2]) - module.described)
                counts.append((module.id, stored.pack(pairs)))
            except (OSError, OptbenchError) as error:
                # Such as a library that the case made, loaded and deleted. Its totals still hold.
                counts, problem = [], str(error).encode(errors="replace").decode()
                break
        named = "FROM cases WHERE executable = ? AND name = ?"
        database.execute(f"DELETE FROM counts WHERE case_id = (SELECT id {named})", key)
        case = database.execute(
            "INSERT OR REPLACE INTO cases VALUES (NULL, ?, ?, ?, ?)", (*key, iterations, problem)
        ).lastrowid
        database.executemany("INSERT INTO counts VALUES (?, ?, ?)", [(case, *c) for c in counts])

    def _module(self, database: sqlite3.Connection, name: str) -> _Module:
        path = Path(name)
        status = path.stat()
        version = (name, status.st_mtime_ns, status.st_size)
        if version not in self._modules:
            key = (file_hash(path), os.fsencode(path))
            relative = os.fsencode(os.path.relpath(path.resolve(), self._path.parent))
            database.execute(
                "INSERT OR IGNORE INTO modules VALUES (NULL, ?, ?, ?)", (*key, relative)
            )
            (number,) = database.execute(
                "SELECT id FROM modules WHERE sha256 = ? AND path = ?", key
            ).fetchone()
            known = database.execute("SELECT id FROM blocks WHERE module = ?", (number,))
            described = {block for (block,) in known}
            self._modules[version] = _Module(number, path, key[0], described)
        return self._modules[version]


@functools.lru_cache(maxsize=_OPEN_MODULES)
def _tables(path: Path, sha256: str) -> tuple[_core.BlockTable, dict[tuple[str, int], Origin]]:
    return _core.BlockTable(path), read_origins(path)


def _describe(database: sqlite3.Connection, module: _Module, new: set[int]) -> None:
    """Stores all that a ranking needs, so that it outlives the build."""
    if not new:
        return
    ids = sorted(new)
    table, origins = _tables(module.path, module.sha256)
    functions, blocks = {}, []
    for number, block in zip(ids, table.describe(ids), strict=True):
        address = block.pop("function_address")
        functions[address] = block.pop("function")
        blocks.append((module.id, number, address, json.dumps(block, separators=(",", ":"))))
    for address, symbol in functions.items():
        origin = origins.get((plain_name(symbol), address), Origin())
        database.execute(
            "INSERT OR IGNORE INTO functions VALUES (?, ?, ?, ?, ?, ?)",
            (module.id, address, symbol, *origin),
        )
    database.executemany("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?)", blocks)
    module.described |= new
