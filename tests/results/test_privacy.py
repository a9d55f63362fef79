"""What is made to be passed on tells nothing of this machine, and no file of the user's is lost."""

import hashlib
import json
import platform
import re
import shutil
import stat
from pathlib import Path

import pytest
from experiment_kit import BASIC, needs_exact, write_config

from compiler_opt.analysis.comparison import compare_results
from compiler_opt.cache.store import cache_dir
from compiler_opt.cli.main import main
from compiler_opt.explaining.stored_variants import open_variant
from compiler_opt.report import wording
from compiler_opt.results import private
from compiler_opt.results.model import Result
from compiler_opt.results.private import LOCAL_FOLDER, digest, without_paths
from compiler_opt.results.read import read_result
from compiler_opt.results.sharing import public
from compiler_opt.suites.commands import CommandsSuite
from compiler_opt.support.files import write_atomically

TOKEN = "made-up-token"
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
  if (count > 1) printf("%s is no key to %s\n", getenv("API_TOKEN"), __FILE__);
  for (volatile int i = 0; i < ROUNDS; ++i) continue;
  return count > 1;
}
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@needs_exact
def test_a_run_gives_nothing_away(tmp_path, monkeypatch, capsys):
    client, work = tmp_path / "secret client, inc", tmp_path / "work"
    for folder in (client, work / "inc"):
        folder.mkdir(parents=True)
    (client / "prog.c").write_text(PROGRAM)
    monkeypatch.chdir(work)
    monkeypatch.setattr(platform, "node", lambda: "secret-host")
    environment = {"API_TOKEN": TOKEN}
    commands = [
        {"environment": environment},
        {"environment": environment, "arguments": [client / "prog.c"]},
    ]
    build = ["{cc}", "-O2", "-g", client / "prog.c", "-o", "prog"]
    suite = {"kind": "commands", "source": client, "build": build, "commands": commands}
    variants = {
        "base": {"flags": ["-DROUNDS=10", f"-I{client}", f"-I{work}/inc"]},
        "exp": {"flags": ["-DROUNDS=20", *BASIC], "build_path": tmp_path / "secret build"},
    }
    config = write_config(work, suite=suite, variants=variants)
    assert main(["run", str(config), "--output_dir=out"]) == 1
    assert f"{TOKEN} is no key to {client}" in capsys.readouterr().err  # The terminal is local.
    for format in ("lit", "lnt"):
        assert main(["export", "out/exp.json", f"--format={format}", f"--output=out/{format}"]) == 0
    for format in ("markdown", "json"):
        assert main(["compare", "out", f"--format={format}", f"--output=out/{format}"]) == 0

    written = [*Path("out").iterdir(), *Path("out").glob("history/*/*")]
    shared = [path for path in written if path.is_file()]
    assert len(shared) == 11
    for path in shared:
        for secret in (TOKEN, "secret", str(tmp_path)):
            assert secret.encode() not in path.read_bytes(), (path, secret)
    ours = json.loads(Path("out/base.json").read_text())["context"]["optbench"]
    assert ours["flags"] == ["-DROUNDS=10", f"-I{digest(str(client))}", "-Iinc"]
    assert ours["suite"]["commands"][0]["environment"] == {"API_TOKEN": digest(TOKEN)}
    assert {mode(Path("out", name)) for name in (LOCAL_FOLDER, "history/exp", "builds")} == {0o700}
    assert mode(tmp_path / "secret build") == 0o700

    # Its owner loses nothing, from whichever folder.
    monkeypatch.chdir(tmp_path)
    known = open_variant(work / "out/base.json").context
    assert known["suite"]["commands"][0]["environment"] == environment
    assert main(["explain", str(work / "out"), "prog"]) == 0
    said = capsys.readouterr().out
    assert "volatile int i" in said
    assert "incomplete" not in said

    # Whoever gets the results can still rank the functions.
    shutil.copytree(work / "out", "sent", ignore=shutil.ignore_patterns(".*", "builds"))
    assert main(["explain", "sent", "prog"]) == 0
    assert "main" in capsys.readouterr().out
    assert "suite" not in open_variant(tmp_path / "sent/base.json").context


