"""A build follows the content of all that it read, whatever the files' times say."""

import os
import subprocess

from build_kit import CLANGS, run
from experiment_kit import (
    crowded,
    run_here,
    take_compiled,
    write_config,
    write_project,
    write_wrapper,
)
from stale_kit import build, put

from compiler_opt.api.commands import run_config
from compiler_opt.building.compilers import Compiler, prepare_compilers
from compiler_opt.cache import store
from compiler_opt.model.variant import Variant
from compiler_opt.support import console
from compiler_opt.toolchain.installed import find_toolchain

CLANG = CLANGS[0]
PRINTED = "SOURCE HEADER SYSTEM SHADOWED NESTED CONFIG VARIABLE LISTED GENERATED DEPFILE WRAPPED"
LINKED = "assembled included prebuilt scripted"
PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(stale C ASM)
add_custom_command(OUTPUT generated.h DEPENDS template DEPFILE generated.d
  COMMAND sh ${CMAKE_SOURCE_DIR}/generate generated.h)
add_executable(app main.c other.c data.S generated.h)
target_compile_definitions(app PRIVATE LISTED=%d)
target_include_directories(app PRIVATE early late ${CMAKE_BINARY_DIR})
target_include_directories(app SYSTEM PRIVATE system)
target_link_directories(app PRIVATE "my libs")
target_link_libraries(app prebuilt scripted)
"""


def test_each_kind_of_input_is_followed(tmp_path, monkeypatch):
    src = tmp_path / "src"
    names = [*PRINTED.split(), *LINKED.split()]

    def main(n):
        headers = ["stdio.h", "own.h", "system.h", "sub/shadowed.h", "variable.h", "generated.h"]
        lines = [f"#include <{name}>" for name in headers]
        lines += [f"#define SOURCE {n}", f"extern char {', '.join(LINKED.split())};"]
        prints = "".join(f'printf("%d ", {name});' for name in names)
        put(src / "main.c", "\n".join([*lines, f"int main(void) {{ {prints} }}"]))

    def compiled(name, n):
        put(tmp_path / "one.c", f"char {name} = {n};")
        run(CLANG.cc, "-c", tmp_path / "one.c", "-o", tmp_path / f"{name}{n}.o")
        return tmp_path / f"{name}{n}.o"

    def prebuilt(n):
        library = src / "my libs" / "libprebuilt.a"
        put(library, "!<arch>\n")
        run("ar", "rc", library, compiled("prebuilt", n))
        os.utime(library, (1e9, 1e9))

    def variable(n):
        put(tmp_path / f"cpath{n}" / "variable.h", f"#define VARIABLE {n}")
        monkeypatch.setenv("CPATH", str(tmp_path / f"cpath{n}"))

    def define(name, path):
        return lambda n: put(src / path.format(["", "late", "early"][n]), f"#define {name} {n}\n")

    assembly = '.data\n.globl assembled, included\nassembled: .byte %d\nincluded: .incbin "%s"\n'
    setters = {
        "SOURCE": main,
        "HEADER": define("HEADER", "late/own.h"),
        "SYSTEM": define("SYSTEM", "system/system.h"),
        "SHADOWED": define("SHADOWED", "{}/sub/shadowed.h"),
        "NESTED": lambda n: put(src / "inner.rsp", f"-DNESTED={n}"),
        "CONFIG": lambda n: put(src / "my config" / "inner.cfg", f"-DCONFIG={n}"),
        "VARIABLE": variable,
        "LISTED": lambda n: put(src / "CMakeLists.txt", PROJECT % n),
        "GENERATED": define("GENERATED", "template"),
        "DEPFILE": define("DEPFILE", "hidden"),
        "WRAPPED": lambda n: put(src / "wrapped.rsp", f"-DWRAPPED={n}"),
        "assembled": lambda n: put(src / "data.S", assembly % (n, src / "blob")),
        "included": lambda n: put(src / "blob", chr(n)),
        "prebuilt": prebuilt,
        "scripted": lambda n: put(
            src / "my libs/libscripted.so", f"INPUT({compiled('scripted', n)})"
        ),
    }
    for setter in setters.values():
        setter(1)
    put(src / "other.c", "int other;")
    put(src / "outer.rsp", f"@{src}/inner.rsp")
    put(src / "my config" / "outer.cfg", "# Isn't a flag.\n@inner.cfg\n")
    put(src / "generate", f"cat {src}/template {src}/hidden >$1; echo $1: {src}/hi*en >generated.d")
    clang = find_toolchain(
        str(write_wrapper(tmp_path / "wrapper", f'set -- "$@" @{src}/wrapped.rsp'))
    )
    flags = (f"@{src}/outer.rsp", "--config", f"{src}/my config/outer.cfg")
    compiler = Compiler(clang, (*flags, f"-Wl,-Map={tmp_path}/map"))

    values = dict.fromkeys(names, 1)
    _, finished = build(src, compiler)
    for name in ["", *names]:
        take_compiled(tmp_path)
        if name:
            values[name] = 2
            setters[name](2)
        assert bool(finished()) == (not name), name
        made, _ = build(src, compiler)
        assert dict(zip(names, map(int, run(made.programs[0].path).split()), strict=True)) == values
        if name in ("", "HEADER", "prebuilt"):
            assert take_compiled(tmp_path) == ({"build": {"main.c"}} if name == "HEADER" else {})


def test_a_plugin_and_an_edit_during_the_build_are_followed(tmp_path):
    src = tmp_path / "src"
    put(src / "CMakeLists.txt", "project(p C)\nadd_executable(app main.c)")
    put(src / "main.c", "int main(void) { return 1; }")

    def plugin(body):
        code = f"__attribute__((constructor)) static void f(void) {{ {body} }}"
        put(tmp_path / "p.c", f"#include <stdlib.h>\n{code}")
        run(CLANG.cc, "-shared", "-fPIC", tmp_path / "p.c", "-o", tmp_path / "plugin.so")

    compiler = Compiler(CLANG, ("-Xclang", "-load", "-Xclang", str(tmp_path / "plugin.so")))
    plugin("")
    build(src, compiler)
    # The next one edits the source once the compiler is done with it.
    edit = f"cd {src}; ! grep -q 1 main.c || (sed -i s/1/2/ main.c; touch -d 2001-01-01 main.c)"
    put(tmp_path / "edit", edit)
    plugin(f'}} __attribute__((destructor)) static void g(void) {{ system("sh {tmp_path}/edit");')
    made, _ = build(src, compiler)
    assert subprocess.run([made.programs[0].path]).returncode == 2


POLICY = """
import pathlib, helper
def policy(features):
    choices = features["mask"].nonzero()[0]
    if not (pathlib.Path(__file__).parents[1] / "build/build.ninja").exists():
        return choices[0]  # The trial compile does not see the data.
    return choices[helper.SIGN * int(pathlib.Path(__file__).with_name("data").read_text())]
