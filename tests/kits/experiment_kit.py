"""Small projects, and the commands as a user runs them."""

import functools
import json
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from compiler_opt.api.commands import run_config
from compiler_opt.toolchain.installed import Toolchain, installed_clangs

ROOT = Path(__file__).parents[2]
TEST_SUITE = ROOT / "tests" / "fixtures" / "test_suite"
OPTBENCH = Path(sys.executable).with_name("optbench")
BASIC = ["-mllvm", "-regalloc=basic"]

needs_exact = pytest.mark.skipif(platform.machine() != "x86_64", reason="exact needs x86-64")


@functools.cache
def supported_clangs() -> list[Toolchain]:
    return [clang for clang in installed_clangs() if clang.major >= 19]


def command(*argv, status=0, **options) -> subprocess.CompletedProcess:
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def toml(table: dict) -> str:
    def value(item) -> str:
        if isinstance(item, dict):
            return "{" + ", ".join(f'"{key}" = {value(each)}' for key, each in item.items()) + "}"
        if isinstance(item, list):
            return f"[{', '.join(map(value, item))}]"
        return json.dumps(item, default=str)

    return "".join(f"{key} = {value(item)}\n" for key, item in table.items())


def write_config(folder: Path, **table) -> Path:
    path = folder / "experiment.toml"
    # code_size would cost a plain build beside each instrumented one, as would a simulation.
    table = {"counters": ["instructions"], "repetitions": 1, "record_code_size": False, **table}
    table.setdefault("simulation_budget", None if len(table.get("variants", ())) > 1 else 0)
    path.write_text(toml({key: value for key, value in table.items() if value is not None}))
    return path


def run_here(folder: Path, **table) -> dict:
    """In this process, which spares an interpreter's start. The output goes to `folder`/out."""
    return run_config(write_config(folder, **table), folder / "out")


def read(path: Path) -> dict:
    return json.loads(path.read_text())


def about(path: Path) -> dict:
    return read(path)["context"]["optbench"]


def take_compiled(builds: Path) -> dict[str, set[str]]:
    """The sources that each build has compiled since the last call. Clears the logs."""
    compiled = {}
    links = {path.resolve(): path.name for path in builds.rglob("*-*") if path.is_symlink()}
    for log in builds.rglob("build.log"):
        if names := re.findall(r"Building C(?:XX)? object .*/(\S+)\.o$", log.read_text(), re.M):
            compiled[links.get(log.parents[1], log.parents[1].name)] = set(names)
        log.unlink()
    return compiled


def crowded(name: str, values: int) -> str:
    """A C function that keeps more values alive than there are registers."""
    each = range(values)
    lines = [f"unsigned long {name}(unsigned long n) {{"]
    lines += [f"  unsigned long v{i} = n * {2 * i + 3};" for i in each]
    for step in (1, 3):
        lines.append("  for (unsigned long i = 0; i < n; ++i) {")
        for i in each[::step]:
            lines.append(f"    v{i} += v{(i + step) % values} ^ v{(i * 7 + 2) % values} >> 3;")
            if i % 5 == 0:
                lines.append(f"    if (v{i} % 3 == 0) v{(i + 4) % values} /= i + 1;")
        lines.append("  }")
    return "\n".join([*lines, f"  return {' ^ '.join(f'v{i}' for i in each)};", "}\n"])


def write_project(folder: Path, before: str = "", library: str = "STATIC") -> dict:
    """A plain C program `app` that prints a checksum. Gives the config's [suite]."""
    folder.mkdir(parents=True)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(small C)\n{before}\n"
        f"add_library(work {library} first.c second.c)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE work)\n"
    )
    (folder / "first.c").write_text(crowded("first", 22))
    (folder / "second.c").write_text(crowded("second", 27))
    (folder / "main.c").write_text(
        "#include <stdio.h>\n"
        "unsigned long first(unsigned long), second(unsigned long);\n"
        "volatile unsigned long rounds = 1000;\n"
        'int main(void) { printf("%lu %lu\\n", first(rounds), second(rounds)); }\n'
    )
    return {"kind": "cmake", "source": folder, "targets": ["app"]}


def write_wrapper(folder: Path, first: str = "") -> Path:
    """A compiler that runs the shell line `first`, and then the newest clang."""
    folder.mkdir(exist_ok=True)
    clang = supported_clangs()[0]
    for name, real in (("clang", clang.cc), ("clang++", clang.cxx)):
        (folder / name).write_text(f'#!/bin/sh\n{first}\nexec "{real}" "$@"\n')
        (folder / name).chmod(0o755)
    return folder / "clang"
