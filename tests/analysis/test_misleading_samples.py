"""Samples that invite a wrong verdict."""

import pytest
from compare_kit import compare_in_words

from compiler_opt.api.commands import run_config
from compiler_opt.results.model import Result

pytestmark = pytest.mark.quick


# Each start does more work than the one before, whichever variant that was.
SLOWING = """
#include <fcntl.h>
#include <unistd.h>
int main(void) {
  int starts = open(STARTS, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (write(starts, "", 1) != 1) return 1;
  for (volatile long left = 1000 * (20 + lseek(starts, 0, SEEK_CUR)); left > 0; --left) {}
}
"""


def result(values, event="type=4,config=0x1:u"):
    rows = [{"name": "case"} | ({} if value is None else {"n": value}) for value in values]
    counters = {"n": {"engine": "perf", "region": "process", "event": event}}
    return Result({"optbench": {"format_version": 1, "counters": counters}}, rows, [])


def test_a_row_without_the_counter_is_not_a_zero():
    (row,) = compare_in_words(result([8, 8, 8]), result([8, None, None, None, 8])).rows.itertuples()
    assert (row.base, row.exp) == pytest.approx((8, 8))
    assert row.verdict not in ("better", "worse")


@pytest.mark.parametrize(
    ("event", "exp", "warned"),
    [
        ("type=4,config=0x1:u", [0, 0], True),
        ("type=10,config=0x1:u", [0, 0], True),
        ("type=4,config=0x1:u", [0, 1], False),
        ("type=1,config=0x6:u", [0, 0], False),  # The kernel's own: no major fault happened.
    ],
)
def test_a_hardware_event_that_is_always_zero_gets_no_verdict(event, exp, warned):
    compared = compare_in_words(result([3, 4], event), result(exp, event))
    assert any("0 in every sample" in warning for warning in compared.warnings) == warned
    assert ("stayed at 0" in compared.rows.reason[0]) == warned


def test_a_command_that_slows_steadily_does_not_differ_from_itself(tmp_path):
    source = tmp_path / "src"
    source.mkdir()
    (source / "main.c").write_text(f'#define STARTS "{tmp_path}/starts"\n{SLOWING}')
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(app main.c)\n"
    )
    config = tmp_path / "experiment.toml"
    config.write_text(
        'counters = ["instructions"]\nrepetitions = 10\nrecord_code_size = false\n'
        "measure_same_code = true\nvariants = {a = {}, b = {}}\n"
        'suite = {kind = "cmake", source = "src", targets = ["app"]}\n'
    )
    a, b = run_config(config, tmp_path / "out").values()
    counts = [row["instructions"] for row in a.benchmarks]
    assert max(counts) > 1.5 * min(counts)
    assert not set(counts) & {row["instructions"] for row in b.benchmarks}
    a_first = [own < row["instructions"] for own, row in zip(counts, b.benchmarks, strict=True)]
    assert a_first[2::2] == [not first for first in a_first[3::2]]  # Two pairs show the drift.
    (row,) = compare_in_words(a, b).rows.itertuples()
    assert row.verdict not in ("better", "worse")
    assert abs(row.change) < 0.02
