import shutil

import pytest

from compiler_opt.cache.store import remembered_hash
from compiler_opt.errors import UsageError
from compiler_opt.support.files import file_hash
from compiler_opt.toolchain.installed import (
    Toolchain,
    check_flags,
    find_toolchain,
    installed_clangs,
)

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def newest() -> Toolchain:
    return find_toolchain(None)


def test_the_default_is_the_newest(newest):
    clangs = installed_clangs()
    assert newest.major == max(clang.major for clang in clangs)
    assert f"clang version {newest.major}." in newest.version
    assert len({clang.sha256 for clang in clangs}) == len(clangs)


def test_every_spelling_finds_the_same_clang(newest, tmp_path, monkeypatch):
    prefix = tmp_path / "my llvm"
    prefix.symlink_to(newest.cc.parent.parent)
    (tmp_path / "clang++-99").symlink_to(newest.cxx)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("HOME", str(tmp_path))
    for spec in ["clang++-99", str(newest.cxx), "my llvm", "my llvm/bin", "~/my llvm/bin/clang"]:
        assert find_toolchain(spec, tmp_path) == newest


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("clang-999", "not on PATH. Installed here: clang"),
        ("./nothing", "not an executable file"),
        (".", "has no bin/clang"),
        ("cmake", "not a working clang"),
    ],
)
def test_a_wrong_compiler_is_refused(spec, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        find_toolchain(spec, tmp_path)


def test_a_missing_tool_names_its_package(newest):
    assert newest.tool("llvm-profdata").parent == newest.cc.parent
    with pytest.raises(UsageError, match=f"apt-get install llvm-{newest.major}"):
        newest.tool("llvm-nothing")


def test_a_file_replaced_with_its_old_time_is_hashed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("1")
    new.write_text("2")
    shutil.copystat(old, new)
    before = remembered_hash(old)
    new.replace(old)
    assert before != remembered_hash(old) == file_hash(old)


@pytest.mark.parametrize(
    "flags",
    [
        ["-mllvm", "-regalloc=basic", "-flto=thin", "-fwhole-program-vtables"],
        ["-std=c++20", "-stdlib=libc++"],
        ["-std=c11"],
        ["-Werror", "-Weverything", "-Wl,--gc-sections", "-lmine", "-fuse-ld=lld"],
    ],
)
def test_good_flags_pass(newest, flags):
    assert check_flags(newest, flags) is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-g", "-fno-omit-frame-pointr", "-O2"], "flag -fno-omit-frame-pointr:\n.*did you mean"),
        (["-mllvm", "-regaloc=basic", "-g"], "(?s)flag -mllvm -regaloc=basic:.*--regalloc=basic"),
        (["-flto", "-mllvm", "-regalloc-enable-advisor=development"], "flag -mllvm -regalloc-en"),
        (["-g", "-mllvm"], "flag -mllvm:"),
        (["-mllvm -regalloc=basic"], "a flag of its own"),
    ],
)
def test_a_rejected_flag_is_named(newest, flags, message):
    with pytest.raises(UsageError, match=message):
        check_flags(newest, flags)
