"""Ways in which the measured code could come from something other than the variant."""

import dataclasses
import subprocess

import pytest
from build_kit import CLANGS, run

from compiler_opt.api.commands import run_config
from compiler_opt.errors import OptbenchError
from compiler_opt.toolchain.launcher import write_launcher

CLANG = CLANGS[0]
NEEDS_THE_FLAG = "int main(void) { return FROM_THE_VARIANT; }\n"
FLAG = "-DFROM_THE_VARIANT=0"


def run_project(folder, lists):
    (folder / "src").mkdir()
    (folder / "src" / "main.c").write_text(NEEDS_THE_FLAG)
    (folder / "src" / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.21)\n{lists}")
    config = folder / "experiment.toml"
    config.write_text(
        'counters = ["time"]\nrepetitions = 1\n'
        'suite = {kind = "cmake", source = "src", targets = ["app"]}\n'
        f'variants.one.flags = ["{FLAG}"]\n'
    )
    return run_config(config, folder / "out")["one"]


def launched(folder, clang, *flags):
    (folder / "main.c").write_text(NEEDS_THE_FLAG)
    launcher = write_launcher(folder, clang, [FLAG, *flags], instrument=False)
    run(*launcher, clang.cc, "-c", "main.c", "-o", "main.o", cwd=folder)
    return [*launcher, clang.cc, "main.o", "-o", "main"]


def test_a_project_that_picks_its_own_compiler_is_refused(tmp_path):
    lists = "set(CMAKE_C_COMPILER gcc)\nproject(p C)\nadd_executable(app main.c)\n"
    with pytest.raises(OptbenchError, match=r"sets\s+CMAKE_C_COMPILER\s+to"):
        run_project(tmp_path, lists)


def test_a_target_that_the_project_defers_gets_the_flags(tmp_path):
    link = tmp_path / "another name"
    link.symlink_to(CLANG.cc)
    lists = (
        f'project(p C)\nset(CMAKE_C_COMPILER "{link}")\n'
        "cmake_language(DEFER CALL cmake_language DEFER CALL add_executable app main.c)\n"
    )
    assert len(run_project(tmp_path, lists).benchmarks) == 1


def test_sources_beside_a_fused_gtest_get_the_flags(tmp_path):
    (tmp_path / "gtest-all.cc").touch()
    launched(tmp_path, CLANG)
    assert (tmp_path / "main.o").exists()


def test_a_link_keeps_no_thinlto_cache(tmp_path):
    cache = "-Wl,--thinlto-cache-dir=cache"
    link = launched(tmp_path, CLANG, "-flto=thin", "-O1")
    run(*link, cache, cwd=tmp_path)
    assert not (tmp_path / "cache").exists()
    run(CLANG.cc, "-flto=thin", "-fuse-ld=lld", "main.o", cache, cwd=tmp_path)
    assert list((tmp_path / "cache").glob("llvmcache-*"))


def test_lto_takes_no_linker_of_another_build_unasked(tmp_path):
    link = launched(tmp_path, dataclasses.replace(CLANG, lld=None), "-flto")
    refused = subprocess.run(link, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "no ld.lld beside it" in refused.stderr
    run(*link, f"--ld-path={CLANG.lld}", cwd=tmp_path)


def test_a_rebuilt_linker_makes_new_commands(tmp_path):
    clang = dataclasses.replace(CLANG, lld=tmp_path / "ld.lld")
    commands = []
    for content in ("old", "newer"):
        clang.lld.write_text(content)
        commands.append(write_launcher(tmp_path, clang, [], instrument=False))
    assert commands[0] != commands[1]
