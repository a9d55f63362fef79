"""An instrumented compile leaves what a plain one does, also where that is no object."""

import pytest
from build_kit import AARCH64, CLANGS, run

from compiler_opt.toolchain.launcher import write_launcher

CLANG = CLANGS[0]
COUNTED = b".optbench_blocks"
SOURCES = {
    "a.cpp": "int f(int x) { return x + 1; }",
    "a.h": "inline int f() { return 1; }",
    "m.cppm": "export module m;\nexport int f() { return 1; }",
    "module.modulemap": 'module m { header "a.h" }',
}


def outputs(folder, words, instrument=True):
    (folder / "o").mkdir(parents=True, exist_ok=True)
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    launcher = write_launcher(folder.with_suffix(".ours"), CLANG, [], instrument=instrument)
    before = set(folder.rglob("*"))
    run(*launcher, CLANG.cxx, "-O2", "-std=c++20", *words.split(), cwd=folder)
    return {str(p.relative_to(folder)): p.read_bytes() for p in set(folder.rglob("*")) - before}


@pytest.mark.parametrize(
    "flags",
    [
        "-g -gsplit-dwarf -fsave-optimization-record -save-stats=obj -ftime-trace -MD",
        "-fstack-usage --coverage -save-stats -save-temps=obj",
        f"-g -gsplit-dwarf {AARCH64}",
    ],
)
def test_side_files_lie_where_a_plain_compile_leaves_them(tmp_path, flags):
    words = f"{flags} -c a.cpp -o o/b.cpp.o"
    plain, counted = (outputs(tmp_path / str(each), words, each) for each in (False, True))
    assert len(plain) > 1
    assert {k: bool(v) for k, v in counted.items()} == {k: bool(v) for k, v in plain.items()}
    assert COUNTED in counted["o/b.cpp.o"]
    assert b".debug_info.dwo" not in counted["o/b.cpp.o"]


@pytest.mark.parametrize(
    "words",
    [
        "-fmodules -fmodule-name=m -Xclang -emit-module -x c++ -c module.modulemap",
        "--precompile -c m.cppm",
        "-emit-ast a.cpp",
        "-fmodule-header a.h",
        "-xc++-user-header --precompile a.h -I.",
    ],
)
def test_an_output_that_is_no_object_is_left_alone(tmp_path, words):
    assert outputs(tmp_path, f"{words} -o o/out")["o/out"].startswith(b"CPCH")


def test_a_syntax_check_makes_nothing(tmp_path):
    assert outputs(tmp_path, "-fsyntax-only -c a.cpp -o o/a.o") == {}


def test_a_modules_code_is_counted_in_one_step_or_two(tmp_path):
    made = outputs(tmp_path, "-fmodule-output -c m.cppm -o o/m.o")
    assert made["o/m.pcm"].startswith(b"CPCH")
    assert COUNTED in made["o/m.o"]
    outputs(tmp_path, "--precompile m.cppm -o o/two.pcm")
    assert COUNTED in outputs(tmp_path, "-c o/two.pcm -o o/two.o")["o/two.o"]


@pytest.mark.parametrize("marker", ["gtest-internal-inl.h", "benchmark_api_internal.cc"])
def test_a_unity_file_of_a_harness_is_not_counted(tmp_path, marker):
    (tmp_path / "harness").mkdir()
    (tmp_path / "harness" / marker).touch()
    (tmp_path / "harness" / "one.cc").write_text("int g() { return 1; }")
    (tmp_path / "unity.cxx").write_text('/* generated */\n\n#include "harness/one.cc"\n')
    assert COUNTED not in outputs(tmp_path, "-c unity.cxx -o o/u.o")["o/u.o"]
