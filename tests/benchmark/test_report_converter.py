import csv
import math
import subprocess
import sys

import pytest
from absl import flags
from result_fixtures import measured, saved

from compiler_opt.benchmark import benchmark_report_converter as converter

pytestmark = pytest.mark.quick


INSTALLED = ["-c", f"from {converter.__name__} import entry; entry()"]


def run(folder, *arguments, launch=(converter.__file__,)):
    command = [sys.executable, *launch, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def report(path):
    with path.open() as file:
        return [[name, counter, *map(float, rest)] for name, counter, *rest in csv.reader(file)]


def test_writes_the_classic_csv_from_classic_files(tmp_path):
    for side, samples in (("base", [(2, 0), (8, 0)]), ("exp", [(3, 0)])):
        rows = [{"name": "a", "INSTRUCTIONS": x, "spills": y, "other": 1} for x, y in samples]
        saved(tmp_path / side, *rows, {"name": "=b", "spills": 5 * (side == "exp")})
    counters = "--counters=spills", "--counters=INSTRUCTIONS"
    done = run(tmp_path, "--base=base", "--exp=exp", *counters, "--suite_name=My suite")
    assert done.returncode == 0, done.stderr
    assert report(tmp_path / "reports.csv") == [
        ["a", "spills", 0, 0, 0],
        ["a", "INSTRUCTIONS", pytest.approx(0.25), pytest.approx(math.sqrt(18) / 4), 0],
        ["'=b", "spills", pytest.approx(math.nan, nan_ok=True), 0, 0],
    ]
    assert done.stdout.startswith("My suite")
    assert "-25.00%" in done.stdout
    assert done.stderr.startswith("Against base, exp ")
    assert "1 row with 'nan'" in done.stderr


def test_a_name_that_two_executables_use_is_told_apart(tmp_path):
    measured({("x", "a"): [4], ("y", "a"): [4], ("y", "b"): [4]}).write(tmp_path / "base")
    measured({("x", "a"): [2], ("y", "a"): [8], ("y", "b"): [4]}).write(tmp_path / "exp")
    run(tmp_path, "--base=base", "--exp=exp", "--output=o.csv", launch=["-m", converter.__name__])
    rows = [(row[0], row[2]) for row in report(tmp_path / "o.csv")]
    assert rows == [("x/a", 0.5), ("y/a", -1), ("b", 0)]


@pytest.mark.parametrize("launch", [[converter.__file__], INSTALLED])
def test_help_lists_the_flags(tmp_path, launch):
    done = run(tmp_path, "--help", launch=launch)
    assert done.returncode == 0
    assert "--suite_name" in done.stdout
    assert "standard deviation" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--base=a"], "--exp"),
        (["--base=a", "--exp=b", "--countres=x"], "Did you mean: counters"),
        (["--base=a", "--exp=b", "stray"], "Unexpected argument 'stray'"),
        (["--base=a", "--exp=b"], "Cannot read the result file"),
    ],
)
def test_bad_usage_exits_2(tmp_path, arguments, message):
    done = run(tmp_path, *arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_importing_it_claims_no_global_flag():
    assert "output" not in flags.FLAGS
