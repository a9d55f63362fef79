"""`./dev newest` proves nothing unless the tests really get its tools."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from build_kit import CLANGS, build, run

from compiler_opt.support.process import loaded_libraries

TOOLS = os.environ.get("NEWEST_TOOLS", "")
pytestmark = [pytest.mark.newest, pytest.mark.skipif(not TOOLS, reason="it is for ./dev newest")]


def test_the_programs_are_its_own():
    for program in (sys.executable, CLANGS[0].cc, CLANGS[0].lld, shutil.which("cmake")):
        assert Path(program).resolve().is_relative_to(TOOLS)


@pytest.mark.parametrize(
    "header",
    ["benchmark/benchmark.h", "gtest/gtest.h", "catch2/catch_all.hpp", "doctest/doctest.h"],
)
def test_the_headers_are_its_own(header):
    listed = run(CLANGS[0].cxx, "-M", "-xc++", f"-include{header}", "/dev/null").split()
    assert Path(next(each for each in listed if each.endswith(header))).is_relative_to(TOOLS)


def test_the_libraries_are_its_own(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) {}")
    link = ["-Wl,--no-as-needed", "-lbenchmark", "-lgtest"]
    loaded = loaded_libraries(build(tmp_path / "a", [tmp_path / "a.c"], [], link, instrument=False))
    own = {each.name.partition(".")[0] for each in loaded if each.is_relative_to(TOOLS)}
    assert own >= {"libbenchmark", "libgtest"}
