"""Follows the tutorial, and then runs the other pages' examples in the folder that it leaves."""

import json
import platform
import re
import shlex
import shutil
import subprocess
from itertools import pairwise

import manual
import pytest
from build_kit import CLANGS
from manual import COMMANDS, GUIDES, ROOT, blocks, commands

# What is only parsed here, and why. The tests of each feature run it on something smaller.
NOT_RUN = {
    r"^benchmark_(chromium|llvm_test_suite) ": "needs a checkout",
    r"^optbench run(?! experiment\.toml)": "takes builds of its own",
    r"^optbench serve ": "needs a run of the wasm suite, and never ends",
    r"^optbench doctor": "tries every compiler, as test_doctor.py does",
    r"^optbench with ": "needs a source file, as in test_with_command.py",
}
TUTORIAL = [
    block for block in blocks("sh", "text", "toml", "python") if block.page == "tutorial.md"
]
MY_TESTS = "#include <gtest/gtest.h>\nTEST(Parser, Reads) {}\nTEST(Writer, Writes) {}\n"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="tried on x86-64 only")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for block in TUTORIAL:
        if named := re.match(r"# (\S+)\n", block.text):
            (folder / named[1]).write_text(block.text)
    shutil.copytree(ROOT / "compiler_opt/suites/corpus/project/shaders", folder / "shaders")
    (folder / "build").mkdir()
    compile_it = [CLANGS[0].cxx, "-xc++", "-", "-lgtest_main", "-lgtest", "-obuild/my_tests"]
    subprocess.run(compile_it, input=MY_TESTS, text=True, cwd=folder, check=True)
    return folder


@pytest.fixture
def call(folder, monkeypatch, capsys):
    """Gives a command's exit status and output."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", "102")

    def call(words):
        return manual.call(words), "".join(capsys.readouterr())

    return call


@pytest.fixture
def after_tutorial(folder, call):
    if not (folder / "out").exists():
        assert call(next(words for page, words in COMMANDS if page == "tutorial.md"))[0] == 0
    for name in ("base.json", "exp.json"):
        shutil.copy(folder / "out" / name, folder)


def test_the_tutorial_prints_what_it_shows(folder, call):
    steps = [(step, shown) for step, shown in pairwise(TUTORIAL) if step.language == "sh"]
    assert len(steps) >= 3
    for step, shown in steps:
        (words,) = commands(step)
        status, output = call(words + ["--time_budget=1"] * ("reduce" in words))
        assert status == ("Exits 1" in step.text), output
        context = json.loads((folder / "out/base.json").read_text())["context"]
        # Another compiler allocates differently.
        if "Debian clang version 22.1." in context["optbench"]["compiler"]["version"]:
            for stretch in shown.text.split("\n...\n"):
                assert stretch in output


@pytest.mark.usefixtures("after_tutorial")
@pytest.mark.parametrize("page", sorted({page for page, _ in COMMANDS} - {"tutorial.md", *GUIDES}))
def test_commands_run(page, call):
    for words in (words for where, words in COMMANDS if where == page):
        line = shlex.join(words)
        if any(re.search(pattern, line) for pattern in NOT_RUN):
            continue
        status, output = call(words)
        if status == 2 and "page-faults" in line and "perf_event" in output:
            continue  # This machine allows no perf events.
        # The tutorial's policy is worse than the baseline.
        assert status == ("--fail_above" in line), f"{line}\n{output}"


@pytest.mark.usefixtures("after_tutorial")
@pytest.mark.parametrize(
    "block",
    [each for each in blocks("python") if each.page == "python.md"],
    ids=lambda block: block.page,
)
def test_python_examples_run(block):
    exec(block.text, {})
