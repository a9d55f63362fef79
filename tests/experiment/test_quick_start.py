"""`optbench run` on source files and on a project's folder, with no config."""

import shutil
import tomllib

import pytest
from build_kit import CLANGS, run
from experiment_kit import ROOT, needs_exact, read

from compiler_opt.cli.main import main
from compiler_opt.errors import UsageError
from compiler_opt.experiment.quick_start import as_toml, config_for_sources

pytestmark = pytest.mark.newest


PROJECT = ROOT / "tests/fixtures/own_build"
COUNT = ["--counters=instructions", "--repetitions=1"]
# It needs a file of the current folder, and makes another.
READER = """#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  int rounds = 0;
  if (fscanf(fopen("rounds.txt", "r"), "%d", &rounds) != 1 || !fopen("litter", "w")) return 1;
  for (volatile int i = 0; i < rounds * atoi(argv[argc - 1]) * FACTOR; ++i);
}
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(folder, variant):
    return {
        row["name"]: row["instructions"] for row in read(folder / f"{variant}.json")["benchmarks"]
    }


def shown_config(capsys):
    text = capsys.readouterr().out
    return text[text.index("# The same as a config") : text.index("# End of the config")]


@needs_exact
def test_a_file_and_the_config_that_is_shown_give_the_same_counts(tmp_path, capsys):
    (tmp_path / "my prog.c").write_text(READER)
    (tmp_path / "rounds.txt").write_text("1000")
    variants = ["--variant", "base=-DFACTOR=1", "--variant", "twice é='-DFACTOR=(1 + 1)'"]
    assert main(["run", "my prog.c", *variants, *COUNT, "--", "--help", "3"]) == 0
    base, twice = (counts(tmp_path / "optbench-out", name) for name in ("base", "twice é"))
    assert twice["my prog --help 3"] > 1.5 * base["my prog --help 3"] > 15_000
    assert not (tmp_path / "litter").exists()

    (tmp_path / "shown.toml").write_text(shown_config(capsys))
    assert main(["run", "shown.toml", "--output_dir=again"]) == 0
    assert counts(tmp_path / "again", "twice é") == twice


@needs_exact
def test_ir_c_and_cxx_together_and_a_harness_that_only_a_header_names(tmp_path):
    run(CLANGS[0].cc, "-O1", "-S", "-emit-llvm", PROJECT / "lib/second.c", "-o", "second.ll")
    (tmp_path / "only.c").write_text("int only_c(int new) { return new; }\n")
    (tmp_path / "own.h").write_text("#include <benchmark/benchmark.h>\n")
    (tmp_path / "bench.CPP").write_text(
        '#include "own.h"\nextern "C" int only_c(int), second(long);\n'
        "void Loop(benchmark::State& s) { for (auto _ : s) second(only_c(100)); }\n"
        "BENCHMARK(Loop);\n"
    )
    files = ["bench.CPP", "second.ll", "only.c"]
    assert main(["run", *files, "--variant=base=", *COUNT]) == 0
    assert 300 < counts(tmp_path / "optbench-out", "base")["Loop"] < 1500


@needs_exact
def test_the_only_program_of_a_folder_is_found(tmp_path, capsys):
    shutil.copytree(PROJECT, "project", ignore=shutil.ignore_patterns("*.ac", "meson.build"))
    assert main(["run", "project", "--variant=base=", *COUNT]) == 0
    assert counts(tmp_path / "optbench-out", "base")["app"] > 10_000
    assert tomllib.loads(shown_config(capsys))["suite"]["commands"] == [{"executable": "app"}]


@pytest.mark.parametrize(
    ("files", "program"),
    [
        (["Makefile"], "make"),
        (["Makefile", "configure"], "./configure"),
        (["Makefile", "configure.ac"], "autoreconf"),
        (["Makefile", "configure", "meson.build"], "meson"),
        (["Makefile", "meson.build", "CMakeLists.txt"], None),
    ],
)
def test_a_folder_is_built_by_what_it_holds(tmp_path, files, program):
    for name in files:
        (tmp_path / name).touch()
    build = config_for_sources(".")["suite"].get("build", [None])[0]
    assert (build[0] if isinstance(build, list) else build) == program


def test_paths_in_flags_start_where_they_were_typed(tmp_path):
    for name in ("a.c", "basic", "p.prof"):
        (tmp_path / name).touch()
    flags = "-I. -I basic -fprofile-use=p.prof -mllvm -regalloc=basic -DF=a.c -march=armv8.2-a"
    whole = f"-I{tmp_path} -I {tmp_path}/basic -fprofile-use={tmp_path}/p.prof".split()
    assert (
        config_for_sources("a.c", [f"a={flags}"])["variants"]["a"]["flags"]
        == whole + flags.split()[4:]
    )


def test_gtest_is_linked_and_any_text_survives_the_config(tmp_path):
    (tmp_path / "a.cc").write_bytes(b"\xef\xbb\xbf# include <gtest/gtest.h>\r\n")
    words = ['a"b\\c\n\x1b\x7f😀', ""]
    table = config_for_sources("a.cc", ["a.b=gcc -O3"], arguments=words)
    assert {"{cxx}", "-lgtest_main", "-lgtest"} <= set(table["suite"]["build"])
    assert table["variants"] == {"a.b": {"compiler": "gcc", "flags": ["-O3"]}}
    assert table["suite"]["commands"][0]["arguments"] == words
    text = as_toml(table, {"pin": False, "fresh": True}, [])
    assert text.replace("\n", "").isprintable()
    assert tomllib.loads(text) == {"pin": False, **table}


@pytest.mark.parametrize(
    ("names", "keys", "words"),
    [
        (["gone.c"], {}, "gone.c is not there"),
        (["a.c", "input.txt"], {}, "arguments go after --"),
        (["a.c", "."], {}, "named alone"),
        (["."], {}, "no CMakeLists.txt, meson.build, configure or Makefile"),
        (["a.c"], {"variants": ["-O3"]}, "NAME=FLAGS"),
        (["a.c"], {"variants": ["a=", "a=-O3"]}, "Two variants"),
        (["a.c"], {"variants": ["a='-O3"]}, "No closing quotation"),
        (["a.c"], {"variants": ["a/b="]}, "cannot name a file"),
        (["builtin"], {"arguments": ["1"]}, "words after --"),
    ],
)
def test_bad_starts_are_refused(tmp_path, names, keys, words):
    (tmp_path / "a.c").touch()
    (tmp_path / "input.txt").touch()
    with pytest.raises(UsageError, match=words):
        config_for_sources(names, **keys)
