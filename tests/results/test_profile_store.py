"""The file of block counts, filled from real executables."""

import contextlib
import json
import os
import platform
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from build_kit import Measured, build

from compiler_opt.errors import UsageError
from compiler_opt.results.profiles import ProfileWriter
from compiler_opt.results.profiles_format import ProfileReader, pack, profiles_path, unpack

pytestmark = [
    pytest.mark.quick,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="spills.c is x86-64"),
]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """An executable, and the ids of the blocks that it runs."""
    program = build(tmp_path_factory.mktemp("store") / "spills", ["spills.c"])
    Measured(program, "--counters=spills")
    return program, [row[0] for row in query(program.with_name("result.json"), "id FROM blocks")]


def query(result, text):
    with contextlib.closing(sqlite3.connect(profiles_path(result))) as database:
        return database.execute(f"SELECT {text}").fetchall()


def each(program, ids, executions):
    return {str(program): [number for block in ids for number in (block, executions)]}


def executions(result, name):
    profile = ProfileReader(result).read("app", name)
    return profile and list(profile.executions.values())


def test_packing_keeps_every_count():
    generator = random.Random(5)
    for size in range(50):
        counts = {generator.getrandbits(47): generator.getrandbits(63) for _ in range(size)}
        assert unpack(pack([number for pair in counts.items() for number in pair])) == counts


def test_the_last_wins_and_blocks_are_described_once(measured, tmp_path):
    (program, ids), result = measured, tmp_path / "r.json"
    with ProfileWriter(result) as writer:
        writer.add("app", "kept\0\udcff", 1, each(program, ids[:1], 3))
        writer.add("app", "again", 1, each(program, ids, 4))
    with ProfileWriter(result) as writer:
        writer.add("app", "again", 1, each(program, ids[:2], 5))
    assert executions(result, "kept\0\udcff") == [3]
    assert executions(result, "again") == [5, 5]
    assert executions(result, "never") is None
    assert query(result, "count(*) FROM blocks") == [(len(ids),)]
    ProfileWriter(result, fresh=True).close()
    assert not list(tmp_path.glob("*.profiles*"))


def test_a_rebuilt_module_is_described_afresh(measured, tmp_path):
    (program, ids), result = measured, tmp_path / "r.json"
    copy = Path(shutil.copy(program, tmp_path))
    with ProfileWriter(result) as writer:
        writer.add("app", "old", 1, each(copy, ids, 1))
        copy.write_bytes(program.read_bytes() + b"\0")
        writer.add("app", "new", 1, each(copy, ids, 1))
        old, new = (ProfileReader(result).read("app", name).modules for name in ("old", "new"))
        assert old[0].sha256 != new[0].sha256
        writer.add("app", "old", 1, each(copy, ids, 1))
    assert query(result, "sha256 FROM modules") == [(new[0].sha256,)]


def test_a_module_that_is_gone_costs_only_its_case(measured, tmp_path):
    (program, ids), result = measured, tmp_path / "r.json"
    with ProfileWriter(result) as writer:
        writer.add("app", "lost", 1, each(program, ids, 1) | each(tmp_path / "gone.so", ids, 1))
        writer.add("app", "fine", 1, each(program, ids[:1], 1))
    assert executions(result, "fine") == [1]
    with pytest.raises(UsageError, match=r"gone\.so"):
        executions(result, "lost")


def test_a_damaged_file_is_replaced(measured, tmp_path):
    (program, ids), result = measured, tmp_path / "r.json"
    profiles_path(result).write_bytes(b"nonsense" * 1000)
    with ProfileWriter(result) as writer:
        writer.add("app", "case", 1, each(program, ids[:1], 2))
    assert executions(result, "case") == [2]


def test_nothing_is_written_beside_a_pipe(measured, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ProfileWriter(tmp_path / "pipe") as writer:
        writer.add("app", "case", 1, each(*measured, 2))
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]


ENDLESS_WRITER = """
import itertools, pathlib, sys
from compiler_opt.results.profiles import ProfileWriter
writer = ProfileWriter(pathlib.Path(sys.argv[1]))
for n in itertools.count(1):
    writer.add("app", str(n), 1, {sys.argv[2]: [int(sys.argv[3]), n]})
    print(n, flush=True)
"""


def test_what_was_added_survives_a_kill(measured, tmp_path):
    (program, ids), result = measured, tmp_path / "r.json"
    argv = [sys.executable, "-c", ENDLESS_WRITER, result, program, str(ids[0])]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as child:
        added = [int(child.stdout.readline()) for _ in range(50)]
        child.send_signal(signal.SIGKILL)
        added += map(int, child.stdout)
    assert [executions(result, str(n)) for n in added] == [[n] for n in added]
    with ProfileWriter(result) as writer:
        writer.add("app", "resumed", 1, each(program, ids[:1], 9))
    assert executions(result, "1") + executions(result, "resumed") == [1, 9]


def test_version_1_as_documented_is_read(tmp_path):
    """Written without the writer. Users have such files, so this must pass unchanged."""
    block = {"start": 64, "end": 90, "probe": [70, 78], "spills": [80], "reloads": []}
    block["weights"] = {"instructions": 4, "spills": 1}
    packed = zlib.compress(b"".join(n.to_bytes(8, "little") for n in (800, 8, 6, 7)))
    with contextlib.closing(sqlite3.connect(tmp_path / "r.json.profiles")) as database, database:
        database.executescript(
            """
            PRAGMA application_id = 0x4F425046; PRAGMA user_version = 1;
            CREATE TABLE modules (id, sha256, path, relative_path);
            CREATE TABLE functions (module, address, symbol, file, number, namesakes);
            CREATE TABLE blocks (module, id, function, description);
            CREATE TABLE cases (id, executable, name, iterations, problem);
            CREATE TABLE counts (case_id, module, executions);
            INSERT INTO modules VALUES (1, 'abc', CAST('/a/b' AS BLOB), CAST('b' AS BLOB));
            INSERT INTO functions VALUES (1, 64, 'f', 'y.c', 2, 'abcd');
            INSERT INTO cases VALUES (3, CAST('app' AS BLOB), CAST('case' AS BLOB), 2, NULL);
            """
        )
        for number in (800, 808):
            database.execute("INSERT INTO blocks VALUES (1, ?, 64, ?)", (number, json.dumps(block)))
        database.execute("INSERT INTO counts VALUES (3, 1, ?)", (packed,))
    profile = ProfileReader(tmp_path / "r.json").read("app", "case")
    assert (profile.iterations, list(profile.executions.values())) == (2, [6, 7])
    first = next(iter(profile.executions))
    assert (first.weights, first.probe) == (block["weights"], range(70, 78))
    assert (first.function.symbol, first.function.origin) == ("f", ("y.c", 2, "abcd"))
    assert first.function.module.moved_path == tmp_path / "b"
