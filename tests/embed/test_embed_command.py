"""What `optbench embed` takes, refuses and leaves alone."""

import os
import struct
import sys
from pathlib import Path

import pytest
from build_kit import run
from corpus_kit import optbench, write_files

from compiler_opt.embed import inputs
from compiler_opt.embed.command import embed
from compiler_opt.embed.header import render_header
from compiler_opt.errors import UsageError

pytestmark = pytest.mark.quick


MODULE = struct.pack("<5I", 0x07230203, 0x10000, 0, 1, 0)


def test_an_unchanged_header_is_left_untouched_even_inside_the_folder(tmp_path):
    folder = write_files(tmp_path, {"a.wgsl": "one"})
    header, depfile = folder / "inputs.h", folder / "inputs.d"
    embed(folder, header, depfile)
    os.utime(header, (1, 1))
    embed(folder, header, depfile)
    assert header.stat().st_mtime == 1
    (folder / "a.wgsl").write_text("two")
    embed(folder, header, depfile)
    assert header.read_bytes() == render_header({"a.wgsl": b"two"})


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (MODULE + b"\0", "21 bytes is not a multiple of 4"),
        (b"", "0 bytes is less than"),
        (MODULE[:16], "16 bytes is less than"),
        (b"; SP" + MODULE, "3b 20 53 50, not the magic number 0x07230203"),
    ],
)
def test_a_bad_spirv_file_is_named_and_the_header_is_kept(tmp_path, content, reason):
    write_files(tmp_path, {"in/sub/bad.spv": content, "in/good.spv": MODULE, "inputs.h": "before"})
    done = optbench("embed", "in", "--output=inputs.h", cwd=tmp_path, status=2)
    assert "in/sub/bad.spv" in done.stderr
    assert reason in done.stderr
    assert (tmp_path / "inputs.h").read_text() == "before"


def test_links_are_followed(tmp_path):
    write_files(tmp_path, {"in/a": "a", "outside/b": "b"})
    for name, target in (("file", "a"), ("folder", "../outside"), ("again", "folder")):
        (tmp_path / "in" / name).symlink_to(target)
    embed(tmp_path / "in", tmp_path / "inputs.h")
    expected = {"a": b"a", "file": b"a", "folder/b": b"b", "again/b": b"b"}
    assert (tmp_path / "inputs.h").read_bytes() == render_header(expected)


def _too_large(path):
    path.touch()
    os.truncate(path, 1 << 40)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to(".."), "odd leads back"),
        (lambda path: path.symlink_to("odd"), "odd leads nowhere"),
        (lambda path: path.symlink_to("gone"), "odd leads nowhere"),
        (os.mkfifo, "odd is a pipe"),
        (_too_large, "limit of 128 MB"),
    ],
)
def test_what_cannot_be_read_to_its_end_is_refused(tmp_path, make, message):
    folder = write_files(tmp_path / "in", {"sub/a": "a"})
    make(folder / "sub" / "odd")
    with pytest.raises(UsageError, match=message):
        embed(folder, tmp_path / "inputs.h")


def test_links_that_multiply_the_folders_reach_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "LIMIT_ENTRIES", 200)
    for level in range(30):
        write_files(tmp_path / str(level + 1), {})
        for name in "ab":
            (write_files(tmp_path / str(level), {}) / name).symlink_to(f"../{level + 1}")
    with pytest.raises(UsageError, match="limit of 200 files and folders"):
        embed(tmp_path / "0", tmp_path / "inputs.h")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["gone", "--output=x.h"], "gone is not a folder"),
        (["in/a.wgsl", "--output=x.h"], "a.wgsl is not a folder"),
        (["", "--output=x.h"], "the path is empty"),
        (["in"], "--output=HEADER"),
        (["in", "--output=in"], "is a folder"),
        (["in", "--output=in/a.wgsl"], "one of the inputs"),
        (["in", "--output=x.h", "--depfile=./x.h"], "Name two files"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, words, message):
    write_files(tmp_path, {"in/a.wgsl": "mine"})
    assert message in optbench("embed", *words, cwd=tmp_path, status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.rglob("*.*")} == {"a.wgsl": "mine"}


def test_it_starts_without_the_heavy_libraries(tmp_path):
    script = (
        "import sys; from compiler_opt.cli.main import main\n"
        "assert main(['embed', '.', '--output=x.h']) == 0; print(*sys.modules)"
    )
    modules = run(sys.executable, "-c", script, cwd=write_files(tmp_path, {"a": "a"})).split()
    assert not {"pandas", "numpy", "pydantic", "rich", "jinja2"} & set(modules)


def test_the_bazel_rule_can_be_found():
    assert (
        "def optbench_embed("
        in Path(optbench("embed", "--print_rule=bazel").stdout[:-1]).read_text()
    )
