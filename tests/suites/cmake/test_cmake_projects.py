"""Users' own CMake projects, and what a second run rebuilds."""

import pytest
from experiment_kit import (
    BASIC,
    OPTBENCH,
    about,
    command,
    crowded,
    needs_exact,
    run_here,
    supported_clangs,
    take_compiled,
    write_config,
    write_project,
    write_wrapper,
)

from compiler_opt.errors import OptbenchError, UsageError

pytestmark = [pytest.mark.newest, needs_exact]

EVERYTHING = {"main.c", "first.c", "second.c"}
TWO = {"base": {}, "exp": {"flags": BASIC}}


def instructions(results) -> dict[str, float]:
    assert not any(result.failures for result in results.values())
    return {name: result.benchmarks[0]["instructions"] for name, result in results.items()}


@pytest.mark.parametrize("clang", supported_clangs(), ids=lambda clang: str(clang.major))
def test_spaces_a_shared_library_and_werror(tmp_path, clang):
    folder = tmp_path / "my work (é)"
    strict = "add_compile_options(-Wall -Werror -Werror=unused-command-line-argument)"
    suite = write_project(folder / "the source", strict, "SHARED")
    variants = {
        "the base": {"compiler": clang.cc},
        "exp": {"compiler": clang.cc, "flags": [*BASIC, "-Wl,--as-needed"]},
    }
    counts = instructions(run_here(folder, suite=suite, variants=variants))
    assert 50_000 < counts["the base"] < counts["exp"]  # Nearly all of it is in the library.
    assert about(folder / "out" / "exp.json")["compiler"]["version"] == clang.version
    take_compiled(folder)
    run_here(folder, suite=suite, variants=variants)
    assert take_compiled(folder) == {}


@pytest.mark.parametrize(
    "setting",
    [
        "set(CMAKE_C_COMPILER_LAUNCHER false)",
        "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE false)\n"
        "set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK false)",
        "set_property(DIRECTORY PROPERTY RULE_LAUNCH_COMPILE false)",
    ],
    ids=["variable", "global", "directory"],
)
def test_the_projects_own_launcher_is_left_out(tmp_path, setting):
    suite = write_project(tmp_path / "src", setting)
    assert instructions(run_here(tmp_path, suite=suite, variants={"one": {}}))["one"] > 50_000


def test_the_users_own_project_include_still_runs(tmp_path):
    suite = write_project(tmp_path / "src", "if(NOT SEEN)\nmessage(FATAL_ERROR unseen)\nendif()")
    (tmp_path / "mine.cmake").write_text("set(SEEN ON)")
    suite["cmake_options"] = [f"-DCMAKE_PROJECT_INCLUDE:FILEPATH={tmp_path}/mine.cmake"]
    assert instructions(run_here(tmp_path, suite=suite, variants={"one": {}}))["one"] > 50_000


def test_a_project_that_shuts_out_the_launcher_is_refused(tmp_path):
    suite = write_project(tmp_path / "src")
    lists = tmp_path / "src" / "CMakeLists.txt"
    lists.write_text("set(CMAKE_PROJECT_INCLUDE own.cmake)\n" + lists.read_text())
    (tmp_path / "src" / "own.cmake").touch()
    with pytest.raises(UsageError, match="flags would not reach"):
        run_here(tmp_path, counters=["time"], suite=suite, variants=TWO)


@pytest.mark.parametrize(
    ("kind", "library"), [("RUNTIME", "STATIC"), ("LIBRARY", "SHARED"), ("ARCHIVE", "STATIC")]
)
def test_outputs_that_variants_would_share_are_refused(tmp_path, kind, library):
    setting = f"set(CMAKE_{kind}_OUTPUT_DIRECTORY ${{CMAKE_SOURCE_DIR}}/bin)"
    suite = write_project(tmp_path / "src", setting, library)
    with pytest.raises(UsageError, match=f"{kind}_OUTPUT_DIRECTORY"):
        run_here(tmp_path, suite=suite, variants=TWO)
    assert take_compiled(tmp_path) == {}


@pytest.mark.quick
def test_three_variants_then_one(tmp_path):
    suite = write_project(tmp_path / "src")
    config = write_config(tmp_path, suite=suite, variants={**TWO, "small": {"flags": ["-Os"]}})
    done = command(
        OPTBENCH, "run", config, "--output_dir=out", "--fail_above=0", cwd=tmp_path, status=1
    )
    assert "exp fails" in done.stderr
    table = done.stdout
    assert "exp" in table
    assert "small" in table
    config = write_config(tmp_path, suite=suite, variants={"base": {}})
    table = command(OPTBENCH, "run", config, "--output_dir=out", cwd=tmp_path).stdout
    assert "app" in table
    assert "instructions" in table


def test_a_variant_that_only_crashes_exits_1(tmp_path):
    suite = write_project(tmp_path / "src")
    (tmp_path / "src" / "main.c").write_text("int main(void) { if (BAD) __builtin_trap(); }")
    variants = {"base": {"flags": ["-DBAD=0"]}, "exp": {"flags": ["-DBAD=1"]}}
    config = write_config(tmp_path, suite=suite, variants=variants)
    done = command(OPTBENCH, "run", config, cwd=tmp_path, status=1)
    assert "crashed: app" in done.stderr


def test_each_change_rebuilds_what_it_must(tmp_path):
    suite = write_project(tmp_path / "src")
    variants = {"base": {}, "exp": {"compiler": write_wrapper(tmp_path / "bin")}}

    def rebuilt() -> tuple[dict, dict]:
        counts = instructions(run_here(tmp_path, suite=suite, variants=variants))
        return take_compiled(tmp_path / "out"), counts

    _, first = rebuilt()
    assert first["base"] == first["exp"]
    assert rebuilt() == ({}, first)

    variants["base"]["flags"] = BASIC
    compiled, basic = rebuilt()
    assert compiled == {"base-instrumented": EVERYTHING}
    assert basic["base"] > first["base"]

    write_wrapper(tmp_path / "bin", 'case "$*" in *-O3*) set -- "$@" -mllvm -regalloc=basic;; esac')
    compiled, counts = rebuilt()
    assert compiled == {"exp-instrumented": EVERYTHING}
    assert counts["exp"] == basic["base"]

    (tmp_path / "src" / "second.c").write_text(crowded("second", 9))
    compiled, counts = rebuilt()
    assert compiled == {"base-instrumented": {"second.c"}, "exp-instrumented": {"second.c"}}
    assert counts["base"] < basic["base"]

    (tmp_path / "src" / "second.c").write_text("not C")
    with pytest.raises(OptbenchError, match=r"(?s)second\.c:1:1: error.*build\.log"):
        rebuilt()
