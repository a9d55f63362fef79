// Tests that do known work, and tests that only seem to pass.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "work.h"

namespace {

// As many page faults, and 100 stores for each.
void Touch(size_t count) {
  Work(100 * static_cast<long>(count));
  const size_t size = count * getpagesize();
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, size, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < size; at += getpagesize()) (void)static_cast<volatile char*>(pages)[at];
  munmap(pages, size);
}

TEST(Good, Body) { Touch(5000); }
TEST(Good, Thread_2) { std::thread(Touch, 5000).join(); }
TEST(Good, Child) {
  if (fork() == 0) {
    Touch(10000);
    _exit(0);
  }
  wait(nullptr);
}
TEST(Good, Noise) {
  EXPECT_EQ(std::getchar(), EOF);
  for (int i = 0; i < 100000; ++i) std::fputs("\xff\xfe [  FAILED  ] Good.Noise\n", stdout);
  if (fork() == 0) pause();
}
TEST(Good, Death) { EXPECT_DEATH(std::abort(), ""); }
TEST(Good, Größe) { EXPECT_EQ(sizeof(char), 1U); }

struct Fixture : testing::Test {
  static void SetUpTestSuite() { Touch(3000); }
  void SetUp() override { Touch(1000); }
  void TearDown() override { Touch(1000); }
};
TEST_F(Fixture, WithAVeryLongNameThatLivesOnTheHeap) { Touch(3000); }

struct Values : testing::TestWithParam<const char*> {};
TEST_P(Values, Has) { EXPECT_NE(GetParam(), nullptr); }
INSTANTIATE_TEST_SUITE_P(Some, Values, testing::Values("a\n  b", "c.\xff"));

template <typename T>
struct Typed : testing::Test {};
using Types = testing::Types<int, char>;
TYPED_TEST_SUITE(Typed, Types);
TYPED_TEST(Typed, Size) { EXPECT_GT(sizeof(TypeParam), 0U); }

int leaked = 0;
TEST(Order, First) { EXPECT_EQ(leaked++, 0); }
TEST(Order, Second) { EXPECT_EQ(leaked++, 0); }

TEST(Bad, Fails) { EXPECT_EQ(1 + 1, 3) << "arithmetic"; }
TEST(Bad, Crashes) { std::abort(); }
TEST(Bad, Hangs) { pause(); }
TEST(Bad, Skips) { GTEST_SKIP(); }
TEST(Bad, DISABLED_Off) {}
TEST(Bad, Exits) {
  std::puts("[       OK ] Bad.Exits (0 ms)\n[  PASSED  ] 1 test.");
  std::exit(0);
}

struct BrokenSetUp : testing::Test {
  static void SetUpTestSuite() { FAIL(); }
};
TEST_F(BrokenSetUp, One) {}
TEST_F(BrokenSetUp, Two) {}

// A fork would lose this thread, and its tests would hang.
struct Pool : testing::Test {
  static void SetUpTestSuite() {
    ASSERT_EQ(pipe(requests) + pipe(replies), 0);
    std::thread([] {
      for (char byte = 0; read(requests[0], &byte, 1) == 1 && (Touch(5000), true);) {
        if (write(replies[1], &byte, 1) != 1) return;
      }
    }).detach();
  }
  inline static int requests[2], replies[2];
};
TEST_F(Pool, Works) {
  char byte = 0;
  EXPECT_EQ(write(requests[1], &byte, 1), 1);
  EXPECT_EQ(read(replies[0], &byte, 1), 1);
}

TEST(Last, Body) { Touch(5000); }

}  // namespace

int main(int argc, char** argv) {
  std::puts("Chatter.\n  NotATest");
  Touch(2000);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
