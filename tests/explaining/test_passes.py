"""From a function that changed to the pass behind it, and to a reproducer."""

import json
import platform
import re
import subprocess

import pytest
from build_kit import CLANGS

import compiler_opt
from compiler_opt.cli.main import main
from compiler_opt.explaining.dumps import Parting, PassDump, parting

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or CLANGS[0].major < 19, reason="tried on x86-64 only"
)

VALUES = range(16)
SOURCE = "\n".join(
    [
        "volatile unsigned long rounds = 100, sink;",
        "int data[4000];",
        "__attribute__((noinline)) unsigned long crowded(unsigned long n) {",
        *(f"  unsigned long v{i} = n * {2 * i + 3};" for i in VALUES),
        "  while (n--) {",
        *(f"    v{i} += v{(i + 1) % 16} ^ v{(i * 7 + 2) % 16} >> 3;" for i in VALUES),
        "  }",
        f"  return {' ^ '.join(f'v{i}' for i in VALUES)};",
        "}",
        "static __attribute__((noinline)) int sum(int n) {",
        "  int total = START;",
        "  for (int i = 0; i < n; ++i) total += data[i];",
        "  return total;",
        "}",
        "int main(void) { sink = crowded(rounds) + sum(40 * rounds); return 0; }\n",
    ]
)
VARIANTS = {
    "base": ["-DSTART=0"],
    "basic": ["-DSTART=0", "-mllvm", "-regalloc=basic"],
    "scalar": ["-DSTART=0", "-fno-vectorize"],
    "macro": ["-DSTART=sink*sink+sink*sink"],
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a b'é")
    (source := folder / "source").mkdir()
    (source / "main.c").write_text(SOURCE)
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nset(CMAKE_C_COMPILER_FORCED ON)\n"
        "project(p C)\nadd_executable(app main.c)\n"
    )
    (folder / "e.toml").write_text(
        'counters = ["instructions", "reloads"]\nrepetitions = 1\nrecord_code_size = false\n'
        '[suite]\nkind = "cmake"\nsource = "source"\ntargets = ["app"]\n'
        + "".join(f"[variants.{key}]\nflags = {json.dumps(own)}\n" for key, own in VARIANTS.items())
    )
    compiler_opt.run(folder / "e.toml", folder / "out")
    return folder / "out"


def cause(out, exp):
    (found,) = compiler_opt.explain(out, "app", exp=exp, passes=1).data["passes"]
    return found


