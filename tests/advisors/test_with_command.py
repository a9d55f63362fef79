"""`optbench with`, and through it what each of the three advisors is sent and may reply."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from build_kit import CLANGS, run
from tiny_tflite import write_model

from compiler_opt.advisors.command import with_options
from compiler_opt.cli.main import main
from compiler_opt.toolchain import probe

pytestmark = pytest.mark.newest


CC = str(CLANGS[0].cc)
COMPILE = [CC, "-O2", "-S", "a.c", "-o", "a.s"]
SELECTOR = "-ml-inliner-model-selector"
OPTBENCH = Path(sys.executable).with_name("optbench")
every_clang = pytest.mark.parametrize("clang", CLANGS, ids=lambda clang: str(clang.major))
# The heuristic inlines `small` at -Oz, and not `large`.
CALLS = """
void sink(int);
static int small(int x) { return x + 1; }
int large(int x) {
  for (int i = 0; i < x; i++) { sink(i); if (i % 3) { sink(x); sink(i * x); } else sink(7); }
  return x;
}
int caller(int x) { return small(x) + large(x); }
"""


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (tmp_path / "a b").mkdir()
    monkeypatch.chdir(tmp_path / "a b")
    Path("a.c").write_text(probe.SOURCE)


def policy(body, parameters="", name="p.py"):
    Path(name).write_text(f"def policy(f{parameters}): return {body}")
    return name


def decisions(*words):
    assert main(["with", "--record=log", *map(str, words)]) == 0
    return [json.loads(line) for line in Path("log").read_text().splitlines()]


def asked(log):
    return {each["advisor"] for each in log}


@every_clang
def test_three_advisors_share_one_compile(clang):
    models = ["--model=", "--inliner=", "--priority=" + policy("f['li_size']")]
    log = decisions(*models, "--", clang.cc, *COMPILE[1:])
    assert asked(log) == {"model", "inliner", "priority"}
    for each in log:
        features = each["features"]
        assert each["function"] == (None if each["advisor"] == "inliner" else probe.FUNCTION)
        if each["advisor"] == "model":
            assert each["reply"] == features["mask"].index(1)
        elif each["advisor"] == "priority":
            assert [each["reply"]] == features["li_size"]


@every_clang
def test_the_inliner_gets_true_features_and_is_obeyed(clang):
    Path("a.c").write_text(CALLS)
    contrary = policy("f['callee_basic_block_count'] > 1")
    log = decisions(f"--inliner={contrary}", "--", clang.cc, "-Oz", *COMPILE[2:])
    assert [each["reply"] for each in log] == [0, 1]
    defaults = [each["features"].get("inlining_default") for each in log]
    assert defaults == ([[1], [0]] if clang.major >= 22 else [None, None])
    caller = Path("a.s").read_text().partition("\ncaller:")[2]
    assert "small" in caller
    assert "large" not in caller.partition(".size")[0]


# LLVM makes two numbers of the name. Taken as signed, the second is the larger for "fast" only.
@pytest.mark.parametrize(
    ("flags", "reply"),
    [
        (["-mllvm", f"{SELECTOR}=fast"], 1),
        (["-mllvm", f"-{SELECTOR}", "-mllvm", "fast"], 1),
        (["-mllvm", f"{SELECTOR}=fast", f"-mllvm={SELECTOR}=size"], 0),
    ],
)
def test_a_combined_inliner_gets_the_selector_of_the_command(flags, reply):
    model = write_model(Path("m.tflite"), inliner_of="model_selector")
    log = decisions(f"--inliner={model}", "--", *COMPILE, *flags)
    assert {each["reply"] for each in log} == {reply}


def test_llc_and_opt_decide_as_clang_does():
    tool = CLANGS[0].tool
    by_clang = decisions("--model=", "--inliner=", "--", *COMPILE)
    run(CC, "-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "a.c", "-o", "a.ll")
    by_opt = decisions("--inliner=", "--", tool("opt"), "-O2", "a.ll", "-o", "a.bc")
    by_llc = decisions("--model=", "--", "env", tool("llc"), "-O2", "a.bc", "-o", "b.s")
    assert by_opt == [each for each in by_clang if each["advisor"] == "inliner"]
    assert asked(by_llc) == {"model"}


def test_an_lto_link_is_served():
    link = [CC, "-O2", "-flto=thin", "-fuse-ld=lld", "-shared", "-Werror", "a.c", "-o", "a.so"]
    assert asked(decisions("--model=", "--inliner=", "--", *link)) == {"model", "inliner"}


def test_options_go_before_the_end_of_options():
    assert with_options([CC, "-cc1", "--", "a.c"], ["-x"]) == [
        CC,
        "-cc1",
        "-mllvm",
        "-x",
        "--",
        "a.c",
    ]


def test_each_policy_gets_the_parameters_that_it_takes(capfd):
    priority = policy("len(word) * scale", ", word, *, scale=1")
    inliner = policy("all == {'word': 'abc', 'scale': 2}", ", **all", "i.py")
    given = ["--parameter=word=abc", "--parameter=scale=2"]
    log = decisions(f"--priority={priority}", f"--inliner={inliner}", *given, "--", *COMPILE)
    assert {(each["advisor"], each["reply"]) for each in log} == {("priority", 6), ("inliner", 1)}
    assert main(["with", f"--priority={priority}", "--parameter=wrd=a", "--", *COMPILE]) == 2
    assert "missing a required argument: 'word'" in capfd.readouterr().err


def test_a_priority_beyond_llvms_range_is_the_highest():
    log = decisions(f"--priority={policy('1e999')}", "--", *COMPILE)
    assert {each["reply"] for each in log} == {2**32 - 256}


@pytest.mark.parametrize(
    ("key", "body", "message"),
    [
        ("inliner", "0.7", "At a call, the reply 0.7 is neither"),
        ("priority", "-1", "'optbench_probe', the reply -1 is no priority"),
        ("priority", "float('nan')", "nan is no priority"),
    ],
)
def test_a_wrong_reply_ends_the_compiler_and_its_children(key, body, message):
    command = [*COMPILE, "-fno-integrated-cc1"]
    # This returns only when no process is left that holds the pipes.
    done = subprocess.run(
        [OPTBENCH, "with", f"--{key}={policy(body)}", "--", *command],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert not list(Path().glob("*.s"))


def test_streams_and_exit_status_are_the_commands():
    argv = [OPTBENCH, "with", f"--inliner={policy('print(7) or False')}", "--", CC, "-O2", "-xc"]
    assert "eighth" in run(*argv, "-S", "-o-", "-", input=probe.SOURCE)
    Path("ends").write_text('#!/bin/sh\necho said >&2; [ "$1" = 7 ] && exit 7; kill -SEGV $$')
    Path("ends").chmod(0o755)
    assert main(["with", "--model=", "--", "./ends", "7"]) == 7
    assert main(["with", "--model=", "--", "./ends"]) == 128 + signal.SIGSEGV


def test_the_compiler_does_not_outlive_a_kill():
    stall = policy("open('asked', 'w') and __import__('time').sleep(600)")
    argv = [OPTBENCH, "with", f"--model={stall}", "--", *COMPILE]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as optbench:
        while not Path("asked").exists() and optbench.poll() is None:
            time.sleep(0.05)
        optbench.kill()
        optbench.communicate(timeout=120)  # The pipe closes when the compiler has ended.
    assert optbench.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", *COMPILE], 2, "Name --model, --inliner or --priority"),
        (["--model="], 2, "Name a command"),
        (["--model=", "--", "no-such-clang"], 2, "Cannot run no-such-clang"),
        (["--priority=download", "--", *COMPILE], 2, "No regalloc priority model"),
        (["--model=", "--", *COMPILE, "-O0"], 0, "was never asked"),
    ],
)
def test_what_cannot_be_served_is_said(words, status, message, capfd):
    assert main(["with", *words]) == status
    assert message in capfd.readouterr().err
