"""The exact engine on GCC's code, against Callgrind."""

import collections
import re

import pytest
from build_kit import Measured, build, counts, run
from experiment_kit import needs_exact
from generated_programs import random_program
from test_against_callgrind import callgrind

from compiler_opt.toolchain.installed import find_toolchain

pytestmark = needs_exact

NO_PADDING = [f"-fno-align-{what}" for what in ("functions", "jumps", "labels", "loops")]


def agree(folder, source, flags, functions):
    flags = [*flags, "-w", "-fPIC", *NO_PADDING]
    options = {"clang": find_toolchain("gcc"), "link": [*flags, "-Wl,-z,now"]}
    plain = build(folder / "plain", [source], flags, instrument=False, **options)
    counted = build(folder / "counted", [source], flags, **options)
    assert run(counted) == run(plain)
    costs = callgrind([plain], folder, "--skip-plt=no")
    ours = (costs[name] for name in costs if re.fullmatch(rf"({functions})[.'\w]*", name))
    truth = sum(ours, collections.Counter())
    exact = counts(counted, counters="instructions,stores")
    assert (exact["instructions"], exact["stores"]) == (truth["Ir"], truth["Dw"])
    return counted


@pytest.mark.parametrize(
    ("seed", "flags"), list(enumerate([["-O0"], ["-O2", "-g"], ["-O3", "-flto", "-pipe"]]))
)
def test_generated_programs_agree_to_the_instruction(tmp_path, seed, flags):
    (tmp_path / "generated.c").write_text(random_program(seed))
    agree(tmp_path, tmp_path / "generated.c", flags, r"main|f\d")


def test_assembly_as_it_is_typed_and_no_spills_where_none_are_marked(tmp_path):
    counted = agree(tmp_path, "typed_assembly.c", ["-O2"], "main|rarely|in_")
    measured = Measured(counted, "--counters=loads,spills,reloads,cost")
    assert measured.status == 0
    assert measured.value("counted", "loads") > 0
    assert not {"spills", "reloads", "cost"} & {*measured.context["counters"], *measured.rows[0]}
