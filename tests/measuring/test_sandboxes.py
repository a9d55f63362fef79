"""Where a container takes something away, the counts stay right or there are none."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from build_kit import build, counts

OPTBENCH = Path(sys.executable).with_name("optbench")
# Without an argument, its count depends on where the stack lies within a page; with one, on which
# page that is.
SOURCE = r"""
#include <stdint.h>
int main(int count, char** words) {
  volatile char bytes[16];
  for (uintptr_t at = (uintptr_t)bytes >> (count > 1 ? 12 : 0); at % 256; at++) bytes[0] = 0;
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandbox")
    (folder / "places.c").write_text(SOURCE)
    build(folder / "plain/sandbox", ["sandbox.c"], instrument=False)
    build(folder / "places", [folder / "places.c"], ["-O1"])
    build(folder / "escapes", ["escapes.c"])
    return folder


def inside(folder, rules, *words):
    argv = [folder / "plain/sandbox", rules, OPTBENCH, *words]
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True)


def measured(folder, rules, program, *arguments):
    output = folder / "result.json"
    flags = ["--counters=stores", "--fresh", f"--output={output}"]
    inside(folder, rules, "measure", program, *flags, "--", *arguments)
    result = json.loads(output.read_bytes())
    output.unlink()
    return [row["stores"] for row in result["benchmarks"]], result["failures"]


def test_the_stack_is_aligned_alike_without_fixed_addresses(folder):
    outside = counts(folder / "places", counters="stores")["stores"]
    assert measured(folder, "a", "places") == ([outside] * 2, [])


def test_a_count_that_depends_on_random_addresses_is_seen_to_vary(folder):
    values, _ = measured(folder, "a", "places", "page")
    assert len(values) == 10
    assert len(set(values)) > 1


@pytest.mark.parametrize(
    ("mode", "cause"),
    [("timer", "starts a thread or child"), ("environment", "without optbench's runtime")],
)
def test_without_a_listener_work_that_escapes_is_still_refused(folder, mode, cause):
    values, (failure,) = measured(folder, "al", "escapes", mode, "1000")
    assert not values
    assert cause in failure["message"]


@pytest.mark.parametrize("mode", ["c11", "spawn"])
def test_without_a_listener_threads_and_children_are_counted(folder, mode):
    outside = counts(folder / "escapes", mode, 1000, counters="stores")["stores"]
    assert measured(folder, "al", "escapes", mode, "1000") == ([outside] * 2, [])


def test_with_no_way_to_check_there_is_no_exact_count(folder):
    done = inside(folder, "lp", "measure", "places", "--counters=stores")
    assert done.returncode == 2
    assert "neither seccomp's listener nor ptrace" in " ".join(done.stderr.split())


def test_doctor_names_what_is_taken_away(folder):
    report = inside(folder, "ap", "doctor").stdout
    assert "  no   fixed addresses: " in report
    assert "  no   ptrace, to see which files" in report
    assert "  yes  seccomp's listener or ptrace" in report
