"""Remarks are read from what a real clang writes, however it has to quote them."""

import pytest
from build_kit import CLANGS, run

from compiler_opt.explaining.llvm_remarks import parse_remarks
from compiler_opt.support.files import read_leniently

pytestmark = [pytest.mark.newest, pytest.mark.quick]

SOURCE = """
static int no(int x) { return x + 1; }
int null(int x) { return no(x); }
int other(int x) { return no(x); }
"""


@pytest.mark.parametrize("name", ["a.c", "it's, a: {b} #1.c", "größe\t😀.c"])
def test_names_that_yaml_would_take_for_something_else(tmp_path, name):
    (tmp_path / name).write_text(SOURCE)
    record = ["-fsave-optimization-record", "-foptimization-record-file=a.yaml"]
    run(CLANGS[0].cc, "-O2", "-g", *record, "-c", name, "-o", "a.o", cwd=tmp_path)
    remarks = list(parse_remarks(read_leniently(tmp_path / "a.yaml"), mentioning="null"))
    (inlined,) = (each for each in remarks if each.pass_name == "inline")
    assert inlined[:6] == ("Passed", "inline", "null", name, 3, 26)
    assert "".join(text for _, text in inlined.arguments).startswith("'no' inlined into 'null'")
