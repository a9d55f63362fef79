"""Stores how often each block ran in each case, and who called whom, beside the result."""

import contextlib
import functools
import itertools
import json
import os
import re
import sqlite3
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from compiler_opt import _core
from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import OptbenchError
from compiler_opt.results import profiles_format as stored
from compiler_opt.results.call_graph import RawGraph, StoredModule
from compiler_opt.results.functions import MARKED_COUNTERS, Noted, marks_spills, noted_functions
from compiler_opt.results.private import keep_local, without_paths
from compiler_opt.results.profiles_format import SymbolOrigin, plain_name
from compiler_opt.support.files import data_hash

_OPEN_MODULES = 64  # Each holds a file descriptor.
_DROP_UNUSED = """
BEGIN;
DELETE FROM modules WHERE id NOT IN (SELECT module FROM counts);
DELETE FROM functions WHERE module NOT IN (SELECT id FROM modules);
DELETE FROM noted WHERE module NOT IN (SELECT id FROM modules);
DELETE FROM blocks WHERE module NOT IN (SELECT id FROM modules);
COMMIT;
"""


class ProfileWriter:
    """Each `add` is on disk when it returns. The file is made by the first.

    What an earlier writer stored is kept, so that a run can resume, unless `fresh` is set.
    """

    def __init__(self, result_path: Path, *, fresh: bool = False) -> None:
        # Nothing lies beside /dev/stdout or a pipe.
        self._wanted = result_path.is_file() or not result_path.exists()
        self._path = stored.profiles_path(result_path)
        self._database: sqlite3.Connection | None = None
        self._described = defaultdict[int, set[int]](set)  # The ids of blocks, by module.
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
        if self._wanted:
            with self._transaction() as database:
                self._add(database, stored.case_key(executable, name), iterations, profile)

    def add_graph(
        self, executable: str, name: str, iterations: int, raw: RawGraph, sources: Mapping[str, str]
    ) -> None:
        """`sources` has the counters to keep: the engine's name for each, by the user's."""
        from compiler_opt.results.folding import folded  # It brings NumPy.

        if self._wanted:
            packed = folded(raw, sources, iterations, self._place).pack()
            row = *stored.case_key(executable, name), packed
            with self._transaction() as database:
                database.execute("INSERT OR REPLACE INTO graphs VALUES (?, ?, ?)", row)

    def close(self) -> None:
        """Drops the modules that no case uses any more. A later `add` opens the file again."""
        with self._lock:
            if self._database:
                self._database.executescript(_DROP_UNUSED)
                self._database.close()
                self._database = None
                self._described.clear()
                _tables.cache_clear()
                _exports.cache_clear()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                database = self._database = self._database or self._open()
                with database:
                    yield database
            except BaseException as error:
                self._described.clear()  # It lists blocks that were rolled back.
                if isinstance(error, sqlite3.Error):
                    raise OptbenchError(f"Cannot write {self._path}: {error}.") from None
                raise

    def _place(self, path: Path) -> StoredModule:
        relative = os.path.relpath(path.resolve(), self._path.parent)
        local = keep_local(self._path.parent, json.dumps([str(path), relative]).encode())
        shown = path.name if relative.startswith("../") else relative
        return StoredModule(os.fsencode(shown), remembered_hash(path), local)

    def _remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._path.with_name(f"{self._path.name}-journal").unlink(missing_ok=True)

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with stored.connected(self._path) as database:
                header = database.execute(stored.HEADER).fetchone()
        except sqlite3.OperationalError:  # Locked or unreadable, which is not damage.
            raise
        except sqlite3.DatabaseError:
            header = None
        if unusable := header != (stored.APPLICATION_ID, stored.FORMAT_VERSION):
            self._remove()
        database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
        # The journal survives a kill without it, and waiting for the disk would slow every case.
        database.execute("PRAGMA synchronous = OFF")
        if unusable:
            database.executescript(stored.SCHEMA)
        database.executescript(stored.LATER_TABLES)
        return database

    def _add(
        self,
        database: sqlite3.Connection,
        key: tuple[bytes, bytes],
        iterations: int,
        profile: Mapping[str, Sequence[int]],
    ) -> None:
        counts, problem = {}, None
        try:
            ran = list(map(Path, profile))
            for path, pairs in zip(ran, profile.values(), strict=True):
                counts[self._describe(database, path, pairs[::2], ran)] = stored.pack(pairs)
        except (OSError, OptbenchError) as error:
            # The module may be a library that the case made, loaded and deleted. Its totals still
            # hold.
            counts, problem = {}, without_paths(str(error)).encode(errors="replace").decode()
        earlier = "SELECT id FROM cases WHERE executable = ? AND name = ?"
        database.execute(f"DELETE FROM counts WHERE case_id = ({earlier})", key)
        case = database.execute(
            "INSERT OR REPLACE INTO cases VALUES (NULL, ?, ?, ?, ?)", (*key, iterations, problem)
        ).lastrowid
        database.executemany(f"INSERT INTO counts VALUES ({case}, ?, ?)", counts.items())

    def _describe(
        self, database: sqlite3.Connection, path: Path, ids: Sequence[int], ran: Sequence[Path]
    ) -> int:
        """Stores all that a ranking needs, so that it outlives the build. Gives the module's id."""
        shown, sha256, local = self._place(path)
        key = sha256, local.encode()
        database.execute("INSERT OR IGNORE INTO modules VALUES (NULL, ?, ?, ?)", (*key, shown))
        found = database.execute("SELECT id FROM modules WHERE sha256 = ? AND path = ?", key)
        module: int = found.fetchone()[0]
        if new := sorted(set(ids) - self._described[module]):
            table, origins, noted = _tables(path, key[0])
            unknown = () if marks_spills(path) else MARKED_COUNTERS
            exports = [_exports(each, remembered_hash(each)) for each in ran]
            symbols, addresses, texts = zip(*table.describe(new, unknown, exports), strict=True)
            functions = []
            for spelled, address in set(zip(symbols, addresses, strict=True)):
                # The block table has it as the assembly did, where it may need escapes.
                is_plain = (plain_name(spelled), address) in origins
                symbol = spelled if is_plain else re.sub(r'\\([\\"])', r"\1", spelled)
                origin = origins.get((plain_name(symbol), address), SymbolOrigin())
                functions.append((module, address, symbol, *origin))
            blocks = zip(itertools.repeat(module), new, addresses, texts)
            database.executemany("INSERT OR IGNORE INTO functions VALUES (?,?,?,?,?,?)", functions)
            database.executemany("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?)", blocks)
            notes = (
                (module, address, noted[address].source, json.dumps(noted[address].static))
                for address in noted.keys() & addresses
            )
            database.executemany("INSERT OR IGNORE INTO noted VALUES (?, ?, ?, ?)", notes)
            self._described[module].update(new)
        return module


