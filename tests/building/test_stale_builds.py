"""A build follows the content of all that it read, whatever the files' times say."""

import functools
import http.server
import os
import socket
import subprocess
import threading

import pytest
from build_kit import CLANGS, run
from experiment_kit import (
    crowded,
    run_here,
    take_compiled,
    write_config,
    write_project,
    write_wrapper,
)

from compiler_opt.api.commands import run_config
from compiler_opt.building.builds import finished_build, make_build
from compiler_opt.building.compilers import Compiler, prepare_compilers
from compiler_opt.cache import store
from compiler_opt.model.variant import Variant
from compiler_opt.suites.cmake.suite import CMakeSuite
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


def put(path, text):
    """As a restored backup would: with an old time, and often the same size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def build(source, compiler, role="plain"):
    suite = CMakeSuite(source=source, targets=["app"])
    folder = source.with_name("build")
    made = make_build(suite, compiler, role, folder, title="it", profiles={}, jobs=2)
    return made, lambda: finished_build(suite, folder, compiler)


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


GENERATES = """project(p C)
add_custom_command(OUTPUT %s COMMAND %s VERBATIM)
add_executable(app main.c %s)
target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR} .)
"""


def generating(src, output, command):
    put(src / "CMakeLists.txt", GENERATES % (output, command, output))
    put(src / "main.c", "int main(void) { return\n#include <n.h>\n; }")
    return lambda: subprocess.run([build(src, Compiler(CLANG))[0].programs[0].path]).returncode


def test_an_output_in_the_source_tree_is_made_again_and_never_deleted(tmp_path):
    src = tmp_path / "src"
    status = generating(src, src / "n.h", f'sh -c "cat {src}/hidden >>{src}/n.h"')
    for text, total in [("+1", 1), ("+2", 3)]:
        put(src / "hidden", text)
        assert status() == status() == total


@pytest.mark.parametrize(
    ("output", "script"),
    [
        pytest.param("made", "mkdir made; cp $1/hidden made/v; ln -sf made/v n.h", id="a folder"),
        pytest.param("n.h", "cat <>$1/hidden >n.h", id="an input opened for writing"),
        pytest.param("n.h", "ln $1/hidden v; chmod 644 $1/hidden; cp v n.h", id="a hard link"),
        pytest.param(
            "${CMAKE_SOURCE_DIR}/n.h",
            "cmp -s $1/hidden $1/n.h || cp $1/hidden $1/n.h",
            id="written only if changed",
        ),
    ],
)
def test_a_generator_runs_again_only_after_an_edit(tmp_path, output, script, capsys):
    src = tmp_path / "src"
    status = generating(src, output, f"sh {src}/generate {src}")
    put(src / "generate", script)
    put(src / "n.h", "1")
    for number in (1, 2):
        put(src / "hidden", str(number))
        assert status() == number
    capsys.readouterr()
    with console.verbose(True):
        assert status() == 2
    assert "again" not in capsys.readouterr().err


def test_cleaning_a_build_spares_what_it_once_wrote_in_the_source(tmp_path):
    src, made = tmp_path / "src", tmp_path / "build"
    status = generating(src, src / "n.h", f'sh -c "test -e {src}/n.h || echo 1 >{src}/n.h"')
    run("cmake", "-GNinja", "-S", src, "-B", made, f"-DCMAKE_C_COMPILER={CLANG.cc}")
    run("ninja", "-C", made)
    put(src / "n.h", "2")
    assert status() == 2
    generating(src, "first", "touch first")
    assert status() == 2
    assert (made / "first").exists()
    generating(src, "second", "touch second")
    assert status() == 2
    assert not (made / "first").exists()


def test_a_configured_file_is_edited_in_place_each_time_that_it_is_made(tmp_path):
    src = tmp_path / "src"
    status = generating(src, "stamp", "sed -i s/0/1/ n.h COMMAND touch stamp")
    with (src / "CMakeLists.txt").open("a") as lists:
        lists.write("configure_file(n.in n.h)")
    for tens in (1, 2):
        put(src / "n.in", f"{tens}0")
        assert status() == 10 * tens + 1


def test_a_search_of_the_source_overlooks_what_runs_leave_in_it(tmp_path, capsys):
    src = tmp_path / "src"
    suite = write_project(src)
    with (src / "CMakeLists.txt").open("a") as lists:
        lists.write("\nfile(GLOB_RECURSE found CONFIGURE_DEPENDS *.none)")
        lists.write("\nadd_custom_target(always COMMAND date >now)\nadd_dependencies(app always)")
    config = write_config(
        tmp_path, suite=suite, counters=["code_size"], variants={"a": {}, "b": {"flags": ["-O1"]}}
    )
    for _ in range(3):
        with console.verbose(True):
            run_config(config, src / "out")
        said = capsys.readouterr().err
        assert "keep changing" not in said
    assert "again, as" not in said


def test_fetched_content_without_a_hash_is_fetched_again(tmp_path):
    src = tmp_path / "src"
    status = generating(src, "stamp", "touch stamp")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with (src / "CMakeLists.txt").open("a") as lists:
            lists.write(
                "include(FetchContent)\n"
                f"FetchContent_Declare(d URL http://127.0.0.1:{server.server_port}/d.tar)\n"
                "FetchContent_MakeAvailable(d)\ninclude_directories(${d_SOURCE_DIR})"
            )
        for number in (1, 2):
            put(tmp_path / "d" / "n.h", str(number))
            run("tar", "-C", tmp_path, "-cf", tmp_path / "d.tar", "d")
            assert status() == number
        server.shutdown()


def test_configuring_that_cannot_be_traced_starts_from_nothing(tmp_path):
    src = tmp_path / "src"
    put(tmp_path / "asks.c", "#include <sys/ptrace.h>\nint main() { ptrace(0, 0, 0, 0); }")
    run(CLANG.cc, tmp_path / "asks.c", "-o", tmp_path / "asks")
    status = generating(src, "stamp", "touch stamp")
    lists = (src / "CMakeLists.txt").read_text() + f"execute_process(COMMAND {tmp_path}/asks)\n"
    lists += 'set(N %d CACHE STRING "")\nfile(WRITE ${CMAKE_BINARY_DIR}/n.h ${N})'
    for number in (1, 2):
        put(src / "CMakeLists.txt", lists % number)
        assert status() == number


def test_what_comes_through_a_socket_is_fetched_again(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        status = generating(
            tmp_path / "src", "n.h", f'bash -c "cat </dev/tcp/127.0.0.1/{port} >n.h"'
        )

        def reply(number):
            with server.accept()[0] as connection:
                connection.sendall(b"%d" % number)

        for number in (1, 2):
            threading.Thread(target=reply, args=[number], daemon=True).start()
            assert status() == number


def test_a_build_that_uses_ptrace_gets_its_own_answer_and_is_never_stale(tmp_path):
    src = tmp_path / "src"
    put(tmp_path / "asks.c", "#include <sys/ptrace.h>\nint main() { return !!ptrace(0, 0, 0, 0); }")
    run(CLANG.cc, tmp_path / "asks.c", "-o", tmp_path / "asks")
    status = generating(src, "n.h", f'sh -c "({tmp_path}/asks && cat {src}/hidden || echo 9) >n.h"')
    for number in (1, 2):
        put(src / "hidden", str(number))
        assert status() == number