def test_reports_on_a_result_of_version_1_give_nothing_away(tmp_path, capsys):
    def stored(name, version, case, host):
        ours = {
            "format_version": version,
            "compiler": {"path": "/home/secret/llvm/bin/clang"},
            "suite": {"environment": {"API_TOKEN": TOKEN}},
            "executables": {"prog": {"harness": "command"}},
        }
        rows = [{"name": case, "executable": "prog", "loads": 1, "host": host}]
        context = {"host_name": host, "optbench": ours}
        (tmp_path / name).write_text(json.dumps({"context": context, "benchmarks": rows}))
        return str(tmp_path / name)

    old = stored("old.json", 1, "prog /home/secret/in.txt", "secret-host")
    new = stored("new.json", 2, "prog .../in.txt", digest("secret-host"))
    for words in (["export", old, "--format=lit"], ["compare", old, new, "--format=html"]):
        assert main(words) == 0
        said = "".join(capsys.readouterr())
        assert "in.txt" in said
        assert not [
            each for each in ("secret", TOKEN, "one side only", "different hosts") if each in said
        ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("-isystem/home/a/b", "-isystem[/home/a/b]"),
        ("-Wl,-rpath,/opt/a:/opt/b", "-Wl,-rpath,[/opt/a]:[/opt/b]"),
        ("a >/usr/lib/../../x/y", "a >[/usr/lib/../../x/y]"),
        ("line 1 of '/x/y/z.txt' differs", "line 1 of '[/x/y]/z.txt' differs"),
        ("{/x/y/z.c}", "{[/x/y]/z.c}"),
        ("\u2018/x/y/z.c\u2019", "\u2018[/x/y]/z.c\u2019"),
        ("\x1b[1;31m/x/y/z.c:1", "\x1b[1;31m[/x/y]/z.c:1"),
        ("sqlite:///x/y/z.db", "sqlite://[/x/y]/z.db"),
        *((each, each) for each in ("/usr/bin/cc", "BM_x/8/a", "{build}/a/b", "https://a.org/b/c")),
    ],
)
def test_paths_in_text(text, shown):
    shown = re.sub(r"\[(/.*?)]", lambda hidden: digest(hidden[1]), shown)
    assert without_paths(text) == shown == without_paths(shown)


@pytest.mark.parametrize("quoted", [TOKEN, TOKEN[4:], TOKEN[:-3]])
def test_a_secret_that_a_message_cuts_short_is_hidden_too(quoted):
    context = {"suite": {"environment": {"API_TOKEN": TOKEN, "FAST": "1"}}}
    shown = public(context, [{"message": f"line 1 has '{quoted}'"}])
    assert shown[1] == [{"message": f"line 1 has '{digest(quoted)}'"}]
    assert public(*shown) == shown


def test_a_short_secret_is_hidden_where_it_is_a_word():
    context = {"suite": {"environment": {"PIN": "4711", "FAST": "1", "LOG": "true"}}}
    _, (shown,) = public(context, [{"output": "pin=4711: line 1 has 147110, not true"}])
    assert shown["output"] == f"pin={digest('4711')}: line 1 has 147110, not true"


@pytest.fixture
def become(monkeypatch):
    """Goes on as a new process would, whose cache is in that folder."""

    def become(home):
        monkeypatch.setenv("XDG_CACHE_HOME", str(home))
        private._own_key.cache_clear()

    yield become
    private._own_key.cache_clear()


