// TESTS tests of equal work (20,000 by default). With SLOW=N, test N does 1% more.
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "work.h"

namespace {

class Busy : public testing::Test {
 public:
  explicit Busy(long rounds) : rounds_(rounds) {}
  void TestBody() override { Work(rounds_); }

 private:
  long rounds_;
};

long Setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text ? std::strtol(text, nullptr, 10) : otherwise;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const long count = Setting("TESTS", 20000), slow = Setting("SLOW", -1);
  for (long i = 0; i < count; ++i) {
    const long rounds = i == slow ? 1010 : 1000;
    testing::RegisterTest(("Suite" + std::to_string(i / 100)).c_str(),
                          ("Test" + std::to_string(i)).c_str(), nullptr, nullptr, __FILE__,
                          __LINE__, [rounds]() -> Busy* { return new Busy(rounds); });
  }
  return RUN_ALL_TESTS();
}
