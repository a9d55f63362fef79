"""What counts as the same code, and what is then left out."""

import pytest
from build_kit import CLANGS, run
from experiment_kit import (
    BASIC,
    OPTBENCH,
    about,
    command,
    read,
    run_here,
    write_config,
    write_project,
)

from compiler_opt.harnesses.program import Program
from compiler_opt.measuring.store.loaded_code import LoadedCode

MAIN = """
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
int linked(void);
int number = NUMBER;
int main(int count, char** words) {
  return puts(TEXT) + FUNCTION(count) + linked() + number + !dlopen("./plugin.so", RTLD_NOW);
}
"""


def code_of(folder, *flags, linked=1, plugin=1):
    folder.mkdir()
    cc = CLANGS[0].cc
    for name, value in (("liblinked.so", linked), ("plugin.so", plugin)):
        source = f"int linked(void) {{ return {value}; }}"
        run(cc, "-shared", "-xc", "-", "-o", folder / name, input=source)
    usual = ['-DTEXT="one"', "-DNUMBER=1", "-DFUNCTION=sin", "-w", "-O2", "-Wl,--build-id=uuid"]
    libraries = ["-L.", "-llinked", "-lm", "-Wl,-rpath,$ORIGIN"]
    run(cc, *usual, *flags, "-xc", "-", *libraries, "-o", "app", input=MAIN, cwd=folder)
    program = Program("app", folder / "app", folder)
    return LoadedCode().sha256(program, folder, [program])


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return code_of(tmp_path_factory.mktemp("code") / "usual")


@pytest.mark.parametrize("flag", ["-g", "-s"])
def test_paths_symbols_debug_information_and_build_ids_do_not_count(tmp_path, usual, flag):
    assert code_of(tmp_path / "a much longer name", flag) == usual


@pytest.mark.parametrize(
    "change",
    ['-DTEXT="two"', "-DNUMBER=2", "-DFUNCTION=cos", {"linked": 2}, {"plugin": 2}],
    ids=str,
)
def test_data_imports_libraries_and_plug_ins_do(tmp_path, usual, change):
    flags, values = ([], change) if isinstance(change, dict) else ([change], {})
    assert code_of(tmp_path / "other", *flags, **values) != usual


def test_a_link_to_another_program_of_the_users_does_not(tmp_path):
    before = code_of(folder := tmp_path / "build")
    (folder / "a.out").symlink_to(CLANGS[0].cc)
    program = Program("app", folder / "app", folder)
    assert LoadedCode().sha256(program, folder, [program]) == before


def test_the_same_code_runs_once_and_the_flag_runs_it_twice(tmp_path):
    suite = write_project(tmp_path / "src", library="SHARED")
    variants = {"base": {}, "with debug info": {"flags": ["-g"]}, "basic": {"flags": BASIC}}
    config = write_config(
        tmp_path, suite=suite, variants=variants, counters=["time", "compile_time"], repetitions=1
    )
    base, twin, other = (tmp_path / "optbench-out" / f"{name}.json" for name in variants)

    def value(path, counter):
        (row,) = read(path)["benchmarks"]
        return row[counter]

    done = command(OPTBENCH, "run", config, cwd=tmp_path)
    assert "'with debug info' has the same code as 'base' in app" in done.stderr
    assert about(twin)["executables"]["app"]["same_code_as"] == "base"
    assert "same_code_as" not in about(other)["executables"]["app"]
    assert value(twin, "real_time") == value(base, "real_time") != value(other, "real_time")
    assert value(twin, "compile_time") != value(base, "compile_time")

    config = write_config(tmp_path, suite=suite, variants=variants, counters=["time"])
    command(OPTBENCH, "run", config, "--measure_same_code", cwd=tmp_path)
    assert "same_code_as" not in about(twin)["executables"]["app"]
    assert value(twin, "real_time") != value(base, "real_time")


@pytest.mark.parametrize("counter", ["instructions", "time"])
def test_the_same_code_on_other_data_is_measured_twice(tmp_path, counter):
    suite = write_project(tmp_path / "src")
    (tmp_path / "src" / "table.c").write_text("int putchar(int); int main() { putchar(ROWS); }")
    (tmp_path / "src" / "main.c").write_text(
        '#include <stdio.h>\nint main(void) { return !fgetc(fopen("table.txt", "r")); }'
    )
    with (tmp_path / "src" / "CMakeLists.txt").open("a") as lists:
        lists.write("add_executable(table table.c)\n")
        lists.write("add_custom_command(TARGET app POST_BUILD COMMAND table >table.txt)\n")
    rows = {"base": "1", "alike": "0+1", "other": "2"}
    variants = {name: {"flags": [f"-DROWS={value}"]} for name, value in rows.items()}
    for _ in ("first", "with cached counts"):
        run_here(tmp_path, suite=suite, variants=variants, counters=[counter])
        entries = (about(tmp_path / "out" / f"{name}.json")["executables"]["app"] for name in rows)
        assert [each.get("same_code_as") for each in entries] == [None, "base", None]
