"""A project is configured and built as it would be by hand, or else refused."""

import dataclasses
import shutil

import pytest
from build_kit import CLANGS, counts, run
from experiment_kit import BASIC, needs_exact, run_here

from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.errors import OptbenchError, UsageError
from compiler_opt.experiment.quick_start import config_for_sources
from compiler_opt.suites.commands import CommandsSuite
from compiler_opt.toolchain.installed import find_toolchain

pytestmark = needs_exact

CMAKE = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n"
MAKE = ["make", "-j{jobs}", "CC={cc}"]
PRINTS = '#include <stdio.h>\nint main(void) { printf("%d", ANSWER); }\n'
WARNS = "static int unused;\n"
CALLS = '#include <stdio.h>\nint work(void);\nint main(void) { printf("%d", work()); }\n'
# Two instructions a round.
SPINS = """int work(void) {
  long rounds = ROUNDS;
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
  return ROUNDS;
}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "src" / name).write_text(text)
    return folder / "src"


def built(folder, files, *flags, build=(), role="plain", clang=CLANGS[0], relinks=False):
    suite = CommandsSuite(
        source=write(folder, files), build=list(build), commands=[{"executable": "app"}]
    )
    compiler, keys = Compiler(clang, flags), {"title": "it", "profiles": {}, "jobs": 2}
    (program,) = make_build(suite, compiler, role, folder / "out", relinks=relinks, **keys).programs
    return program.path


@pytest.mark.parametrize("clang", [CLANGS[0], find_toolchain("gcc")], ids=["clang", "gcc"])
def test_a_warning_fails_a_feature_test_but_not_the_build(tmp_path, clang):
    """The tests come before and after the files that stop the build, with the same options."""
    files = {
        "Makefile": "CC += -Wall -Werror\n"
        "has = $(shell $(CC) -c $1 -o try.o $2 && echo 1 || echo 0)\n"
        "FIRST := $(call has,shown.c)\n"
        "app: main.c a.o b.o\n"
        "\t$(CC) -DANSWER=1$(FIRST)$(call has,hidden.c,2>/dev/null)$(call has,fine.c) $^ -o $@\n",
        "main.c": PRINTS + WARNS,
        "fine.c": "int fine;",
        **dict.fromkeys(("a.c", "b.c", "shown.c", "hidden.c"), WARNS),
    }
    assert run(built(tmp_path, files, build=["make", "-j2"], clang=clang)) == "1001"


def test_a_script_that_cannot_run_twice_gets_past_a_warning_but_not_an_error(tmp_path):
    build = ["sh", "-ec", "mkdir once; $CC -Werror=unused-variable -DANSWER=7 main.c -o app"]
    assert run(built(tmp_path, {"main.c": PRINTS + WARNS}, build=build)) == "7"
    with pytest.raises(OptbenchError, match="unknown type name"):
        built(tmp_path, {"main.c": f"{PRINTS}{WARNS}not C;"}, build=build)


def test_only_the_projects_own_unused_arguments_fail_a_feature_test(tmp_path):
    script = """has() { $CC -Werror "$@" -c $NAME.c -o try.o 2>/dev/null && echo 1 || echo 0; }
    for NAME in try conftest; do echo 'int i = WANTED;' >$NAME.c; all=$all$(has)$(has -pie); done
    $CC -O1 -DANSWER=$all main.c -o app"""
    flags = ["-DWANTED=1", "-Wl,--as-needed", "-std=c++20"]
    assert run(built(tmp_path, {"main.c": PRINTS}, *flags, build=["sh", "-ec", script])) == "1010"


@pytest.mark.parametrize(
    ("typed", "seen"),
    [
        (f"clang-{CLANGS[0].major}", f"clang-{CLANGS[0].major} clang++-{CLANGS[0].major}"),
        ("g++", "gcc g++"),
        ("cc", "cc c++"),
    ],
)
def test_the_compiler_goes_by_the_name_that_was_typed(tmp_path, typed, seen):
    files = {
        "Makefile": """app: main.c\n\t$(CC) '-DNAMES="$(CC) $(CXX)"' $^ -o $@\n""",
        "main.c": "int puts(const char*);\nint main(void) { puts(NAMES); }\n",
    }
    assert run(built(tmp_path, files, build=MAKE, clang=find_toolchain(typed))).strip() == seen


def test_a_script_may_call_the_compiler_whose_name_it_has(tmp_path):
    script = tmp_path / "gcc"
    script.write_text('#!/bin/sh\nexec gcc -DANSWER=3 "$@"\n')
    script.chmod(0o755)
    clang = dataclasses.replace(find_toolchain("gcc"), cc=script)
    build = ["{cc}", "main.c", "-o", "app"]
    assert run(built(tmp_path, {"main.c": PRINTS}, build=build, clang=clang)) == "3"


def test_a_source_that_is_preprocessed_apart_gets_the_flags_and_our_header(tmp_path):
    build = ["sh", "-ec", "$CC -E main.c >main.i; $CC main.i -o app"]
    files = {"main.c": f"#include <optbench.h>\n{PRINTS}"}
    assert run(built(tmp_path, files, "-DANSWER=4", build=build)) == "4"


def test_cmakes_checks_see_the_flags_of_each_run(tmp_path):
    files = {
        "CMakeLists.txt": f"{CMAKE}include(CheckCSourceRuns)\n"
        'check_c_source_runs("int main(void) { return !__POPCNT__; }" HAS)\n'
        "add_executable(app main.c)\ntarget_compile_definitions(app PRIVATE ANSWER=1${HAS})",
        "main.c": PRINTS,
    }
    assert run(built(tmp_path, files, "-mpopcnt", *BASIC)) == "11"
    assert run(built(tmp_path, {}, *BASIC)) == "1"


def test_a_check_runs_code_for_aarch64(tmp_path):
    files = {
        "CMakeLists.txt": f"{CMAKE}include(CheckCSourceRuns)\n"
        'check_c_source_runs("int main(void) { return !__aarch64__; }" HAS)\n'
        "if(HAS)\nadd_executable(app main.c)\nendif()",
        "main.c": "int main(void) {}",
    }
    assert built(tmp_path, files, "--target=aarch64-linux-gnu").exists()


def test_layouts_leave_the_build_as_it_is_by_hand(tmp_path):
    files = {"main.c": "int unused(int x) { return x * x; }\nint main(void) {}"}
    words = ["-O2", "-Wl,--gc-sections", "main.c", "-o", "app"]
    ours = built(tmp_path, files, build=["{cc}", *words], relinks=True)
    run(CLANGS[0].cc, *words, cwd=tmp_path / "src")
    assert ours.read_bytes() == (tmp_path / "src" / "app").read_bytes()


EXTERNAL = (
    "include(ExternalProject)\nExternalProject_Add(lib SOURCE_DIR ${CMAKE_SOURCE_DIR}/lib "
    'BINARY_DIR lib INSTALL_COMMAND "" BUILD_BYPRODUCTS lib/libwork.a %s)\n'
    "add_executable(app main.c)\nadd_dependencies(app lib)\n"
    "target_link_libraries(app ${CMAKE_BINARY_DIR}/lib/libwork.a)\n"
)
CUSTOM = (
    "add_custom_command(OUTPUT {1} COMMAND {0} -c ${{CMAKE_SOURCE_DIR}}/lib/work.c -o {1})\n"
    "add_executable(app main.c {1})\n"
)


def with_library(lists):
    return {
        "CMakeLists.txt": CMAKE + lists,
        "main.c": CALLS,
        "lib/work.c": SPINS + WARNS,
        "lib/CMakeLists.txt": f"{CMAKE}add_compile_options(-Wall -Werror)\n"
        "add_library(work work.c)",
    }


@pytest.mark.parametrize(
    "lists",
    [
        EXTERNAL % "CMAKE_ARGS -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}",
        EXTERNAL % 'CONFIGURE_COMMAND "" BUILD_COMMAND make -f <SOURCE_DIR>/own VPATH=<SOURCE_DIR>',
    ],
    ids=["cmake", "make"],
)
def test_an_external_project_is_built_as_the_variant(tmp_path, lists):
    files = with_library(lists) | {"lib/own": "libwork.a: work.o\n\tar rc $@ $^\n"}
    for rounds in (1000, 3000):
        app = built(tmp_path, files, f"-DROUNDS={rounds}", role="instrumented")
        files = {}
        assert 0 < counts(app, repetitions=1)["instructions"] - 2 * rounds < 50
    edited = {"lib/work.c": SPINS.replace("return ROUNDS", "return 5")}
    assert run(built(tmp_path, edited, "-DROUNDS=3000", role="instrumented")) == "5"
    before = app.stat().st_mtime_ns
    assert built(tmp_path, {}, "-DROUNDS=3000", role="instrumented").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("lists", "words"),
    [
        (
            CUSTOM.format("${CMAKE_C_COMPILER} -DROUNDS=1", "work.o"),
            "work.o, in app, was built past",
        ),
        (CUSTOM.format("cc", "${CMAKE_SOURCE_DIR}/work.o"), "the variants would share it"),
    ],
    ids=["past", "shared"],
)
def test_other_code_of_a_cmake_project_is_refused(tmp_path, lists, words):
    with pytest.raises(UsageError, match=words):
        built(tmp_path, with_library(lists))
    assert not (tmp_path / "src" / "work.o").exists()

    mended = 'add_custom_command(OUTPUT work.o COMMAND sh -c "$CC -c ../src/lib/work.c" VERBATIM)'
    files = with_library(f"{mended}\nadd_executable(app main.c work.o)")
    assert run(built(tmp_path, files, "-DROUNDS=9")) == "9"


@pytest.mark.parametrize(
    "steps",
    [
        "$CC -O2 -S work.c && sed -i s/1000/2000/ work.s && $CC -c work.s",
        "$CC -O2 -S work.c -o - | sed s/1000/2000/ | $CC -x assembler -c - -o work.o",
        "$CC -O2 -S work.c -o - | sed s/1000/'(TWICE)'/ >work.S && $CC -DTWICE=2000 -c work.S",
    ],
    ids=["file", "pipe", "preprocessed"],
)
def test_code_that_goes_through_assembly_is_counted(tmp_path, steps):
    build = ["sh", "-ec", f"{steps} && $CC -O2 main.c work.o -o app"]
    files = {"main.c": CALLS, "work.c": SPINS}
    app = built(tmp_path, files, "-DROUNDS=1000", build=build, role="instrumented")
    assert 4000 < counts(app, repetitions=1)["instructions"] < 4050


def test_another_compilers_assembly_is_refused(tmp_path):
    build = ["sh", "-ec", "gcc -DROUNDS=1 -S work.c && $CC main.c work.s -o app"]
    with pytest.raises(UsageError, match=r"work\.c, in app, was built past"):
        built(tmp_path, {"main.c": CALLS, "work.c": SPINS}, build=build)


def test_a_compilers_assembly_among_the_sources_of_a_cmake_project_is_taken(tmp_path):
    lists = "enable_language(ASM)\nadd_library(work work.s)\nadd_executable(app main.c)\n"
    files = {"CMakeLists.txt": f"{CMAKE}{lists}target_link_libraries(app work)", "main.c": CALLS}
    run("gcc", "-DROUNDS=6", "-S", "work.c", cwd=write(tmp_path, {"work.c": SPINS}))
    assert run(built(tmp_path, files)) == "6"


@pytest.mark.parametrize(("chosen", "printed"), [("", "2"), ("{build}/3", "3")])
def test_a_program_loads_the_library_that_it_would_by_hand(tmp_path, chosen, printed):
    script = """for n in 1 2 3; do mkdir $n; $CC -DROUNDS=$n -shared work.c -o $n/libwork.so; done
    $CC main.c -L1 -lwork '-Wl,-rpath,$ORIGIN/2' -o app"""
    source = write(tmp_path, {"main.c": CALLS, "work.c": SPINS})
    command = {"executable": "app", "environment": {"LD_LIBRARY_PATH": chosen}}
    suite = CommandsSuite(source=source, build=["sh", "-ec", script], commands=[command])
    keys = {"title": "it", "profiles": {}, "jobs": 2}
    (app,) = make_build(suite, Compiler(CLANGS[0]), "plain", tmp_path / "out", **keys).programs
    assert run(app.path, env=app.environment) == printed


@pytest.mark.parametrize("role", ["plain", "instrumented"])
def test_lto_keeps_what_gnu_ld_would_or_is_refused(tmp_path, role):
    files = {
        "main.c": "__attribute__((weak)) extern int __start_set[], __stop_set[];\n"
        f"#define ANSWER (int)(__stop_set - __start_set)\n{PRINTS}",
        "entry.c": "static void hook(void) {}\n"
        "__attribute__((used, section(SECTION))) static void (*entry)(void) = hook;",
        "versions": "V1 { global: long_gone; };",
    }
    build = ["{cc}", "-O2", "-flto", "main.c", "entry.c", "-o", "app"]
    build += ["-Wl,--gc-sections,--version-script=versions"]
    assert run(built(tmp_path, files, '-DSECTION="set"', build=build, role=role)) == "2"
    with pytest.raises(OptbenchError, match=r"app has functions in \.ctors"):
        built(tmp_path, files, '-DSECTION=".ctors"', build=build, role=role)


def test_rust_is_refused(tmp_path):
    suite = {"kind": "commands", "source": write(tmp_path, {"Cargo.toml": ""}), "commands": [{}]}
    for keys in ({"build": ["cargo", "build"]}, {}):
        with pytest.raises(UsageError, match="Rust is not supported"):
            run_here(tmp_path, suite=suite | keys, variants={"base": {}})
    for what in (tmp_path / "src", "main.rs"):
        with pytest.raises(UsageError, match="Rust is not supported"):
            config_for_sources(what)


def test_a_warning_flag_reaches_a_vendored_harness(tmp_path):
    files = {
        "CMakeLists.txt": f"{CMAKE}add_executable(app main.c benchmark/old.c)",
        "benchmark/benchmark_api_internal.cc": "",
        "benchmark/old.c": "#ifdef ANSWER\n#error\n#endif\nint* pointer = 1;",
        "main.c": PRINTS,
    }
    assert run(built(tmp_path, files, "-DANSWER=2", "-Wno-int-conversion")) == "2"


def test_a_build_whose_records_are_cut_short_is_made_again(tmp_path):
    files = {"CMakeLists.txt": f"{CMAKE}add_executable(app main.c)", "main.c": PRINTS}
    built(tmp_path, files, "-DANSWER=1")
    state = tmp_path / "out" / ".optbench" / "facts"
    state.write_bytes(state.read_bytes()[:100])
    assert run(built(tmp_path, {}, "-DANSWER=2")) == "2"


def test_paths_may_start_at_the_source_or_the_build(tmp_path):
    files = {
        "main.c": "#include <stdio.h>\n"
        'int main(void) { putchar(getchar()), putchar(getc(fopen("second", "r"))); }',
        "data/first": "a",
        "data/second": "b",
        "both": "ab",
    }
    paths = {"stdin": "{source}/data/first", "expected_output": "{build}/both"}
    suite = {
        "kind": "commands",
        "source": write(tmp_path, files),
        "build": ["{cc}", "main.c", "-o", "app"],
        "commands": [
            {"name": top, "directory": f"{{{top}}}/data", **paths} for top in ("source", "build")
        ],
    }
    result = run_here(tmp_path, suite=suite, variants={"base": {}})["base"]
    assert (len(result.benchmarks), result.failures) == (2, [])
    shutil.rmtree(tmp_path / "src" / "data")
    with pytest.raises(UsageError, match="src/data/first, is not a file"):
        run_here(tmp_path, suite=suite, variants={"base": {}})
