"""Callgrind counts the same regions, in executables that optbench did not build."""

import platform
import shlex

import pytest
from build_kit import PROGRAMS, Measured, build, counts, run

from compiler_opt.engines.perf import Perf
from compiler_opt.toolchain.launcher import INCLUDE

ONCE = ["--engine=valgrind", "--counters=stores", "--repetitions=1"]


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    program = tmp_path_factory.mktemp("by gcc") / "benchmarks"
    run("g++", "-O2", PROGRAMS / "benchmarks.cpp", "-lbenchmark", "-Wl,-z,now", "-o", program)
    return program


def test_only_the_timed_loop_counts(benchmarks):
    names = ["Loop", "Loop/threads:3", "Batches", "Paused/0", "Paused/1", "Paused/0/threads:2"]
    wanted = "|".join([*names, "Empty", "InThread", "Bad/crash"])
    measured = Measured(benchmarks, *ONCE, "--iterations=4", f"--filter=^({wanted})$")
    assert measured.context["counters"]["stores"]["engine"] == "valgrind"
    assert measured.value("Empty", "stores") < 10
    for name in names:
        assert 1000 <= measured.value(name, "stores") < 1050, name
    assert 1000 <= measured.value("InThread", "stores") < 4000  # libc starts the thread.
    assert measured.statuses == {"Bad/crash": "crashed"}


@pytest.mark.parametrize("isolation", ["fork", "none"])
def test_only_the_test_counts(tmp_path_factory, isolation):
    program = tmp_path_factory.getbasetemp() / "valgrind" / "tests"
    if not program.exists():
        build(program, ["tests.cpp"], link=["-lgtest"], instrument=False)
    wanted = r"--filter=Good\.(Body|Thread|Child)|Fixture|Bad\.Fails"
    measured = Measured(program, *ONCE, wanted, f"--isolation={isolation}")
    assert {row["name"]: row["stores"] for row in measured.rows} == pytest.approx(
        {
            "Good.Body": 500_000,
            "Good.Thread_2": 500_000,
            "Good.Child": 1_000_000,
            "Fixture.WithAVeryLongNameThatLivesOnTheHeap": 500_000,
        },
        rel=0.02,
    )
    assert measured.statuses == {"Bad.Fails": "failed"}


@pytest.fixture(scope="module")
def everywhere(tmp_path_factory):
    return build(tmp_path_factory.mktemp("whole") / "p", ["everywhere.cpp"], instrument=False)


@pytest.mark.parametrize(
    ("mode", "times"), [("plain", 1), ("threads", 4), ("fork", 2), ("exec", 2)]
)
def test_a_whole_process_counts_with_its_children(everywhere, mode, times):
    options = {"counters": "instructions,stores", "repetitions": 1, "engine": "valgrind"}
    few, many = (counts(everywhere, mode, n, **options) for n in (10**5, 3 * 10**5))
    assert many["stores"] - few["stores"] == pytest.approx(2 * 10**5 * times, abs=500)
    if mode == "fork":  # The parent's start is not counted again in the child.
        start = counts(everywhere, "plain", 1, **options)["instructions"]
        assert few["instructions"] - 6 * 10**5 < 1.1 * start


def test_auto_takes_it_when_nothing_faster_can_count(everywhere):
    measured = Measured(
        everywhere, "--counters=instructions", "--repetitions=1", "--", "plain", "1"
    )
    expected = "valgrind" if Perf().why_not("instructions") else "perf"
    assert measured.context["counters"]["instructions"]["engine"] == expected


def test_a_valgrind_without_callgrind_is_refused(everywhere, tmp_path, monkeypatch):
    (tmp_path / "valgrind").write_text("#!/bin/sh\n")
    (tmp_path / "valgrind").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    measured = Measured(everywhere, *ONCE)
    assert measured.status == 2
    assert "cannot start Callgrind" in measured.stderr


def test_a_static_benchmark_is_refused(tmp_path):
    (tmp_path / "main.cpp").write_text(
        '#include <stdio.h>\nint main() { puts("[--benchmark_list_tests="); }'
    )
    run("g++", tmp_path / "main.cpp", "-static", "-s", "-o", tmp_path / "p")
    measured = Measured(tmp_path / "p", *ONCE)
    assert measured.status == 2
    assert "-static" in measured.stderr


@pytest.fixture(scope="module")
def relatives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relatives")
    for name, flags in {"dynamic": [], "static": ["-static"]}.items():
        run("gcc", "-O1", *flags, PROGRAMS / "relatives.c", "-o", folder / name)
    return folder


@pytest.mark.parametrize("linked", ["dynamic", "static"])
@pytest.mark.parametrize("mode", ["exec", "spawn", "fork"])
def test_work_before_a_child_or_an_exec_counts_once(relatives, linked, mode):
    measured = Measured(relatives / linked, *ONCE, "--", mode)
    assert 200_000 <= measured.value(linked, "stores") < 210_000


@pytest.mark.parametrize(
    ("mode", "reason"),
    [
        ("raw_exec", "cannot follow"),
        ("raw_fork", "cannot follow"),
        ("killed", "a child was killed"),
        *[("avx512", "-mno-avx512f")] * (platform.machine() == "x86_64"),
    ],
)
def test_a_count_is_never_partial(relatives, mode, reason):
    measured = Measured(relatives / "dynamic", *ONCE, "--", mode)
    assert reason in measured.failures["dynamic"]["message"]
    assert measured.statuses == {"dynamic": "missing"}  # Another would suggest a miscompile.


def test_a_child_from_before_the_region_fails_it(tmp_path):
    (tmp_path / "p.c").write_text(
        "#include <optbench.h>\n#include <sys/wait.h>\n#include <unistd.h>\n"
        'int main(void) { if (fork()) { optbench_begin("joins"); wait(0); optbench_end(); } }'
    )
    run("gcc", f"-I{INCLUDE}", tmp_path / "p.c", "-o", tmp_path / "p")
    assert "outside the region" in Measured(tmp_path / "p", *ONCE).failures["joins"]["message"]


@pytest.mark.parametrize(("linked", "mode"), [("dynamic", "spawn"), ("static", "")])
def test_heap_fails_a_child_that_it_cannot_see_into(relatives, linked, mode):
    def measured(*words):
        (script := relatives / "script").write_text(f"#!/bin/sh\n{shlex.join(words)}\n")
        script.chmod(0o755)
        return Measured(script, "--counters=allocations", "--repetitions=1")

    assert measured(str(relatives / "dynamic"), "fork").status == 0
    assert "cannot be seen" in measured(str(relatives / linked), mode).failures["script"]["message"]