@functools.lru_cache(maxsize=_OPEN_MODULES)
def _tables(
    path: Path, sha256: str
) -> tuple[_core.BlockTable, dict[tuple[str, int], SymbolOrigin], dict[int, Noted]]:
    return _core.BlockTable(path), _origins(path), noted_functions(path)


@functools.cache
def _exports(path: Path, sha256: str) -> set[int]:
    return _tables(path, sha256)[0].exports()


def _origins(module: Path) -> dict[tuple[str, int], SymbolOrigin]:
    """Reads each function's origin from the symbol table, keyed by plain name and address."""
    by_name: dict[str, dict[int, str]] = {}
    for name, address, file in _core.ElfFile(module).functions():
        # ThinLTO may leave the old name as an alias of the new one.
        by_name.setdefault(plain_name(name), {}).setdefault(address, file)
    origins = {}
    for name, files in by_name.items():
        if len(files) == 1:
            origins.update({(name, address): SymbolOrigin(file) for address, file in files.items()})
            continue
        namesakes = data_hash(list(files.values()))[:16]
        alike, seen = Counter(files.values()), Counter[str]()
        for address, file in files.items():
            seen[file] += 1
            origins[name, address] = SymbolOrigin(
                file, seen[file] if alike[file] > 1 else 0, namesakes
            )
    return origins
