"""Time is drawn from many layouts, each of which is still the same program."""

import collections
import ctypes
import dataclasses
import itertools
import os
import re
import shutil

import pytest
from build_kit import CLANGS, run

from compiler_opt.building.builds import make_build
from compiler_opt.building.compilers import Compiler
from compiler_opt.building.layouts import keep_unlike_orders
from compiler_opt.engines.choose import plan_passes
from compiler_opt.errors import OptbenchError
from compiler_opt.measuring.executables import BuiltVariant
from compiler_opt.measuring.sampling import sample
from compiler_opt.measuring.settings import Measurement
from compiler_opt.suites.cmake.suite import CMakeSuite
from compiler_opt.support import build_dirs
from compiler_opt.toolchain.installed import find_toolchain

pytestmark = pytest.mark.newest


MAIN = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifndef BEFORE
#define BEFORE
#endif
#define EACH(X) X(1, hot) X(2, hot) X(3, hot) X(4, cold) X(5, cold) X(6, used) X(7, used) X(8, used)
#define DEFINE(n, kind) __attribute__((noinline, kind)) int kind##n(int x) { return x * n + 1; }
#define CALL(n, kind) sum = kind##n(sum);
EACH(DEFINE)
int in_library(void);
int main(int count, char** words) {
  BEFORE
  int sum = count;
  EACH(CALL)
  printf("%d\n", sum);
  FILE* trace = fopen(getenv("TRACE"), "a");
  fprintf(trace, "%s %ld %d\n", words[0], (long)used6 % 4096, in_library());
  if (getenv("STACKS")) fprintf(fopen(getenv("STACKS"), "a"), "%ld\n", (long)&sum % 4096);
}
"""
LIBRARY = "static int here(void) { return 7; } int in_library(void) { return (long)here % 4096; }"
PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(p C)
add_compile_options(-ffunction-sections)
add_library(work SHARED library.c)
add_executable(app main.c)
target_link_libraries(app work)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    source = tmp_path_factory.mktemp("lay outs")
    for name, text in (("main.c", MAIN), ("library.c", LIBRARY), ("CMakeLists.txt", PROJECT)):
        (source / name).write_text(text)
    trace = source / "trace"
    suite = CMakeSuite(source=source, targets=["app"], environment={"TRACE": str(trace)})
    builds = {}

    def built(*flags, clang=CLANGS[0]):
        if (flags, clang) not in builds:
            folder = source / f"build {len(builds)}"
            compiler = Compiler(clang, flags)
            builds[flags, clang] = make_build(
                suite, compiler, "plain", folder, title="", profiles={}, jobs=1, relinks=True
            )
        return builds[flags, clang]

    built.trace = trace
    return built


def timed(build, trace, **settings):
    """The result; and each run's name, and where a function lay in it and in its library."""
    trace.write_text("")
    passes = plan_passes(["time"], "auto", {})
    (result,) = sample([BuiltVariant({}, {"plain": build}, None)], passes, Measurement(**settings))
    assert not result.failures
    runs = [line.split() for line in trace.read_text().splitlines()]
    return result, [(name, int(own), int(other)) for name, own, other in runs]


def functions_in(path):
    return re.findall(r" T ((?:hot|cold|used)\d)", run(CLANGS[0].tool("llvm-nm"), "-n", path))


def layouts_of(result):
    return result.context["optbench"]["executables"]["app"].get("layouts", 1)


@pytest.fixture(autouse=True)
def any_speed(monkeypatch):
    monkeypatch.setattr("compiler_opt.measuring.schedule.layout_sampler._SHIFTING_SECONDS", 1e9)


