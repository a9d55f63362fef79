"""A real Dask scheduler and two workers, on loopback."""

import contextlib
import json
import os
import platform
import socket
import subprocess
import sys
import threading
import types

import pytest
from experiment_kit import BASIC, needs_exact, read, write_config, write_project
from manual import follow
from result_fixtures import undeclared
from resume_kit import CASES, counted, traced, traced_benchmark, wait_for

from compiler_opt.api.commands import measure_path, run_config
from compiler_opt.cache import store
from compiler_opt.cluster import connection, mirror
from compiler_opt.cluster.executor import executor_for
from compiler_opt.engines.choose import plan_passes
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import Session, sample
from compiler_opt.measuring.settings import Measurement
from compiler_opt.suites.build import Build

pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")  # Comes with it.
pytestmark = needs_exact

TIMED_TWICE = plan_passes(["time"], "auto", {}), Measurement(repetitions=2, warmup=0, pin=False)
_COVER = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"']
CAN_HIDE = not subprocess.run([*_COVER, "/tmp", "true"], capture_output=True).returncode
needs_namespaces = pytest.mark.skipif(not CAN_HIDE, reason="no user namespaces")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    (hidden := folder / "hidden").mkdir()  # To the workers it stays empty.
    with contextlib.ExitStack() as stack:

        def start(role, *flags):
            common = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
            argv = [sys.executable, "-m", f"distributed.cli.dask_{role}", *common, *flags]
            argv = [*_COVER, hidden, *argv] if CAN_HIDE else argv
            environment = {**os.environ, "TRACE": str(folder / "trace"), "TMPDIR": str(folder)}
            environment["XDG_CACHE_HOME"] = str(folder / "cache")
            child = subprocess.Popen(argv, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        start("scheduler", "--port=0", f"--scheduler-file={file}")
        flags = [f"--scheduler-file={file}", "--nthreads=1", "--no-nanny"]
        workers = [start("worker", *flags) for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield types.SimpleNamespace(
            address=address, workers=workers, trace=folder / "trace", folder=folder, hidden=hidden
        )


@pytest.mark.parametrize(
    "shared", [True, pytest.param(False, marks=[needs_namespaces, pytest.mark.slow])]
)
def test_an_experiment_gives_the_counts_of_a_local_run(dask, tmp_path, shared):
    tmp_path = tmp_path if shared else dask.hidden / "an experiment"
    config = write_config(
        tmp_path,
        suite=write_project(tmp_path / "src", library="SHARED"),
        variants={"base": {}, "exp": {"flags": BASIC}},
        counters=["instructions", "time"],
        repetitions=3,
        record_code_size=True,
    )
    local = run_config(config, tmp_path / "out")
    remote = run_config(config, tmp_path / "out", scheduler=dask.address)
    for name, result in remote.items():
        assert counted(vars(result)) == counted(vars(local[name]))
        assert not undeclared(vars(result))
        assert {row["host"] for row in result.benchmarks} == {platform.node()}
        assert all(row["real_time"] > 0 and row["code_size"] > 0 for row in result.benchmarks)
        assert (tmp_path / "out" / f"{name}.json.profiles").exists()
    assert any(dask.folder.glob("cache/optbench/files/*")) != shared
    assert not any(dask.folder.glob("optbench-*"))


def test_the_guide(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path, suite=write_project(tmp_path / "src"), variants={"base": {}})
    assert follow("cluster.md", [("tcp://10.0.0.1:8786", dask.address)]) == [0]
    assert read(tmp_path / "out/base.json")["benchmarks"][0]["host"]


@needs_namespaces
def test_inputs_are_sent_once_and_again_when_they_change(dask, monkeypatch):
    (here := dask.hidden / "here").mkdir()
    monkeypatch.chdir(here)
    monkeypatch.setattr(mirror, "_PARCEL_BYTES", 1)
    sent, parcel = [], mirror.parcel
    monkeypatch.setattr(mirror, "parcel", lambda *a: sent.append(parcel(*a)) or sent[-1])
    script, named = here / "script", dask.hidden / "an input"
    script.write_text('#!/bin/sh\ncmp "${1#*=}" found && cat found > "$2"\n')
    script.chmod(0o755)
    (here / "found").write_text("same")
    (here / ".private").write_text("stays here")

    def measure(text):
        named.write_text(text)
        sent.clear()
        words = [f"--input={named}", str(dask.hidden / "output")]
        settings = {"counters": ["time"], "repetitions": 1, "scheduler": dask.address}
        result = measure_path(script, words, None, None, **settings)
        return bool(result.failures), {content for each in sent for content in each.values()}

    assert measure("same") == (False, {b"same", script.read_bytes()})
    assert measure("same") == (False, set())
    assert measure("other") == (True, {b"other"})


def scripts(folder, *texts):
    """A variant with one program for each text."""
    programs = []
    for number, text in enumerate(texts):
        (path := folder / f"script{number}").write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        programs.append(Program(path.name, path, folder))
    return [BuiltVariant({}, {"plain": Build(programs, {}, {})}, folder / "result.json")]


def test_only_programs_that_share_a_file_take_turns(dask, tmp_path):
    variants = scripts(tmp_path, *["mkdir lock && sleep 0.2 && rmdir lock"] * 2, "echo > own", "")
    with executor_for(dask.address) as executor:
        (result,) = sample(variants, *TIMED_TWICE, Session(executor=executor))
    assert (result.failures, len(result.benchmarks)) == ([], 8)
    assert (executor.clashes["script2"], executor.clashes["script3"]) == ({"script2"}, set())


@pytest.mark.parametrize(("content", "kept"), [("old", 2), ("new", 0)])
def test_a_resume_sees_a_file_that_no_command_names(dask, tmp_path, content, kept):
    def interrupt(results):
        raise KeyboardInterrupt

    variants = scripts(tmp_path, "cat input")
    (tmp_path / "input").write_text("old")
    with executor_for(dask.address) as executor:
        with pytest.raises(KeyboardInterrupt):
            sample(variants, *TIMED_TWICE, Session(executor=executor, present=interrupt))
        (tmp_path / "input").write_text(content)
        (result,) = sample(variants, *TIMED_TWICE, Session(executor=executor))
    assert result.context["optbench"].get("resumed_samples", 0) == kept


def test_a_worker_with_another_system_program_is_refused(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(store.Memo, "hash", lambda *_: "0")
    with pytest.raises(OptbenchError, match=r"has another .*true"):
        measure_path("true", (), None, None, counters=["time"], scheduler=dask.address)


def test_a_killed_workers_cases_run_again(dask, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))
    executable = traced_benchmark(tmp_path_factory.getbasetemp(), True)
    settings = {"counters": ["instructions"], "filter": "Work", "iterations": 100}  # No trials.
    measure_path(executable, (), "local.json", None, **settings)
    (stall := dask.trace.with_suffix(".Work4")).touch()

    def kill_the_stalled_worker():
        try:
            wait_for(lambda: "Work/4" in [name for name, *_ in traced(dask.trace)])
            (guard,) = [parent for name, _, parent in traced(dask.trace) if name == "Work/4"]
            (stalled,) = [
                each for each in dask.workers if each.pid == psutil.Process(int(guard)).ppid()
            ]
            stalled.kill()
        finally:
            stall.unlink()

    killer = threading.Thread(target=kill_the_stalled_worker)
    killer.start()
    measure_path(executable, (), "remote.json", None, scheduler=dask.address, **settings)
    killer.join()
    assert counted(read(tmp_path / "remote.json")) == counted(read(tmp_path / "local.json"))
    ran = [name for name, *_ in traced(dask.trace)]
    assert ran.count("Work/4") == 3
    assert set(ran) == set(CASES)


def test_a_scheduler_that_is_not_there(monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", " "):
            with pytest.raises(UsageError, match="Cannot reach a Dask scheduler"):
                measure_path("true", (), None, None, scheduler=address)
