"""The commands suite: any program, with its input and its checks."""

import concurrent.futures
import json
import shutil
import sys

import pytest
from experiment_kit import TEST_SUITE, needs_exact

from compiler_opt.api.commands import run_config
from compiler_opt.engines.base import Pass
from compiler_opt.errors import UsageError
from compiler_opt.harnesses.base import Limits, Request
from compiler_opt.harnesses.command import Command
from compiler_opt.harnesses.command_steps import Case, CommandStep, ScriptedProgram, first_complaint

pytestmark = pytest.mark.quick


FILES = {
    "input é.txt": b"ab",
    "right.txt": b"sum 195\n",
    "wrong.txt": b"sum 196\n",
    "crlf.txt": b"sum 195\r\n",
    "bom.txt": b"\xef\xbb\xbfsum 195\n",
    "longer.txt": b"sum 195\nmore\n",
    "check.sh": b'#!/bin/sh\ngrep -q "$WANTED" && test -e made && cmp "$1" "$2/../right.txt"\n',
}
SUM = {"arguments": ["0"], "stdin": "input é.txt"}
CHECK = {"directory": "work", "verify": ["./check.sh", "{stdout}", "{source}"], **SUM}
COMMANDS = {
    "right": {**SUM, "expected_output": "right.txt"},
    "status": {"arguments": ["0", "7"], "exit_status": 7},
    "verified": {**CHECK, "prepare": ["touch", "made"], "environment": {"WANTED": "195"}},
    "refuted": {**CHECK, "environment": {"WANTED": "196"}},
    "other status": {"arguments": ["0"], "exit_status": 7},
    "unprepared": {"arguments": ["0"], "prepare": ["false"]},
    "no checker": {"arguments": ["0"], "verify": ["{build}/checker"]},
    **{
        name: {**SUM, "expected_output": f"{name}.txt"}
        for name in ("wrong", "crlf", "bom", "longer")
    },
}


def write_config(folder, commands):
    def line(key, value):
        pairs = value.items() if isinstance(value, dict) else [(None, value)]
        return "".join(f"{key}{f'.{k}' if k else ''} = {json.dumps(v)}\n" for k, v in pairs)

    (folder / "src").mkdir()
    (folder / "work").mkdir()
    shutil.copy(TEST_SUITE / "SingleSource" / "tally.c", folder / "src")
    (folder / "src" / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(tally tally.c)\n"
    )
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    (folder / "check.sh").chmod(0o755)
    text = 'counters = ["instructions"]\n[variants.base]\n[suite]\nkind = "commands"\n'
    text += 'source = "src"\n'
    for command in commands:
        keys = {"target": "tally", **command}
        text += "[[suite.commands]]\n" + "".join(line(*item) for item in keys.items())
    (folder / "config.toml").write_text(text)
    return folder / "config.toml"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's $here")
    commands = [{"name": name, **keys} for name, keys in COMMANDS.items()]
    commands += [{"arguments": [rounds]} for rounds in ("1024", "2048", "3072")]
    return run_config(write_config(folder, commands), folder / "out")["base"]


@needs_exact
def test_each_command_is_a_case_of_its_executable(result):
    rows = [row for row in result.benchmarks if "instructions" in row]
    counts = {row["name"]: row["instructions"] for row in rows}
    assert {row["executable"] for row in rows} == {"tally"}
    assert set(counts) == {"right", "status", "verified", "tally 1024", "tally 2048", "tally 3072"}
    assert counts["verified"] == counts["right"]
    step = counts["tally 2048"] - counts["tally 1024"]
    assert counts["tally 3072"] - counts["tally 2048"] == step > 1024


@needs_exact
@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("wrong", "wrong_output", r"'sum 195\n', against 'sum 196\n'"),
        ("crlf", "wrong_output", "line ending"),
        ("bom", "wrong_output", "byte order mark"),
        ("longer", "wrong_output", "line 2"),
        ("refuted", "wrong_output", "check.sh"),
        ("no checker", "wrong_output", "checker is not found"),
        ("other status", "failed", "exit status 0"),
        ("unprepared", "failed", "preparing it failed: false"),
    ],
)
def test_a_failure_names_its_cause(result, name, status, words):
    (failure,) = (each for each in result.failures if each["name"] == name)
    assert failure["status"] == status
    assert words in failure["message"]


@pytest.mark.parametrize(
    ("commands", "words"),
    [
        ([], "commands: is missing"),
        ([{}, {}], "two are called 'tally'"),
        ([{"stdin": "gone"}], "stdin of the command 'tally'.*gone"),
        ([{"directory": "right.txt"}], "not a folder"),
        ([{"verify": ["cmp a b"]}], "needs cmp a b, which is not found"),
        ([{"argument": ["1"]}], "Did you mean 'arguments'"),
        ([{"arguments": "1 2"}], "needs to be a list"),
        ([{"exit_status": 256}], "exit_status"),
        ([{"environment": {"A": "\0"}}], "NUL"),
        ([{"target": "taly"}], "Did you mean 'tally'"),
    ],
)
def test_bad_commands_are_refused(tmp_path, commands, words):
    with pytest.raises(UsageError, match=words):
        run_config(write_config(tmp_path, commands), tmp_path / "out")


def test_two_runs_of_one_program_never_overlap(tmp_path):
    case = Case(
        "nap",
        run=(CommandStep((str(tmp_path / "nap"), "0.2")),),
        prepare=(CommandStep(("mkdir", "busy")),),
        verify=(CommandStep(("rmdir", "busy")),),
    )
    shutil.copy(shutil.which("sleep"), tmp_path / "nap")
    program = ScriptedProgram("nap", tmp_path / "nap", tmp_path, cases=(case,))

    def run(name):
        log = tmp_path / name
        Command().run(Request(program, ["nap"], [0], Pass("none"), Limits(), log, lambda: None))
        return json.loads(log.read_text()).get("message")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(run, "ab")) == [None, None]


def test_a_program_may_seek_in_the_file_that_takes_both_of_its_streams(tmp_path):
    code = "import os; os.write(1, b'ab'); os.write(2, b'c'); os.lseek(1, 0, 0); os.write(1, b'X')"
    output = tmp_path / "output"
    step = CommandStep((sys.executable, "-c", code), stdout=output, stderr=output)
    assert first_complaint([step], tmp_path, Limits()) is None
    assert output.read_text() == "Xbc"
