"""A run that was broken off carries on, and reuses nothing that has changed."""

import contextlib
import errno
import fcntl
import os
import random
import shutil
import time
import types

import pytest
from experiment_kit import (
    BASIC,
    TEST_SUITE,
    about,
    crowded,
    needs_exact,
    read,
    run_here,
    write_project,
    write_wrapper,
)
from resume_kit import CASES, Breaking, counted, start, traced, traced_benchmark, wait_for

from compiler_opt.api import commands
from compiler_opt.api.commands import measure_path, run_variant
from compiler_opt.building import training
from compiler_opt.cache import store
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.measuring.schedule.rounds import Schedule
from compiler_opt.measuring.store import journal
from compiler_opt.measuring.store.journal import journal_path
from compiler_opt.support import console

pytestmark = needs_exact
# With a number of iterations there are no trials, so each line of the trace is a sample.
FLAGS = ["--counters=instructions", "--filter=Work", "--iterations=100", "--output=out.json"]


@pytest.fixture
def here(tmp_path, tmp_path_factory, monkeypatch):
    folder = tmp_path / "my work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # As for a process that start() makes.
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))
    executable = traced_benchmark(tmp_path_factory.getbasetemp(), True)

    def measure(arguments=(), output="out.json", **settings):
        settings = {"counters": ["instructions"], "filter": "Work", "iterations": 100, **settings}
        measure_path(executable, arguments, output, None, **settings)
        return read(folder / output)

    return types.SimpleNamespace(
        folder=folder,
        executable=executable,
        measure=measure,
        trace=tmp_path / "trace",
        output=folder / "out.json",
        journal=journal_path(folder / "out.json"),
    )


@contextlib.contextmanager
def breaking_after(samples):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            commands, "executor_for", lambda *_: contextlib.nullcontext(Breaking(samples))
        )
        yield


def interrupt(*_):
    raise KeyboardInterrupt


def samples_in(path):
    return [line for line in path.read_text().split("\n")[:-1] if '"sample"' in line]


def test_a_kill_keeps_the_cases_of_the_running_process(here):
    unbroken = here.measure(output="unbroken.json")
    here.trace.unlink()
    # A lock is no input of the program, as a file that goes away would be.
    with (
        here.trace.with_suffix(".Work4.gate").open("w") as gate,
        contextlib.ExitStack() as stack,
    ):
        fcntl.flock(gate, fcntl.LOCK_EX)
        tool = stack.enter_context(start("measure", here.executable, *FLAGS, cwd=here.folder))
        try:
            wait_for(lambda: here.journal.exists() and len(samples_in(here.journal)) == 3)
            with pytest.raises(UsageError, match="Another optbench is writing"):
                here.measure(fresh=True)
        finally:
            tool.kill()
    assert not about(here.output)["complete"]
    here.trace.unlink()

    result = here.measure()
    assert [name for name, *_ in traced(here.trace)][-9:] == CASES[3:] + CASES
    assert [name for name, *_ in traced(here.trace)].count(CASES[0]) == 1
    assert counted(result) == counted(unbroken)
    assert about(here.output)["resumed_samples"] == 3
    assert not here.journal.exists()


def test_kills_at_random_moments(here):
    unbroken = here.measure(output="unbroken.json", repetitions=12)
    shutil.rmtree(store.cache_dir() / "counts")
    moments = random.Random(1)
    kept = []
    for _ in range(3):
        with start("measure", here.executable, *FLAGS, "--repetitions=12", cwd=here.folder) as tool:
            wanted = len(traced(here.trace)) + moments.randint(1, 12)
            wait_for(lambda n=wanted, tool=tool: len(traced(here.trace)) >= n or tool.poll() == 0)
            time.sleep(moments.random() / 200)
            tool.kill()
        if here.journal.exists():  # Else it was over before the kill.
            assert samples_in(here.journal)[: len(kept)] == kept
        kept = samples_in(here.journal) if here.journal.exists() else []
    assert counted(here.measure(repetitions=12)) == counted(unbroken)


def test_a_journal_that_is_cut_anywhere_or_ends_in_rubbish(here):
    unbroken = here.measure()
    with breaking_after(11):
        here.measure(fresh=True)
    whole = here.journal.read_bytes()
    cuts = random.Random(1)
    for rubbish in (b"", b"", b"", b"\0" * 50, b"\xff\n", b"\n[1]\n"):
        content = whole[: cuts.randrange(len(whole))]
        here.journal.write_bytes(content)
        finished = len(samples_in(here.journal))
        here.journal.write_bytes(content + rubbish)
        assert counted(here.measure()) == counted(unbroken)
        assert about(here.output)["resumed_samples"] == finished


def test_a_full_disk(here, monkeypatch):
    room = None

    def write(descriptor, data):
        nonlocal room
        if room is None and len(samples_in(here.journal)) == 3:
            room = 20
        if room is None:
            return os.write(descriptor, data)
        if not room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        room -= (written := os.write(descriptor, data[:room]))
        return written

    unbroken = here.measure()
    with monkeypatch.context() as patch:
        patch.setattr(journal, "os", types.SimpleNamespace(**{**vars(os), "write": write}))
        with pytest.raises(OptbenchError, match=r"No space left.*same command"):
            here.measure()
    assert counted(here.measure()) == counted(unbroken)
    assert about(here.output)["resumed_samples"] == 3


