"""The cache's size limit, and `optbench cache`."""

import os

import pytest

from compiler_opt.cache import store
from compiler_opt.cli.main import main
from compiler_opt.errors import UsageError


@pytest.fixture
def filled(tmp_path, monkeypatch):
    """Entries of 1,000 bytes, from the oldest to the newest. Gives those that are left."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = ["counts/a", "models/b/model", "bitcode/c.bc", "objects/d.o", "objects/.e.partial"]
    for age, name in enumerate(names):
        (path := store.cache_dir() / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(1000))
        if "partial" not in name:
            os.utime(path.parent if "models" in name else path, (age, age))
    return lambda: [name for name in names if (store.cache_dir() / name).exists()]


def test_trimming_removes_what_was_used_longest_ago_of_any_kind(filled, monkeypatch):
    store.trim()
    assert len(filled()) == 5
    store.read("counts", "a")
    monkeypatch.setenv(store.SIZE_VARIABLE, " 3.5 kB")
    store.trim()
    assert filled() == ["counts/a", "objects/d.o", "objects/.e.partial"]


def test_clearing_spares_only_what_another_run_is_writing(filled, capsys):
    assert main(["cache"]) == 0
    assert "bitcode" in capsys.readouterr().out
    assert main(["cache", "--clear"]) == 0
    assert filled() == ["objects/.e.partial"]


@pytest.mark.parametrize("size", ["5", "lots", "-1G", "1,5G"])
def test_a_limit_that_could_mean_anything_is_refused(size, monkeypatch):
    monkeypatch.setenv(store.SIZE_VARIABLE, size)
    with pytest.raises(UsageError, match="such as 500M"):
        store.size_limit()


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with store.locked():
        store.write("counts", "key", b"value")
    store.trim()
    assert store.read("counts", "key") == b""
