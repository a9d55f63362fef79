import os

import pytest
from experiment_kit import OPTBENCH, command, needs_exact, supported_clangs, write_config

from compiler_opt.cli.main import main

COMMITS, BROKEN, PLANTED = 16, 7, 11
GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]

pytestmark = needs_exact


def project(folder, body="volatile int s = 0; for (int i = 0; i < ROUNDS; ++i) s += i; return 0;"):
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nset(CMAKE_C_COMPILER_FORCED ON)\n"
        "project(p C)\nadd_executable(app main.c)\n"
    )
    (folder / "main.c").write_text(f"int main(void) {{ {body} }}\n")
    return {"kind": "cmake", "source": folder, "targets": ["app"]}


@pytest.mark.slow
def test_git_finds_the_planted_commit_past_one_that_does_not_build(tmp_path):
    repository, clang = tmp_path / "compiler", supported_clangs()[0]
    repository.mkdir()
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}

    def git(*words):
        return command(*GIT, *words, cwd=repository, env=environment).stdout

    git("init")
    for number in range(COMMITS):
        rounds = 150 if number >= PLANTED else 100
        for name, real in (("clang", clang.cc), ("clang++", clang.cxx)):
            line = "exit 1" if number == BROKEN else f'exec {real} "$@" -DROUNDS={rounds}'
            (repository / name).write_text(f"#!/bin/sh\n{line}\n")
            (repository / name).chmod(0o755)
        git("add", ".")
        git("commit", "--allow-empty", "-m", f"commit {number}")
    variants = {"base": {"flags": ["-DROUNDS=100"]}, "exp": {"compiler": repository / "clang"}}
    config = write_config(tmp_path, suite=project(tmp_path / "source"), variants=variants)

    git("bisect", "start", "HEAD", f"HEAD~{COMMITS - 1}")
    flags = ["--bisect", "--fail_above=5", f"--output_dir={tmp_path / 'out'}"]
    git("bisect", "run", OPTBENCH, "run", config, *flags)
    log = git("bisect", "log").splitlines()
    assert any(each.startswith("# skip") and each.endswith(f"commit {BROKEN}") for each in log)
    assert log[-1].startswith("# first bad commit") and log[-1].endswith(f"commit {PLANTED}")


@pytest.mark.parametrize(
    ("body", "status"),
    [("does not compile", 125), ("return 3;", 125), ("return STATUS;", 1)],
)
def test_only_a_failure_of_the_experiment_alone_is_bad(tmp_path, body, status):
    variants = {"base": {"flags": ["-DSTATUS=0"]}, "exp": {"flags": ["-DSTATUS=1"]}}
    config = write_config(tmp_path, suite=project(tmp_path / "source", body), variants=variants)
    flags = ["--bisect", "--fail_above=5", f"--output_dir={tmp_path / 'out'}"]
    assert main(["run", str(config), *flags]) == status


@pytest.mark.parametrize("table", [{"typo": 1}, {"counters": ["spils"]}, {}])
def test_a_mistake_of_the_users_stops_git(tmp_path, table):
    config = write_config(tmp_path, variants={"alone": {}}, **table)
    gate = [] if table else ["--fail_above=5"]
    assert main(["run", str(config), "--bisect", *gate]) == 128
    assert main(["run", str(config), "--bisect", "--fail_abve=5"]) == 128