def test_a_broken_run_resumes_with_the_iterations_that_it_chose(here):
    with breaking_after(40):
        here.measure(iterations=None, repetitions=12)
    result = here.measure(iterations=None, repetitions=12)
    assert about(here.output)["resumed_samples"] > 0
    assert len({(row["name"], row["iterations"]) for row in result["benchmarks"]}) == len(CASES)
    assert min(row["iterations"] for row in result["benchmarks"]) > 100


def test_a_finished_run_comes_from_the_cache_and_says_so(here, capsys):
    first = here.measure()
    assert "cache" not in capsys.readouterr().err
    here.trace.unlink()
    assert counted(here.measure()) == counted(first)
    assert "6 cases are from the cache" in capsys.readouterr().err
    assert not traced(here.trace)
    here.measure(fresh=True)
    assert len(traced(here.trace)) == 12


@pytest.mark.parametrize(
    "change",
    [
        {"counters": ["loads"]},
        {"iterations": 7},
        {"repetitions": 3},
        {"arguments": ["--benchmark_context=in=input.txt"]},
        {"fresh": True},
        "input",
        "environment",
        "nothing",
    ],
    ids=str,
)
def test_what_makes_a_measurement_start_again(here, monkeypatch, capsys, change):
    settings = {"arguments": ["--benchmark_color=input.txt"]}
    (data := here.trace.with_suffix(".Work2.gate")).write_text("one")
    with breaking_after(3):
        here.measure(**settings)
    assert len(read(here.output)["benchmarks"]) == 3
    if change == "input":
        data.write_text("two")
    if change == "environment":
        monkeypatch.setenv("ANY_NAME", "77")
    monkeypatch.setenv("SSH_TTY", "another")
    here.measure(**settings | (change if isinstance(change, dict) else {}))
    said = capsys.readouterr().err
    assert about(here.output)["resumed_samples"] == (3 if change == "nothing" else 0)
    assert ("Resuming" in said) == (change == "nothing")
    assert ("are not used" in said) == (change not in ("nothing", {"fresh": True}))


@pytest.mark.parametrize(
    ("counter", "mode"), [("instructions", "r"), ("time", "r"), ("time", "r+")]
)
def test_data_that_no_argument_names_is_followed(tmp_path, monkeypatch, capsys, counter, mode):
    suite = write_project(tmp_path / "src")
    data = tmp_path / "src" / "data"
    (tmp_path / "src" / "main.c").write_text(
        f'#include <stdio.h>\nint main(void) {{ return !fgetc(fopen("{data}", "{mode}")); }}'
    )
    settings = {"suite": suite, "variants": {"one": {}}, "counters": [counter], "repetitions": 3}
    for after, kept in [("one", 1), ("two", 0)]:
        shutil.rmtree(store.cache_dir() / "counts", ignore_errors=True)
        data.write_text("one")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Schedule, "_after_case", interrupt)
            run_here(tmp_path, **settings)
        data.write_text(after)
        with console.verbose(True):
            run_here(tmp_path, **settings)
        assert about(tmp_path / "out" / "one.json")["resumed_samples"] == kept
        assert (f"starts again, as {data} changed" in capsys.readouterr().err) == (not kept)


def test_only_the_variant_that_changed_starts_again(tmp_path):
    suite = write_project(tmp_path / "src", library="SHARED")
    variants = {"base": {}, "exp": {"flags": BASIC, "compiler": write_wrapper(tmp_path / "bin")}}

    def kept_after(change):
        shutil.rmtree(store.cache_dir() / "counts", ignore_errors=True)
        with breaking_after(2):
            run_here(tmp_path, suite=suite, variants=variants, repetitions=2)
        change()
        run_here(tmp_path, suite=suite, variants=variants, repetitions=2)
        return [about(tmp_path / "out" / f"{name}.json")["resumed_samples"] for name in variants]

    # Neither of these changes the code.
    assert kept_after(lambda: variants["exp"].update(flags=[*BASIC, "-DUNUSED"])) == [1, 0]
    assert kept_after(lambda: write_wrapper(tmp_path / "bin", "# Another release.")) == [1, 0]
    # This changes the library, and not the executable.
    source = tmp_path / "src" / "second.c"
    assert kept_after(lambda: source.write_text(crowded("second", 9))) == [0, 0]


@pytest.mark.slow
def test_a_classic_script_broken_off_in_training_and_then_in_measuring(tmp_path, monkeypatch):
    source = shutil.copytree(TEST_SUITE, tmp_path / "suite")
    settings = {
        "counters": ["instructions"],
        "suite": {
            "kind": "llvm-test-suite",
            "source": source,
            "targets": ["Nested/Branchy/branchy"],
        },
        "variants": {"default": {"build_path": tmp_path / "build"}},
    }

    def script(**how):
        run_variant(settings, tmp_path / "out.json", clean=False, **how)
        return read(tmp_path / "out.json")

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "write_atomically", interrupt)
        script(instead_of_building=None)
    with breaking_after(1):
        script(instead_of_building=None)
    resumed = script(instead_of_building="")
    assert resumed["context"]["optbench"]["resumed_samples"] == 1
    assert "code_size" not in resumed["context"]["optbench"]["counters"]
    assert counted(resumed) == counted(script(instead_of_building="Build it"))