@pytest.mark.parametrize(
    "way",
    [
        *("GNU ld", "old lld -fuse-ld=lld", "gcc", "-fuse-ld=gold", "-flto", "-flto=thin"),
        "-fuse-ld=lld -Wl,--shuffle-sections=*=-1",
        "-fuse-ld=lld -Wl,--symbol-ordering-file={order}",
    ],
)
def test_each_sample_visits_every_alignment_of_a_new_layout(built, way, tmp_path):
    clang = {"gcc": find_toolchain("gcc"), "old": CLANGS[-1]}.get(way.split()[0], CLANGS[0])
    (tmp_path / "order").write_text("used6\nhere\n")
    flags = [word.format(order=tmp_path / "order") for word in way.split() if word[0] == "-"]
    build = built(*flags, clang=clang)
    result, (_as_linked, _trial, *runs) = timed(build, built.trace, repetitions=3)
    assert (len(result.benchmarks), layouts_of(result)) == (3, 3)
    assert {name for name, _, _ in runs} == {"./app"}
    for column in (1, 2):
        places = [each[column] for each in runs]
        assert len(set(places)) > 4
        for first in (0, 4, 8):
            assert sorted(place % 64 // 16 for place in places[first : first + 4]) == [0, 1, 2, 3]
    assert not list(build.programs[0].directory.glob(".optbench/layouts/*"))


@pytest.mark.parametrize(
    "ways",
    [
        [["-fuse-ld=lld"], ["-fuse-ld=lld", "-Wl,--symbol-ordering-file={order}"]],
        [[], ["-Dcold=used"]],
    ],
    ids=["lld", "GNU ld"],
)
def test_orders_that_differ_between_variants_are_kept(built, ways, tmp_path):
    (tmp_path / "order").write_text("used8\nused6\n")
    flags = [[word.format(order=tmp_path / "order") for word in way] for way in ways]
    builds = [built(*own, "-DKEPT") for own in flags]
    keep_unlike_orders([each.programs for each in builds], [[], []])
    orders = [functions_in(each.programs[0].path) for each in builds]
    assert orders[0] != orders[1]
    for build, order in zip(builds, orders, strict=True):
        layout = build.programs[0].relink(1, 0)
        assert functions_in(layout.files[build.programs[0].path]) == order
        _, (_as_linked, _trial, *runs) = timed(build, built.trace, repetitions=2)
        assert sorted(place % 64 // 16 for _, place, _ in runs[:4]) == [0, 1, 2, 3]


def test_a_link_whose_inputs_have_changed_since_is_not_repeated(built):
    build = built("-DCHANGED")
    (program,) = build.programs
    (main,) = program.directory.rglob("main.c.o")
    main.write_bytes(main.read_bytes().replace(b"TRACE", b"OTHER"))
    with pytest.raises(OptbenchError, match="linking app again gives another program"):
        program.relink(1, 0)


def test_the_stack_moves_on_a_machine_without_address_randomisation(built, tmp_path, monkeypatch):
    build, personality = built(), ctypes.CDLL(None).personality
    monkeypatch.setenv("STACKS", str(tmp_path / "stacks"))
    before = personality(0x40000)  # ADDR_NO_RANDOMIZE
    try:
        timed(build, built.trace, repetitions=3)
    finally:
        personality(before)
    assert len(set((tmp_path / "stacks").read_text().split())) > 4


@pytest.mark.parametrize(
    "flags", [(), ("-fuse-ld=lld", "-fno-unique-section-names")], ids=["GNU ld", "as Chromium"]
)
def test_hot_and_cold_functions_stay_in_their_groups(built, flags):
    (program,) = built(*flags).programs
    keep_unlike_orders([[program], [program]], [[], []])
    orders = set()
    for seed in range(4):
        layout = program.relink(seed, 0)
        names = functions_in(layout.files[program.path])
        assert len(re.findall(r"(hot|cold|used)\1*", re.sub(r"\d", "", "".join(names)))) == 3
        orders.add(tuple(name for name in names if name.startswith("used")))
        environment = {"TRACE": "/dev/null"}
        plain = run(program.path, env=environment)
        with layout.in_place():
            assert run(program.path, env=environment) == plain
    assert len(orders) > 1


def test_lto_does_not_generate_the_code_again(built):
    (program,) = built("-flto").programs
    (bitcode,) = program.directory.rglob("main.c.o")
    kept = bitcode.read_bytes()
    bitcode.write_bytes(b"BC\xc0\xde and no more")
    try:
        assert program.relink(1, 0).files
    finally:
        bitcode.write_bytes(kept)


def test_the_cap_on_layouts(built):
    result, (_as_linked, _trial, *runs) = timed(built(), built.trace, repetitions=4, layouts=2)
    assert (len(result.benchmarks), layouts_of(result)) == (2, 2)
    assert set(collections.Counter(runs).values()) == {2}
    result, runs = timed(built(), built.trace, repetitions=4, layouts=1)
    assert (len(result.benchmarks), layouts_of(result), len(set(runs))) == (4, 1, 1)


def test_an_executable_that_was_changed_after_its_link_keeps_its_layout(built, capsys):
    build = built("-O1")
    run("strip", build.programs[0].path)
    result, runs = timed(build, built.trace, repetitions=2)
    assert (layouts_of(result), len(set(runs))) == (1, 1)
    assert "app is measured in one layout only" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("stand_in", "good_links", "how"),
    [("false", 0, "failed"), ("true", 0, "printed something else"), ("true", 6, "printed")],
)
def test_a_program_that_behaves_otherwise_when_relinked_keeps_its_layout(
    built, capsys, stand_in, good_links, how
):
    build, links = built(), itertools.count()
    (program,) = build.programs

    def broken(seed, shift, trace):
        layout = program.relink(seed, shift)
        if next(links) >= good_links:
            executable, library = layout.files
            shutil.copyfile(shutil.which(stand_in), layout.files[executable])
            del layout.files[library]  # The stand-in does not load it.
        return layout

    build = dataclasses.replace(build, programs=[dataclasses.replace(program, relink=broken)])
    result, runs = timed(build, built.trace, repetitions=3)
    assert (len(result.benchmarks), layouts_of(result)) == (3, 1)
    assert len(set(runs[-8:])) == 1
    assert f"it {how}" in capsys.readouterr().err


def test_a_program_that_prints_another_thing_each_time_has_many_layouts(built):
    result, _ = timed(built('-DBEFORE=printf("%d", getpid());'), built.trace, repetitions=3)
    assert layouts_of(result) == 3


@pytest.mark.parametrize("name", ["words[0]", '"/proc/self/exe"'])
def test_a_program_that_executes_itself_again_stays_in_its_layout(built, name):
    build = built(f'-DBEFORE=if (count == 1) execl({name}, words[0], "again", NULL);')
    result, runs = timed(build, built.trace, repetitions=3)
    assert layouts_of(result) == 3
    assert len({place for _, place, _ in runs}) > 4


LOADER = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  int (*in_library)(void) = (int (*)(void))dlsym(dlopen("./work.plugin", RTLD_NOW), "in_library");
  int in_child = 0;
  fscanf(popen("./child", "r"), "%d", &in_child);
  fprintf(fopen(getenv("TRACE"), "a"), "app %d %d\n", in_library(), in_child);
}
"""
CHILD = LIBRARY + '\n#include <stdio.h>\nint main(void) { printf("%d", in_library()); }'
WITH_A_PLUGIN = """
cmake_minimum_required(VERSION 3.16)
project(p C)
add_library(work MODULE library.c)
set_target_properties(work PROPERTIES PREFIX "" SUFFIX .plugin)
add_executable(child child.c)
add_executable(app main.c)
add_dependencies(app work child)
"""


def test_a_plugin_and_a_program_that_it_runs_move_too(tmp_path):
    files = {"main.c": LOADER, "library.c": LIBRARY, "child.c": CHILD}
    for name, text in (files | {"CMakeLists.txt": WITH_A_PLUGIN}).items():
        (tmp_path / name).write_text(text)
    trace, compiler = tmp_path / "trace", Compiler(CLANGS[0], ())
    suite = CMakeSuite(source=tmp_path, targets=["app"], environment={"TRACE": str(trace)})
    build = make_build(
        suite, compiler, "plain", tmp_path / "build", title="", profiles={}, jobs=1, relinks=True
    )
    result, runs = timed(build, trace, repetitions=2)
    assert layouts_of(result) == 2
    for column in (1, 2):
        assert {each[column] % 64 // 16 for each in runs} == {0, 1, 2, 3}


def test_a_layout_sees_the_paths_of_the_plain_build(built):
    paths = 'Dl_info l; dladdr(in_library, &l); puts(realpath(l.dli_fname, 0)); puts(realpath("/proc/self/exe", 0));'  # noqa: E501
    build = built(f"-DBEFORE={paths}")
    (program,) = build.programs
    environment = {"TRACE": "/dev/null"}
    plain, layout = run(program.path, env=environment), program.relink(1, 0)
    assert "libwork.so" in plain
    with layout.in_place():
        assert program.path.samefile(layout.files[program.path])
        assert run(program.path, env=environment) == plain


def test_a_program_that_runs_a_copy_of_itself_has_one_layout(built, capsys):
    build = built('-DBEFORE=if (count == 1) execl("copy", words[0], "again", NULL);')
    shutil.copy(build.programs[0].path, build.programs[0].directory / "copy")
    result, _ = timed(build, built.trace, repetitions=2)
    assert layouts_of(result) == 1
    assert "it runs copy, a copy of app" in " ".join(capsys.readouterr().err.split())


def test_the_built_files_come_back_after_a_kill(built):
    (program,) = built().programs
    before = [each.read_bytes() for each in program.modules[:2]]
    layout = program.relink(1, 0)
    if (child := os.fork()) == 0:
        with layout.in_place():
            os._exit(0)
    os.waitpid(child, 0)
    assert program.path.read_bytes() != before[0]
    build_dirs.claim(program.root)
    assert [each.read_bytes() for each in program.modules[:2]] == before
