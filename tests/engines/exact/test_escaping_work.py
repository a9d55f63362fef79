"""Work in any thread or child is counted, or its case fails and names the cause."""

import platform
import shlex

import pytest
from build_kit import AARCH64, Measured, build, counts, run

from compiler_opt.toolchain.emulation import emulator

CLOSES = """
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>
TEST(Server, Closes) { closefrom(3); for (int i = 0; i < 20; i++) open("/dev/zero", O_RDONLY); }
TEST(Server, KeepsThem) {}
"""


@pytest.fixture(scope="module")
def escapes(tmp_path_factory):
    return build(tmp_path_factory.mktemp("escapes") / "escapes", ["escapes.c"])


@pytest.mark.parametrize(("mode", "times"), [("c11", 2), ("spawn", 1), ("shell", 1), ("orphan", 1)])
def test_it_is_counted(escapes, mode, times):
    few, many = (counts(escapes, mode, n, counters="stores") for n in (10**6, 3 * 10**6))
    assert many["stores"] - few["stores"] == times * 2 * 10**6


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        *((mode, "starts a thread or child") for mode in ("timer", "clone", "syscall", "_Fork")),
        *((mode, "without optbench's runtime") for mode in ("namespace", "user", "environment")),
    ],
)
def test_it_is_refused(escapes, mode, cause):
    measured = Measured(escapes, "--counters=stores", "--", mode, "1000")
    if measured.failures.get("escapes", {}).get("message") == "exit status 77":
        pytest.skip("this user or kernel cannot do that")
    assert (measured.status, measured.rows) == (1, [])
    assert cause in measured.failures["escapes"]["message"]
    run(escapes, mode, "1000")  # By hand it runs as ever.


@pytest.mark.skipif(platform.machine() == "aarch64", reason="it runs natively")
def test_qemu_hides_none_of_it(tmp_path):
    program = build(tmp_path / "p", ["escapes.c"], [AARCH64, "-O2"], [AARCH64, "-fuse-ld=lld"])

    def measured(*arguments):
        return Measured(program, "--counters=stores", "--repetitions=1", "--", *arguments)

    for mode, stores in {"c11": 200_000, "orphan": 100_000}.items():
        assert stores <= measured(mode, "100000").value("p", "stores") < stores + 100
    again = shlex.join([*emulator(), str(program), "plain", "100000"])
    assert 100_000 <= measured("system", again).value("p", "stores") < 100_100
    refusal = measured("system", f"env -i {again}").failures["p"]
    assert "without optbench's runtime" in refusal["message"]
    for mode in ("timer", "syscall"):
        assert "starts a thread or child" in measured(mode, "1000").failures["p"]["message"]


def test_a_child_that_stays_fails_the_case(escapes):
    measured = Measured(escapes, "--counters=stores", "--repetitions=1", "--", "daemon", "1")
    assert (measured.status, measured.rows) == (1, [])
    assert "a child was killed" in measured.failures["escapes"]["message"]


def test_closing_the_counters_fails_that_test_alone(tmp_path):
    (tmp_path / "t.cpp").write_text(CLOSES)
    link = ["-lgtest", "-lgtest_main"]
    program = build(tmp_path / "t", [tmp_path / "t.cpp"], [], link, instrument=False)
    measured = Measured(program, "--counters=page-faults", "--repetitions=1")
    if measured.status == 2:
        pytest.skip("no software events here")
    assert list(measured.failures) == ["Server.Closes"]
    assert "closed the descriptors" in measured.failures["Server.Closes"]["message"]
    assert [row["name"] for row in measured.rows] == ["Server.KeepsThem"]
