import json
import shutil

import pytest
from build_kit import TIMEOUTS
from gn_kit import benchmark, checkout, describe, script

LISTED = [
    *("MixTest.Once", "MixTest.TenTimes", "MixTest.DISABLED_Later", "DataTest.IsFound"),
    *(f"TroubleTest.{name}" for name in ("Fails", "Crashes", "Skips", "Hangs", "Varies")),
    *("All/Seeds_2.Odd/0", "All/Seeds_2.Odd/1"),
]


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    source = checkout(tmp_path_factory.mktemp("built"))
    describe(source.parent / "tests.json", "MixTest.Once")
    done = benchmark(source, "--test_description=tests.json", "--engine=exact")
    assert done.returncode == 0, done.stderr
    return source / "out/Release-instrumented/base_unittests"


def run_filter(executable, folder, tests, *flags):
    describe(folder / "in.json", *tests)
    paths = ["--input_tests=in.json", "--output_tests=out.json", f"--executable_path={executable}"]
    return script("filter_tests", *paths, *flags, cwd=folder)


def kept(folder):
    return json.loads((folder / "out.json").read_text())["tests"]


def test_lists_a_description_on_stdout(executable, tmp_path):
    done = script("list_gtests", f"--gtest_executable={executable}", cwd=tmp_path)
    assert json.loads(done.stdout) == {"executable": "base_unittests", "tests": LISTED}


def test_lists_names_into_a_file(executable, tmp_path):
    flags = [f"--gtest_executable={executable}", "--output_type=default", "--output_file=~/a b"]
    done = script("list_gtests", *flags, cwd=tmp_path, HOME=str(tmp_path))
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "a b").read_text().splitlines() == LISTED


@pytest.mark.parametrize(
    ("path", "message"), [(shutil.which("true"), "not a gtest"), ("absent", "no executable")]
)
def test_lists_only_gtest_executables(tmp_path, path, message):
    done = script("list_gtests", f"--gtest_executable={path}", cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_keeps_what_passes_in_order_and_explains_the_rest(executable, tmp_path):
    tests = ["All/*", "Trouble*", "MixTest.Gone", "MixTest.DISABLED_Later", "MixTest.Once"]
    done = run_filter(executable, tmp_path, [*tests, "-*.Hangs"], "--num_threads=2")
    assert done.returncode == 0, done.stderr
    assert kept(tmp_path) == [*LISTED[-2:], "TroubleTest.Varies", "MixTest.Once"]
    for reason in (
        *("Fails: failed", "Crashes: crashed", "Skips: skipped"),
        *("Gone: missing", "DISABLED_Later: skipped", "Kept 4 of 9"),
    ):
        assert reason in done.stderr


def test_drops_what_hangs(executable, tmp_path):
    for timeout in TIMEOUTS:
        done = run_filter(executable, tmp_path, ["*.Hangs", "All/*"], f"--timeout={timeout}")
        if done.stderr.count(": timeout") == 1 and done.returncode == 0:
            break
    assert "Hangs: timeout" in done.stderr
    assert kept(tmp_path) == LISTED[-2:]


def test_drops_what_varies(executable, tmp_path):
    done = run_filter(executable.parent, tmp_path, ["*.Varies", "MixTest.*"], "--drop_varying")
    assert done.returncode == 0, done.stderr
    assert kept(tmp_path) == ["MixTest.Once", "MixTest.TenTimes"]
    assert "TroubleTest.Varies: varies: instructions from" in done.stderr


def test_keeping_nothing_is_a_failure(executable, tmp_path):
    assert run_filter(executable, tmp_path, ["*.Fails"]).returncode == 1
    assert kept(tmp_path) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--drop_varying", "--repetitions=1"], "One run cannot vary"),
        (["--drop_varying", "--counter=cycles"], "a --counter that works here"),
        (["--num_threads=0"], "num_threads"),
    ],
)
def test_bad_flags(executable, tmp_path, flags, message):
    done = run_filter(executable, tmp_path, ["MixTest.*"], *flags)
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "out.json").exists()