def test_another_allocator_is_a_cause_in_code_generation(out, capsys):
    assert main(["explain", str(out), "app", "--exp=basic"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "Passes of crowded [main.c]" in text
    assert "The cause lies in code generation" in text
    assert "(greedy) in base, where basic runs Basic Register Allocator" in text


def test_a_pass_of_the_optimiser_and_its_remarks(out):
    found = cause(out, "scalar")
    assert (found["function"], found["stage"], found["codegen_pass"]) == ("sum", "optimiser", None)
    assert (found["pass"]["name"], found["pass"]["only_in"]) == ("LoopVectorizePass", "base")
    line = SOURCE[: SOURCE.index("total += data")].count("\n") + 1
    assert ("base", "loop-vectorize", "passed", "main.c", line) in [
        (each["only_in"], each["pass"], each["kind"], each["file"], each["line"])
        for each in found["remarks"]
    ]


def test_a_macro_is_a_cause_in_the_front_end(out):
    assert cause(out, "macro")["stage"] == "front end"


def test_an_edited_source_is_not_compiled_again(out):
    source = out.parent / "source/main.c"
    source.write_text(SOURCE + "int more;\n")
    try:
        assert "changed since the run" in cause(out, "basic")["problem"]
    finally:
        source.write_text(SOURCE)


def steps(text):
    """A pass is a letter. A digit after it is the new state that it left."""
    return [PassDump(word[0], word[1:].encode() or None, len(word) > 1) for word in text.split()]


@pytest.mark.parametrize(
    ("base", "exp", "expected"),
    [
        ("a1 b2 c3", "a1 b4 c3", None),
        ("a1 b2 c3 d4", "a1 b5 c3 d6", Parting("d")),
        ("a1 b2 c3", "a1 b c4", Parting("b", only_in=0)),
        ("a1 c3", "a1 b2 c4", Parting("b", only_in=1)),
        ("a1 b2 d3", "a1 c4 d5", Parting("b", instead="c")),
    ],
)
def test_where_two_pipelines_part_for_good(base, exp, expected):
    assert parting(steps(base), steps(exp)) == expected


def reduced(out, folder, exp, *flags, seconds=2):
    """The budget is short, since what is checked holds after every step."""
    words = ["reduce", str(out), "app", f"--exp={exp}", f"--output_dir={folder}", *flags]
    return main([*words, f"--time_budget={seconds}"])


@pytest.mark.parametrize(
    ("exp", "function", "tool", "flag"),
    [("basic", "crowded", "llc", "-regalloc=basic"), ("scalar", "sum", "opt", "-vectorize-loops=")],
)
def test_a_reproducer_needs_only_llvm(out, tmp_path, exp, function, tool, flag):
    assert reduced(out, tmp_path / "made", exp) == 0
    folder = (tmp_path / "made").rename(tmp_path / "it's moved")
    listings = [(folder / f"{side}.s").read_text() for side in ("base", "exp")]
    assert listings[0] != listings[1]
    assert re.findall(r"^define .*@(\w+)", (folder / "case.ll").read_text(), re.M) == [function]

    def script():
        bare = {"PATH": "/usr/bin:/bin"}
        return subprocess.run([folder / "run.sh"], env=bare, capture_output=True, text=True)

    done = script()
    counts = re.fullmatch(r".*: base (\d+), exp (\d+)\n", done.stdout).groups()
    assert (done.returncode, counts[0] != counts[1]) == (0, True)
    issue = (folder / "issue.md").read_text()
    assert re.search(rf"^{tool} .*{flag}.* case.ll -o exp", issue, re.M)
    assert (folder / "case.ll").read_text().strip() in issue
    assert issue.splitlines()[0].endswith(f" with `{' '.join(VARIANTS[exp][1:])}`")
    assert str(out.parent) not in issue
    assert f"The cause lies {'in' if tool == 'llc' else 'before'} code generation" in issue
    (folder / "case.ll").write_text(f"define void @{function}() {{ ret void }}")
    assert script().returncode == 1


def test_what_cannot_be_reduced_is_said_and_nothing_is_written(out, tmp_path, capsys):
    folder = tmp_path / "made"
    assert reduced(out, folder, "macro") == 1
    assert "the front end makes the difference" in capsys.readouterr().err
    assert reduced(out, folder, "base", "--base=scalar", "--counter=spills") == 2
    assert "swap the sides" in capsys.readouterr().err
    assert reduced(out, folder, "basic", "--function=crouded") == 2
    assert "Did you mean 'crowded'" in capsys.readouterr().err
    assert not folder.exists()
    (tmp_path / "run.sh").write_text("mine")
    assert reduced(out, tmp_path, "basic") == 2
    assert (tmp_path / "run.sh").read_text() == "mine"


def test_a_symbol_and_a_flag_that_need_quoting(tmp_path, monkeypatch):
    symbol = 'é "a" $b'
    label = json.dumps(symbol, ensure_ascii=False)
    renamed = f"unsigned long crowded(unsigned long) __asm__({label});"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.c").write_text(f"#define START 0\n{renamed}\n{SOURCE}")
    variants = ["--variant=base=-I.", "--variant=exp=-mllvm -regalloc=basic '-DX=a\nb'"]
    flags = ["--counters=reloads", "--repetitions=1", "--output_dir=out"]
    assert main(["run", "app.c", *variants, *flags]) == 0
    monkeypatch.chdir(tmp_path.parent)
    assert reduced(tmp_path / "out", tmp_path / "made", "exp", seconds=0.1) == 0
    issue = (tmp_path / "made/issue.md").read_text()
    assert symbol in issue.splitlines()[0]
    assert tmp_path.name not in issue + (tmp_path / "made/exp.s").read_text()
    assert "The cause lies in code generation" in issue
