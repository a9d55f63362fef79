"""What the real executables do that other gtest programs seldom do."""

import platform

import pytest
from build_kit import Measured, build

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="regions need x86-64")

SOURCE = r"""
#include <gtest/gtest.h>

// As with PartitionAlloc, what an allocation costs depends on all the earlier ones.
extern "C" void* __libc_malloc(size_t);
static size_t allocated;
extern "C" void* malloc(size_t size) {
  for (volatile size_t left = (allocated += size) % 4093; left;) left = left - 1;
  return __libc_malloc(size);
}

TEST(Heap, Allocates) { void* volatile block = malloc(1); }
TEST(Heap, Neighbour) {}
TEST(Check, Dies) { EXPECT_DEATH(abort(), ""); }

int main(int argc, char** argv) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = tmp_path_factory.mktemp("habits") / "habits.cpp"
    source.write_text(SOURCE)
    return build(source.with_suffix(""), [source], ["-O0"], link=["-lgtest"])


def counts(program, pattern, *flags):
    measured = Measured(program, "--counters=instructions", f"--filter={pattern}", *flags)
    assert not measured.failures
    return {row["name"]: row["instructions"] for row in measured.rows}


def test_a_counted_allocator_does_not_show_which_other_tests_were_chosen(program):
    def alone_and_together(*flags):
        return {counts(program, each, *flags)["Heap.Allocates"] for each in ("Allocates", "Heap")}

    assert len(alone_and_together("--isolation=fork")) == 2
    assert len(alone_and_together()) == 1


def test_a_threadsafe_death_test_is_counted_with_its_child(program):
    found = counts(program, "Dies|Neighbour", "--repetitions=1")
    assert found["Check.Dies"] > 10 * found["Heap.Neighbour"]
