#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "harness/gtest.h"

namespace optbench {

using Tests = std::map<int, std::string_view>;  // By index, which is the order that they run in.

// The flag that selects the tests. A long one is passed in a file.
class TestFilter {
 public:
  TestFilter(const Tests& tests, bool everything);
  const std::string& flag() const { return flag_; }

 private:
  Fd file_;
  std::string flag_;
};

// One start of a gtest executable whose tests have regions. It removes from `pending` the tests
// that it logs: at least one, unless it meets a test that cannot be forked.
class TestBatch {
 public:
  TestBatch(const Job& job, const TestSelection& selection, Tests& pending, bool only_first,
            SampleLog& log);
  void Run();

  // Whether the last test that was about to start could have been forked.
  bool could_fork() const { return could_fork_; }

 private:
  protocol::TestAction Start(const protocol::Message& message);
  void End(const protocol::Message& message);
  void Fail(int index, const Failure& failure, bool with_output = true);
  void ExplainTheRest();

  Tests& pending_;
  Tests batch_;
  // Tests can share a name, and no filter parts them. Those yet to start, the next one last.
  std::unordered_map<std::string_view, std::vector<int>> by_name_;
  SampleLog& log_;
  bool forks_;
  std::string only_test_;  // Its name, if the process is for one.
  TestFilter filter_;
  Session session_;
  std::optional<int> current_;
  bool could_fork_ = true, any_started_ = false, any_failed_ = false;
};

}  // namespace optbench
