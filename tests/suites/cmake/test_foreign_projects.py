"""What other people's CMake projects need: their data, their warnings and their libraries."""

import pytest

from compiler_opt.api.commands import run_config
from compiler_opt.cli.main import main
from compiler_opt.errors import OptbenchError, UsageError

# The unused variable is an error under the project's flags.
_READS_ITS_DATA = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int unused;
  if (argc == 1) puts("no data");
  return !(argc == 2 && fopen("data", "r") && fopen(argv[1], "r") && fopen(getenv("DATA"), "r"));
}
"""


def run_project(folder, lists, keys=""):
    (folder / "src").mkdir()
    (folder / "src" / "data").touch()
    (folder / "src" / "main.c").write_text(_READS_ITS_DATA)
    (folder / "src" / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.21)\n{lists}")
    (folder / "it.toml").write_text(
        'counters = ["time"]\nrepetitions = 1\nvariants.one = {}\n'
        f'[suite]\nkind = "cmake"\nsource = "src"\ntargets = ["app"]\n{keys}'
    )
    return run_config(folder / "it.toml", folder / "out")["one"]


def test_a_program_with_a_warning_finds_its_data(tmp_path, capsys):
    result = run_project(
        tmp_path,
        "project(p C)\nadd_compile_options(-Wall -Werror)\nadd_executable(app main.c)",
        'directory = "{source}"\narguments = ["{build}/app"]\nenvironment.DATA = "{source}/data"',
    )
    assert not result.failures
    assert len(result.benchmarks) == 1

    config = tmp_path / "it.toml"
    config.write_text(config.read_text().partition("directory =")[0])
    assert main(["run", str(config), f"--output_dir={tmp_path}/out"]) == 1
    said = capsys.readouterr().err
    assert "printed: 'no data'" in said
    assert "set the suite's `directory`" in said


def test_a_missing_directory_is_refused_before_the_build(tmp_path):
    with pytest.raises(UsageError, match="absent, is not a folder"):
        run_project(tmp_path, "", 'directory = "absent"')


def test_a_failure_names_the_submodule_and_the_packages(tmp_path):
    (tmp_path / "empty").mkdir()
    lists = "project(p NONE)\nadd_subdirectory(../empty empty)\n"
    lists += "set(CMAKE_FIND_ROOT_PATH /absent)\nset(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)\n"
    lists += "find_package(benchmark CONFIG)\nfind_package(GTest CONFIG REQUIRED)"
    with pytest.raises(OptbenchError) as raised:
        run_project(tmp_path, lists)
    for hint in ("git submodule update", "install libbenchmark-dev", "install libgtest-dev"):
        assert hint in str(raised.value)
