"""LTO renames static functions. The results here are `optbench measure`'s."""

import platform

import pytest
from build_kit import build
from explain_kit import PLANT, explain_command, with_static_helper

from compiler_opt import explain, measure

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the plant is x86-64")

LTO = {"plain": [], "thin": ["-flto=thin"], "full": ["-flto=full"]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each way of linking, with and without a spill in one of the two `helper`s."""
    folder = tmp_path_factory.mktemp("lto")
    sources = {
        "left.c": with_static_helper("left", crowded=True),
        "right.c": with_static_helper("right", crowded=False),
        "main.c": "long left(long), right(long);\n"
        "int main(int argc, char** argv) { return left(argc) + right(argc) != 6; }\n",
    }
    for name, text in {**sources, "plant.h": PLANT}.items():
        (folder / name).write_text(text)
    for name in ("plain", "thin-planted", "full", "full-planted"):
        flags = ["-O2", *LTO[name.removesuffix("-planted")], *["-DPLANT"] * ("planted" in name)]
        paths = [folder / source for source in sources]
        program = build(folder / name / "app", paths, flags, [*flags, "-fuse-ld=lld"])
        measure(program, folder / f"{name}.json", counters=["spills"], repetitions=1)
    return folder


def spills(results, base, exp):
    (row,) = explain(results, "app", base=base, exp=exp).data["counters"][0]["functions"]
    assert (row["function"], row["only_in"], row["share"]) == ("helper", None, 1)
    return row["file"]


def test_a_function_that_thin_lto_promoted_is_matched(results):
    assert b"helper.llvm." in (results / "thin-planted" / "app").read_bytes()
    assert spills(results, "plain", "thin-planted") == "left.c"


def test_functions_that_full_lto_numbered_stay_apart(results):
    assert spills(results, "full", "full-planted") == "#1"


def test_functions_that_cannot_be_matched_share_a_row(results):
    assert spills(results, "plain", "full-planted") == "left.c, right.c"


def test_the_baseline_is_not_guessed(results, capsys):
    assert "Name it with --base: full" in explain_command(capsys, results, "app", status=2)
