"""CMake and custom commands run again when something that they used has changed."""

import functools
import http.server
import socket
import subprocess
import threading

import pytest
from build_kit import CLANGS, run
from experiment_kit import (
    write_config,
    write_project,
)
from stale_kit import build, put

from compiler_opt.api.commands import run_config
from compiler_opt.building.compilers import Compiler
from compiler_opt.support import console

CLANG = CLANGS[0]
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


def test_a_file_of_the_users_that_a_command_adds_to_is_never_deleted(tmp_path):
    src, notes = tmp_path / "src", tmp_path / "build" / "notes"
    status = generating(src, "n.h", f'sh -c "tee n.h <{src}/hidden >>notes"')
    run("cmake", "-GNinja", "-S", src, "-B", notes.parent, f"-DCMAKE_C_COMPILER={CLANG.cc}")
    notes.write_text("mine ")
    for number in (1, 2):
        put(src / "hidden", str(number))
        assert status() == number
    assert notes.read_text() == "mine 12"
