"""Someone else's standalone benchmark, built without optbench."""

import pytest
from build_kit import PROGRAMS, Measured, run


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    path = tmp_path_factory.mktemp("foreign") / "shader_benchmark"
    run("g++", "-O1", PROGRAMS / "shader_compiler.cpp", "-lbenchmark", "-o", path)
    return path


@pytest.mark.parametrize(("counter", "field"), [("time", "cpu_time"), ("task-clock", "task-clock")])
def test_it_is_measured_unchanged(executable, counter, field):
    flags = [f"--counters={counter}", "--repetitions=2", "--min_time=0.001", "--", "--verbose"]
    measured = Measured(executable, *flags)
    assert measured.status == 1, measured.stderr
    names = ["ValidateIR/cluster-lights.wgsl", "ValidateIR/atan2-const-eval.spv", "KeywordParser"]
    assert [row["name"] for row in measured.rows] == [name for name in names for _ in range(2)]
    assert min(measured.values(names[0], field)) > 0
    assert {name: row["message"] for name, row in measured.failures.items()} == {
        "ValidateIR/empty.wgsl": 'empty.wgsl:1:1 error: no "entry point"\n^\n',
        "ValidateIR/cut-short.wgsl": "unbalanced",
    }