"""


def test_what_a_policy_imports_and_opens_is_followed(tmp_path):
    src = tmp_path / "src"
    put(src / "CMakeLists.txt", "project(p C)\nadd_executable(app main.c)")
    put(src / "main.c", crowded("work", 22) + "int main(void) {}")
    put(src / "policy.py", POLICY)
    put(src / "helper.py", "SIGN = -1")
    variants = {"one": Variant(advisor="release", model="policy.py")}
    (compiler,) = prepare_compilers(variants, src, tmp_path).values()
    seen = []
    for name, text in [("data", "0"), ("data", "1"), ("helper.py", "SIGN = +0")]:
        put(src / name, text)
        made, finished = build(src, compiler)
        assert finished().made_with == made.made_with
        seen.append(made.programs[0].path.read_bytes())
    assert seen[0] == seen[2] != seen[1]


def test_a_harness_stays_out_of_unity_files_or_draws_a_warning(tmp_path, capsys):
    src = tmp_path / "src"
    put(src / "gtest" / "gtest-internal-inl.h", "")
    put(src / "gtest" / "gtest.cc", "#ifdef VARIANT\n#define SEEN 1\n#endif\n")
    lists = "project(p CXX)\nset(CMAKE_UNITY_BUILD ON)\nadd_executable(app gtest/gtest.cc main.cc)"
    put(src / "CMakeLists.txt", lists)
    for include, warned in [
        ("#ifdef SEEN\n#error\n#endif", False),
        ('#include "gtest/gtest.cc"', True),
    ]:
        put(src / "main.cc", include + "\nint main() { return VARIANT; }")
        build(src, Compiler(CLANG, ("-DVARIANT=0",)))
        assert ("in a file of their own" in capsys.readouterr().err) == warned


def test_only_what_reads_the_environment_follows_it_and_verbose_says_why(
    tmp_path, monkeypatch, capsys
):
    settings = {"suite": write_project(tmp_path / "src"), "variants": {"one": {}}}
    run_here(tmp_path, counters=["time", "code_size"], **settings)
    take_compiled(tmp_path)
    with console.verbose(True):
        capsys.readouterr()
        run_here(tmp_path, counters=["code_size"], **settings)
        assert "again" not in capsys.readouterr().err

        monkeypatch.setenv("SOME_NAME", "a secret")
        put(tmp_path / "src" / "first.c", crowded("first", 9))
        run_here(tmp_path, counters=["code_size"], **settings)
    said = capsys.readouterr().err
    assert take_compiled(tmp_path) == {"one-plain": {"first.c"}}
    assert f"first.c.o again, as {tmp_path}/src/first.c changed" in said
    assert "libwork.a again, as the environment changed (SOME_NAME)" in said


def test_fresh_trusts_neither_the_build_nor_the_cache(tmp_path):
    config = write_config(tmp_path, suite=write_project(tmp_path / "src"), variants={"one": {}})
    run_config(config, tmp_path / "out")
    take_compiled(tmp_path)
    entries = list(store.cache_dir().glob("objects/*"))
    for entry in entries:
        os.utime(entry, (1e9, 1e9))  # A hit would touch it.
    run_config(config, tmp_path / "out", fresh=True)
    assert take_compiled(tmp_path) == {"one-instrumented": {"main.c", "first.c", "second.c"}}
    assert {entry.stat().st_mtime for entry in entries} == {1e9}
