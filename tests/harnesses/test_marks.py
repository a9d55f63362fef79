"""The regions of optbench.h, against work that is counted by hand."""

import shutil

import pytest
from build_kit import CLANGS, PROGRAMS, Measured, build, run

import compiler_opt
from compiler_opt.toolchain.launcher import INCLUDE

# Instructions per entry, without the few around the work.
WORK = {
    "outer": 2 * (60_000 + 15_000),
    'inner, "quoted"': 2 * 20_000,
    "recursive": 2 * 40_000,
    "item": 2 * 20_000,
    "helped": 2 * 70_000,
}
ENTRIES = {"outer": 1, 'inner, "quoted"': 3, "recursive": 1, "item": 6, "helped": 1, "pages": 1}


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    return build(tmp_path_factory.mktemp("counted") / "marked", ["marked.c"])


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """With a copy of the header, in the way that is hardest for finding the runtime."""
    folder = tmp_path_factory.mktemp("plain")
    shutil.copy(INCLUDE / "optbench.h", folder)
    flags = ["-O2", "-fno-pic", "-no-pie", "-s", f"-I{folder}"]
    run("gcc", *flags, PROGRAMS / "marked.c", "-o", folder / "marked")
    return folder / "marked"


def test_each_name_is_a_case_that_is_counted_per_entry(counted):
    measured = Measured(counted, "--counters=instructions")
    assert {row["name"]: row["iterations"] for row in measured.rows} == ENTRIES
    for name, work in WORK.items():
        assert work <= measured.value(name, "instructions") <= work + 150, name
    assert measured.context["counters"]["instructions"]["region"] == "entry"


def test_valgrind_counts_the_same_work(plain):
    flags = ["--engine=valgrind", "--counters=instructions", "--repetitions=1"]
    measured = Measured(plain, *flags, "--filter=inner|item|helped")
    for name, around in {'inner, "quoted"': 500, "item": 500, "helped": 20_000}.items():
        assert WORK[name] <= measured.value(name, "instructions") <= WORK[name] + around, name


def test_perf_counts_the_page_faults_of_the_region_alone(plain):
    measured = Measured(plain, "--counters=page-faults", "--repetitions=1", "--filter=pages|inner")
    assert 100 <= measured.value("pages", "page-faults") <= 103
    assert measured.value('inner, "quoted"', "page-faults") <= 1


def test_time_is_taken_per_entry(plain):
    measured = Measured(plain, "--counters=time", "--repetitions=1")
    assert {row["name"]: row["iterations"] for row in measured.rows} == ENTRIES
    assert all(row["real_time"] > 0 and row["cpu_time"] > 0 for row in measured.rows)


# Each start is noted. The regions spin for 2, 4 and 8 ms, and `c` is also entered inside `d`.
SPINS = r"""
#include <optbench.h>
#include <stdio.h>
#include <time.h>
static void Spin(const char* name, int milliseconds) {
  optbench_begin(name);
  for (clock_t end = clock() + CLOCKS_PER_SEC / 1000 * milliseconds; clock() < end;) {}
  optbench_end();
}
int main(int count, char** words) {
  fputc('.', fopen(words[1], "a"));
  Spin("a", 2), Spin("b", 4), Spin("a", 2), Spin("c", 4);
  optbench_begin("d"), Spin("c", 12), optbench_end();
}
"""


def test_one_run_times_all_regions_that_are_inside_no_other(tmp_path):
    (tmp_path / "p.c").write_text(SPINS)
    program = build(tmp_path / "p", [tmp_path / "p.c"], instrument=False)
    measured = Measured(program, "--counters=time", "--repetitions=1", "--", f"{tmp_path}/starts")
    assert {row["name"]: row["iterations"] for row in measured.rows} == {
        "a": 2,
        "b": 1,
        "c": 2,
        "d": 1,
    }
    for name, least in {"a": 2e6, "b": 4e6, "c": 8e6, "d": 12e6}.items():
        assert measured.value(name, "cpu_time") >= 0.99 * least
    assert (tmp_path / "starts").read_text() == "..."  # The listing, all regions, and `c`.


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("unclosed", "ended inside the region"),
        ("unopened", "without an optbench_begin"),
        ("child", "a child process enters it"),
        ("names", "limit of 1,000 names"),
        ("none", "never calls optbench_begin"),
    ],
)
def test_a_region_that_cannot_be_measured_says_why(counted, fault, said):
    measured = Measured(counted, "--counters=instructions", "--", fault)
    assert (measured.status, measured.rows) == (1, [])
    assert said in measured.stderr


def test_the_marks_do_nothing_outside_optbench(plain):
    assert run(plain, "unopened") == "done\n"


@pytest.mark.parametrize("language", [["-xc", "-std=c89"], ["-xc++", "-std=c++98"]])
def test_the_header_draws_no_warning(language):
    source = (
        '#include "optbench.h"\nint main(void) { optbench_begin("a"); optbench_end(); return 0; }'
    )
    strict = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-fsyntax-only"]
    for compiler in (CLANGS[0].cc, "gcc"):
        assert run(compiler, *language, *strict, f"-I{INCLUDE}", "-", input=source + "\n") == ""


def test_the_regions_of_several_commands_are_told_apart(tmp_path):
    shutil.copy(PROGRAMS / "marked.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(marked marked.c)\n"
    )
    (tmp_path / "x.toml").write_text(
        'counters = ["instructions"]\nfilter = "item"\nrecord_code_size = false\n'
        'variants = {base = {}}\n[suite]\nkind = "commands"\nsource = "."\n'
        'commands = [{target = "marked", name = "a"},'
        ' {target = "marked", name = "a/b", arguments = ["item"]}]\n'
    )
    (result,) = compiler_opt.run(tmp_path / "x.toml", output_dir=tmp_path / "out").values()
    counts = dict(zip(result["name"], result["instructions"], strict=True))
    assert counts == pytest.approx({"a/item": 40_000, "a/b/item": 10_000}, abs=50)
