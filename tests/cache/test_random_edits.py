"""After any edit, a second run gives what a run from nothing gives."""

import random
import resource

import pytest
from experiment_kit import crowded, needs_exact, write_config

from compiler_opt.api.commands import run_config

pytestmark = needs_exact

LISTS = """
cmake_minimum_required(VERSION 3.21)
project(edited C)
set(CACHED {cached} CACHE STRING "")
file(STRINGS read.txt READ)
file(SIZE ${{CMAKE_SOURCE_DIR}}/sized.txt SIZED)
file(GLOB globbed globbed/*)
list(LENGTH globbed GLOBBED)
configure_file(configured.in configured.h)
add_custom_command(OUTPUT generated.h
  COMMAND sh ${{CMAKE_SOURCE_DIR}}/generate ${{CMAKE_SOURCE_DIR}} >generated.h)
add_executable(app main.c generated.h)
target_include_directories(app PRIVATE early late ${{CMAKE_BINARY_DIR}})
add_custom_command(TARGET app POST_BUILD COMMAND cp ${{CMAKE_SOURCE_DIR}}/copied.txt .)
"""
CONFIGURED = "#define CONFIGURED (@CACHED@ + @READ@ + @SIZED@ + @GLOBBED@ + $ENV{FOR_CMAKE})\n"
GENERATE = """. "$1/imported"
echo "#define GENERATED ($IMPORTED + $FOR_GENERATOR + $(ls "$1/listed" | wc -l))"
"""
MAIN = """
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <configured.h>
#include <generated.h>
#include <shadowed.h>
#if __has_include("optional.h")
#include "optional.h"
#else
#define OPTIONAL 0
#endif
static long number_in(const char* name) {
  long n = 0;
  FILE* file = fopen(name, "r");
  if (file) fscanf(file, "%ld", &n);
  return n;
}
int main(int argc, char** argv) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  long n = SOURCE + FLAG + CONFIGURED + GENERATED + SHADOWED + OPTIONAL + files.rlim_cur;
  n += number_in("copied.txt") + number_in(argv[1]) + number_in(argv[2]) + atoi(getenv("FOR_APP"));
  for (DIR* folder = opendir(argv[3]); readdir(folder);) ++n;
  return work(n) == 1;
}
"""
POLICY = """
import helper
def policy(features):
    return features["mask"].nonzero()[0][helper.COLUMN]
"""


@pytest.fixture
def limit_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    yield lambda most: resource.setrlimit(resource.RLIMIT_NOFILE, (most, before[1]))
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.slow
def test_a_second_run_equals_a_run_from_nothing(tmp_path, monkeypatch, limit_files):
    src, flags = tmp_path / "my src", []

    def put(name, text):
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text(text)

    def written(name, text="%d"):
        return lambda n: put(name, text % n)

    def appears(name, text="%d"):
        return lambda n: put(name, text % n) if n > 1 else (src / name).unlink(missing_ok=True)

    def set_flag(n):
        flags[:] = [f"-DFLAG={n}"]

    edits = {
        "source": lambda n: put("main.c", f"#define SOURCE {n}\n{crowded('work', 22)}{MAIN}"),
        "flag": set_flag,
        "header looked for": appears("optional.h", "#define OPTIONAL %d\n"),
        "header that hides another": appears("early/shadowed.h", "#define SHADOWED %d\n"),
        "default of a cached option": lambda n: put("CMakeLists.txt", LISTS.format(cached=n)),
        "file that CMake reads": written("read.txt"),
        "file whose size CMake takes": lambda n: put("sized.txt", "." * n),
        "folder that CMake lists": appears("globbed/more"),
        "variable that CMake reads": lambda n: monkeypatch.setenv("FOR_CMAKE", str(n)),
        "generator's import": written("imported", "IMPORTED=%d"),
        "generator's variable": lambda n: monkeypatch.setenv("FOR_GENERATOR", str(n)),
        "folder that a generator lists": appears("listed/more"),
        "data that the build copies": written("copied.txt"),
        "policy's import": lambda n: put("helper.py", f"COLUMN = {0 if n == 1 else -1}"),
        "program's input": written("input.txt"),
        "input looked for": appears("wanted.txt"),
        "folder that the program lists": appears("inputs/more"),
        "program's variable": lambda n: monkeypatch.setenv("FOR_APP", str(n)),
        "limit": lambda n: limit_files(500 + n),
    }
    for edit in edits.values():
        edit(1)
    for name, text in [
        *((f"{folder}/first", "") for folder in ("early", "globbed", "listed", "inputs")),
        ("late/shadowed.h", "#define SHADOWED 1\n"),
        ("configured.in", CONFIGURED),
        ("generate", GENERATE),
        ("policy.py", POLICY),
    ]:
        put(name, text)

    def count(folder):
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        arguments = [f"{{source}}/{name}" for name in ("input.txt", "wanted.txt", "inputs")]
        suite = {"kind": "cmake", "source": src, "targets": ["app"], "arguments": arguments}
        variant = {"flags": flags, "advisor": "release", "model": src / "policy.py"}
        config = write_config(tmp_path, suite=suite, variants={"one": variant})
        (row,) = run_config(config, folder / "out")["one"].benchmarks
        return row["instructions"]

    rng = random.Random(7)
    counts = [count(tmp_path / "again")]
    for number, kind in enumerate(rng.sample(sorted(edits), len(edits))):
        edits[kind](rng.randrange(2, 10))
        counts.append(count(tmp_path / "again"))
        assert counts[-1] == count(tmp_path / f"new{number:02}"), kind
        assert counts[-1] != counts[-2], f"{kind} tests nothing"
