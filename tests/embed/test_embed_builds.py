"""The CMake function and the GN template, under the real tools."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from build_kit import run
from corpus_kit import OPTBENCH, optbench, write_files

from compiler_opt.embed.header import render_header

# The step's own word in a build's output.
RAN = "Embedding|ACTION"
PROGRAM = '#include "inputs.h"\nint main() { return optbench::kInputs.empty(); }\n'

CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(example CXX)
find_program(OPTBENCH_EXECUTABLE optbench REQUIRED)
execute_process(COMMAND "${OPTBENCH_EXECUTABLE}" embed --print_rule=cmake
  OUTPUT_VARIABLE rule OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${rule}")
optbench_embed(inputs DIR "my shaders")
add_executable(program program.cpp)
target_link_libraries(program PRIVATE inputs)
"""

GN = {
    ".gn": 'buildconfig = "//BUILDCONFIG.gn"\nscript_executable = "python3"\n',
    "BUILDCONFIG.gn": 'set_default_toolchain("//:tools")\n',
    "BUILD.gn": """
import("//rules/optbench_embed.gni")
toolchain("tools") {
  tool("cxx") {
    depfile = "{{output}}.d"
    command = "g++ -std=c++17 -MMD -MF $depfile {{include_dirs}} -c {{source}} -o {{output}}"
    description = "CXX {{output}}"
    outputs = [ "{{source_name_part}}.o" ]
  }
  tool("stamp") {
    command = "touch {{output}}"
  }
}
optbench_embed("shaders") {
  dir = "my shaders"
  header = "inputs.h"
}
source_set("program") {
  sources = [ "program.cpp" ]
  deps = [ ":shaders" ]
}
""",
}


def configure(tool, source, build):
    """Gives the command that builds everything, and the one that makes the header alone."""
    if tool == "gn":
        write_files(source, GN)
        rule = Path(optbench("embed", "--print_rule=gn").stdout.strip())
        shutil.copytree(rule.parent, source / "rules")
        run("gn", "gen", build, f'--args=optbench_executable="{OPTBENCH}"', cwd=source)
        return ["ninja", "-C", build], ["shaders"]
    write_files(source, {"CMakeLists.txt": CMAKE})
    run("cmake", "-G", tool, "-S", source, "-B", build, f"-DOPTBENCH_EXECUTABLE={OPTBENCH}")
    return ["cmake", "--build", build], ["--target", "inputs_header"]


@pytest.mark.parametrize("tool", ["Ninja", "Unix Makefiles", "gn"])
def test_the_header_follows_the_folder(tmp_path, tool):
    source = tmp_path / "my source"
    build = source / "out"
    files = {"a.wgsl": b"a", "sub/b é (1).wgsl": b"b"}
    folder = write_files(source / "my shaders", files)
    write_files(source, {"program.cpp": PROGRAM})
    command, header_only = configure(tool, source, build)
    run(*command)
    (header,) = build.rglob("inputs.h")
    assert not re.search(RAN, run(*command))

    def change(name, content):
        time.sleep(0.02)  # Longer than a tick of the file system's clock.
        if content is None:
            del files[name]
            (folder / name).unlink()
        else:
            files[name] = content
            write_files(folder, {name: content})
        assert re.search(RAN, run(*command, *header_only)), name
        assert header.read_bytes() == render_header(files), name

    change("sub/b é (1).wgsl", b"changed")
    change("sub/added", b"new")
    change("a.wgsl", None)
    for name in ("#1 costs $2", os.fsdecode(b"c: *;\\\n\xff|")):
        change(name, b"new")
        change(name, b"changed")
    assert "CXX" in run(*command)
    stamp = header.stat().st_mtime_ns
    (folder / "sub/added").touch()
    assert "CXX" not in run(*command)
    assert header.stat().st_mtime_ns == stamp
