"""Which files a worker is sent, and how the paths in a command follow them."""

import functools
from pathlib import Path

import pytest

from compiler_opt.cluster import mirror as mirrors
from compiler_opt.cluster import shipping
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.base import UNCOUNTED, Limits, Request
from compiler_opt.harnesses.command_steps import Case, CommandStep, ScriptedProgram, first_complaint


@pytest.fixture
def folder(tmp_path):
    for name in ("run/app", "run/data/deep", "run/CMakeFiles/a.o", "a,b", "up", "out", "other"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "run" / "data" / "loop").symlink_to("../..")
    (tmp_path / "run" / "self").symlink_to("self")
    return tmp_path


def needs_of(folder, *words):
    run = folder / "run"
    step = CommandStep((str(run / "app"), *words), run, stdout=folder / "out")
    verify = functools.partial(first_complaint, (step,), run, Limits())
    case = Case(str(run), (step,))
    program = ScriptedProgram("app", run / "app", run, verify=verify, cases=(case,))
    sender = shipping.Sender()
    named = sender.named([Request(program, (), (), UNCOUNTED, Limits())], [program.path])
    return program, sender.whole(named)


def test_a_command_finds_its_files_in_the_mirror(folder, monkeypatch):
    monkeypatch.setattr(mirrors.tempfile, "tempdir", str(folder))
    paths = [f"--in={folder}/a,b", f"@{folder}/run/../up", f"{folder}/new"]
    others = ["../up", "/", "/tmp", "/dev/null", "/etc/passwd", "/no/such/file", "x" * 5000]
    program, needs = needs_of(folder, *paths, *others)
    mirror = mirrors.Mirror("run")
    wanted = {file.sha256 for file in needs.files.values()}
    assert not mirror.fill(needs, mirrors.parcel(needs, wanted))
    sent = {path.read_text() for path in mirror.root.rglob("*") if path.is_file()}
    assert sent == {"run/app", "run/data/deep", "a,b", "up"}

    moved, there = mirror.moved(program, needs), mirror.place(folder)
    (step,) = moved.cases[0].run
    assert step.argv[1:] == (*(each.replace(str(folder), str(there)) for each in paths), *others)
    assert Path(step.argv[2][1:]).read_text() == "up"
    assert (moved.path, step.stdout) == (there / "run" / "app", there / "out")
    assert moved.verify.args[0] == (step,)
    assert moved.cases[0].name == program.cases[0].name


def test_a_damaged_entry_of_the_cache_is_asked_for_again(folder, monkeypatch):
    monkeypatch.setattr(mirrors.tempfile, "tempdir", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    _, needs = needs_of(folder)
    wanted = mirrors.Mirror("first").fill(needs, {})
    assert not mirrors.Mirror("first").fill(needs, mirrors.parcel(needs, wanted))
    entry = next(folder.glob("cache/optbench/files/*"))
    entry.write_text("damaged")
    assert mirrors.Mirror("second").fill(needs, {}) == {entry.name}


def test_a_folder_that_is_too_large_is_refused(folder, monkeypatch):
    monkeypatch.setattr(shipping, "_MOST_FILES", 3)
    with pytest.raises(UsageError, match="run is too large to send"):
        needs_of(folder)
