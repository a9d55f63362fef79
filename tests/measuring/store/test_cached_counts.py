"""A count comes from the cache only if running the program would give that count again."""

import os
import socket

import pytest
from build_kit import Measured, build
from experiment_kit import BASIC, about, needs_exact, run_here, write_project

from compiler_opt.api.commands import measure_path
from compiler_opt.cache import store
from compiler_opt.results.profiles_format import ProfileReader

pytestmark = needs_exact

# Its first argument says where it finds how much work to do. Each start adds a line to $STARTS.
SOURCE = r"""
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int number_in(FILE* file) {
  int number = 0;
  return file && fscanf(file, "%d", &number) == 1 ? number : 0;
}

static int amount(const char* how) {
  if (!strcmp(how, "file")) return number_in(fopen("data/amount", "r"));
  if (!strcmp(how, "absent")) return number_in(fopen("data/later", "r"));
  if (!strcmp(how, "child")) return number_in(popen("cat data/amount", "r"));
  if (!strcmp(how, "link")) {
    unlink("link");
    if (symlink("data/amount", "link")) return 0;
    return number_in(fopen("link", "r"));
  }
  if (!strcmp(how, "variable")) return atoi(getenv("AMOUNT"));
  if (!strcmp(how, "size")) {
    struct stat file;
    return stat("data/amount", &file) ? 0 : file.st_size;
  }
  if (!strcmp(how, "folder")) {
    int count = 0;
    for (DIR* folder = opendir("data"); readdir(folder);) ++count;
    return count;
  }
  if (!strcmp(how, "place")) return strlen(getcwd(0, 0));
  if (!strcmp(how, "pid")) return getpid() % 30000;
  if (!strcmp(how, "update")) {
    int number = number_in(fopen("data/amount", "r"));
    fprintf(fopen("data/amount", "w"), "%d", number + 1);
    return 1;
  }
  if (!strcmp(how, "socket")) {
    struct sockaddr_un address = {AF_UNIX, "data/socket"};
    return 2 + connect(socket(AF_UNIX, SOCK_STREAM, 0), (void*)&address, sizeof address);
  }
  if (!strcmp(how, "debugger")) {
    int status;
    if (!fork()) _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    if (wait(&status) < 0 || status) exit(1);
  }
  return 1;
}

int main(int argc, char** argv) {
  fputs("start\n", fopen(getenv("STARTS"), "a"));
  fputs("done\n", fopen("output", "w"));
  for (volatile int left = amount(argv[1]); left > 0;) --left;
}
"""


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    (folder / "reader.c").write_text(SOURCE)
    return build(folder / "reader", [folder / "reader.c"], ["-O1"])


@pytest.fixture
def count(reader, tmp_path, monkeypatch):
    """Gives the instructions, and whether the program ran."""
    starts = tmp_path / "starts"
    monkeypatch.setenv("STARTS", str(starts))
    monkeypatch.setenv("AMOUNT", "5")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "amount").write_text("5")

    def counted(how, folder=tmp_path, **options):
        starts.unlink(missing_ok=True)
        options = {"counters": ["instructions"], **options}
        result = measure_path(reader, [how], None, folder, **options)
        assert not result.failures
        return [row["instructions"] for row in result.benchmarks], starts.exists()

    return counted


@pytest.mark.parametrize("how", ["file", "absent", "child", "link", "variable", "size", "folder"])
def test_a_change_to_anything_that_the_program_finds_by_itself_is_measured(
    how, count, tmp_path, monkeypatch
):
    first, _ = count(how)
    if how != "link":  # Which it makes anew each time.
        assert count(how) == (first, False)
    if how == "variable":
        monkeypatch.setenv("AMOUNT", "7")
    else:
        name = "later" if how in ("absent", "folder") else "amount"
        (tmp_path / "data" / name).write_text("70")
    changed, ran = count(how)
    assert ran
    assert changed != first
    assert count(how, fresh=True) == (changed, True)


def test_content_decides_and_not_times_or_the_shell(count, tmp_path, monkeypatch):
    first, _ = count("file")
    amount = tmp_path / "data" / "amount"
    amount.touch()
    monkeypatch.setenv("OLDPWD", "/elsewhere")
    assert count("file", counters=["loads", "instructions"]) == (first, False)
    before = amount.stat()
    amount.write_text("6")
    os.utime(amount, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert count("file")[0] != first


@pytest.mark.parametrize("how", ["pid", "update", "socket", "debugger"])
def test_what_varies_or_cannot_be_known_is_measured_every_time(how, count, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("data/socket")
        server.listen()
        assert [count(how)[1] for _ in range(2)] == [True, True]


def test_a_program_that_looks_for_a_debugger_finds_none(tmp_path):
    source = tmp_path / "wary.c"
    source.write_text(r"""
#include <stdio.h>
int main(void) {
  char line[256];
  int tracer = -1;
  for (FILE* status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
    if (sscanf(line, "TracerPid: %d", &tracer) == 1) break;
  return tracer != 0;
}
""")
    wary = build(tmp_path / "wary", [source])
    result = measure_path(wary, [], None, tmp_path, counters=["instructions"])
    assert not result.failures
    assert len(result.benchmarks) == 2


def test_valgrind_has_entries_of_its_own(reader, count, tmp_path):
    plain = build(tmp_path / "plain" / "reader", [reader.with_suffix(".c")], instrument=False)

    def counted():
        options = {"counters": ["instructions"], "engine": "valgrind", "repetitions": 1}
        result = measure_path(plain, ["file"], None, tmp_path, **options)
        (entry,) = result.context["optbench"]["executables"].values()
        return result.benchmarks[0]["instructions"], "counted" in entry

    first, _ = counted()
    assert counted() == (first, True)
    (tmp_path / "data" / "amount").write_text("9")
    assert counted()[0] > first


def test_a_program_that_sees_its_path_is_measured_again_in_a_longer_one(reader, count, tmp_path):
    def counted(temporary):
        (tmp_path / temporary).mkdir()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tempfile.tempdir", str(tmp_path / temporary))
            measured = Measured(reader, "--counters=instructions", "--", "place")
        return measured.value("reader", "instructions"), "from the cache" in measured.stderr

    first, _ = counted("one")
    assert counted("two") == (first, True)
    assert counted("three")[0] > first


def test_a_damaged_entry_is_measured_again(count):
    first, _ = count("file")
    (entry,) = (store.cache_dir() / "counts").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert count("file") == (first, True)


def test_the_next_run_folder_gets_the_same_rows_and_block_counts(tmp_path):
    suite = write_project(tmp_path / "project")
    folders = [tmp_path / name for name in ("first", "another")]

    def run(folder, **variants):
        folder.mkdir(exist_ok=True)
        results = run_here(folder, suite=suite, repetitions=2, variants={"base": {}, **variants})
        profile = ProfileReader(folder / "out" / "base.json").read("app", "app")
        assert [each.path.is_relative_to(folder) for each in profile.modules] == [True]
        blocks = sorted((block.start, n) for block, n in profile.executions.items())
        rows = [{**row, "run": None} for row in results["base"].benchmarks]
        return rows, blocks, about(folder / "out" / "base.json")["executables"]["app"]

    *first, entry = run(folders[0], exp={})
    assert "counted" not in entry
    *second, again = run(folders[1], exp={"flags": BASIC})
    assert second == first
    assert again["counted"]
    assert again["outputs"] == entry["outputs"]
    assert "counted" not in about(folders[1] / "out" / "exp.json")["executables"]["app"]
