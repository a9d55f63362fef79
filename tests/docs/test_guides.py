"""Follows each guide, with small stand-ins for the checkouts. Two more are with their features."""

import re
import shutil
from pathlib import Path

import gn_kit
import pytest
from experiment_kit import TEST_SUITE, about, command, needs_exact, read, run_here, write_project
from git_kit import LISTS, MAIN, WORK, commit
from manual import blocks, follow
from tiny_tflite import PYTHON_TWIN, write_model

pytestmark = needs_exact
COUNTS_ONLY = ["--counters=instructions", "--repetitions=1"]


@pytest.fixture(autouse=True)
def at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_a_trained_model_on_llvm_test_suite(capsys):
    shutil.copytree(TEST_SUITE, "llvm-test-suite")
    Path("models/evict/saved_policy").mkdir(parents=True)
    write_model(Path("models/evict/saved_policy/model.tflite"))
    assert follow("llvm-test-suite.md", [("harris", "Stencil")]) == [0, 0]
    assert about(Path("out/learned.json"))["advisor"]["decisions"] > 0
    assert "Simulating" not in capsys.readouterr().err


def test_chromium(tmp_path):
    gn_kit.checkout(tmp_path).parent.rename("chromium")
    (description,) = (each.text for each in blocks("json") if each.page == "chromium.md")
    tests = description.replace("ValuesTest.*", "MixTest.Once").replace("JSONReader", "Data")
    Path("tests.json").write_text(tests)
    assert follow("chromium.md") == [0, 0]
    measured = {row["name"] for row in read(Path("out/exp.json"))["benchmarks"]}
    assert measured == set(read(Path("passing.json"))["tests"]) > {"MixTest.Once"}


def test_your_own_project(tmp_path, monkeypatch, capsys):
    source = write_project(tmp_path / "project")["source"]
    monkeypatch.chdir(source)
    for name, level in (("old", "-O0"), ("new", "-O1")):
        Path(name).mkdir()
        command("gcc", level, *source.glob("*.c"), "-o", f"{name}/app")
    assert follow("your-project.md", extra=COUNTS_ONLY) == [0] * 5
    assert about(Path("optbench-out/exp.json"))["executables"]["app"]["profile_sha256"]
    assert "fewer total_instructions" in capsys.readouterr().out.rpartition("Change from")[2]


def test_a_pull_request(tmp_path, monkeypatch, capsys):
    commit(tmp_path / "project", {"CMakeLists.txt": LISTS, "main.c": MAIN, "work.c": WORK})
    monkeypatch.chdir("project")
    Path("work.c").write_text(WORK.replace("100000", "102000"))
    assert follow("pull-requests.md", extra=["--repetitions=2"]) == [1]
    assert re.search(r"app: total_instructions \+(1\.9|2\.0)", capsys.readouterr().err)


def test_the_cause_of_a_regression(tmp_path, capsys):
    Path("policy.py").write_text(PYTHON_TWIN)
    run_here(
        tmp_path,
        suite=write_project(tmp_path / "src"),
        variants={"base": {}, "exp": {"advisor": "release", "model": "policy.py"}},
        counters=["instructions", "reloads", "total_instructions", "time"],
        repetitions=2,
    )
    briefly = [(word, f"{word} --time_budget=2") for word in ("--time", "--decisions", "reduce")]
    assert follow("regressions.md", briefly) == [0] * 5
    assert "fn=" in Path("callgrind.out").read_text()
    assert "llc" in Path("reproducer/issue.md").read_text()
    assert "eviction" in capsys.readouterr().out