def test_only_its_owner_can_confirm_a_guess(tmp_path, become):
    def stored(user, folder):
        become(tmp_path / user)
        ours = {"format_version": 2, "suite": {"environment": {"PIN": "4711"}}}
        (path := tmp_path / folder / "r.json").parent.mkdir()
        Result({"optbench": ours}, [], []).write(path)
        return json.loads(path.read_text())["context"]["optbench"]

    owner, guesser = stored("owner", "a"), stored("guesser", "b")
    assert owner["suite"] != guesser["suite"]
    assert owner["local"] != guesser["local"]
    assert hashlib.sha256(b"4711").hexdigest()[:8] not in str(owner)
    assert mode(tmp_path / "owner/optbench/key") == 0o600

    become(tmp_path / "owner")
    assert main(["cache", "--clear"]) == 0
    assert stored("owner", "c")["suite"] == owner["suite"]
    (tmp_path / "no home").touch()
    assert stored("no home", "d")["suite"] != owner["suite"]
    for folder in "ad":  # What was kept back needs no key of the user's.
        known = open_variant(tmp_path / folder / "r.json").context
        assert known["suite"]["environment"] == {"PIN": "4711"}


def test_digests_of_unlike_keys_are_neither_equal_nor_different(tmp_path, become):
    def stored(user, host, size, **counts):
        become(tmp_path / user)
        commands = [{"executable": "p", "arguments": [f"/{user}/{each}/in.txt"]} for each in "ab"]
        ours = {
            "format_version": 2,
            "run": f"{user} {host} {size}",
            "suite": {"environment": {"SIZE": size}},
            "executables": {"p": {"code_sha256": "1"}},
        }
        rows = [
            {"name": each.title, "executable": "p", "host": host, "time_unit": "ns", **counts}
            | {"real_time": 100 + number + 50 * (user == "ci")}
            for each in CommandsSuite(build=["true"], commands=commands).commands
            for number in range(5)
        ]
        Result({"optbench": ours}, rows, []).write(tmp_path / "r.json")
        return read_result(tmp_path / "r.json")

    def compared(*sides):
        comparison = compare_results(*sides, ["time"])
        assert [row.case[1] for row in comparison.rows] == ["p .../in.txt #1", "p .../in.txt #2"]
        warned = any("different hosts" in wording.words(each) for each in comparison.warnings)
        return comparison.summary[0]["verdict"], warned

    mine = stored("me", "desk", "1", instructions=5)
    assert compared(mine, stored("me", "laptop", "1", instructions=5)) == ("same", True)
    assert compared(mine, stored("me", "desk", "2", instructions=5)) == ("inconclusive", False)
    assert compared(mine, stored("ci", "desk", "1", instructions=5)) == ("same", False)
    # With no count to show that the work is the same, the samples decide.
    assert compared(mine, stored("ci", "desk", "2")) == ("worse", False)


def test_what_was_private_stays_so(tmp_path, monkeypatch):
    (tmp_path / "optbench").mkdir(mode=0o755)  # As an earlier release left it.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert mode(cache_dir()) == 0o700
    (tmp_path / "file").touch(mode=0o600)
    write_atomically(tmp_path / "file", "new")
    assert mode(tmp_path / "file") == 0o600


@pytest.mark.parametrize("name", ["report.html", "base.json", "base.json.profiles"])
def test_a_run_replaces_no_file_of_the_users(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    Path("prog.c").write_text("int main(void) {}")
    own = '{"context": {}, "benchmarks": [{"name": "optbench", "loads": 1}]}'
    Path(name).write_text(own)
    assert main(["run", "prog.c", "--variant=base=", "--output_dir=."]) == 2
    assert f"{name} would be replaced" in capsys.readouterr().err
    assert Path(name).read_text() == own


def test_measure_replaces_only_a_result(tmp_path):
    output = tmp_path / "notes.txt"
    words = ["measure", shutil.which("true"), "--repetitions=1", f"--output={output}"]
    output.write_text("mine")
    assert (main([*words, "--counters=time"]), output.read_text()) == (2, "mine")
    Result({"optbench": {"format_version": 1}}, [], []).write(output)
    assert main([*words, "--counters=time"]) == 0
