#pragma once

#include <string>
#include <vector>

#include "harness/sample_log.h"

namespace optbench {

enum class Isolation {
  kFork,     // A fork after initialisation, or else a process, for each test.
  kProcess,  // A process for each test.
  kNone,     // One process, started again after a test ends it.
};

struct TestSelection {
  std::vector<std::string> names;
  std::vector<int> chosen;  // Indices into `names`.
  Isolation isolation = Isolation::kFork;
  bool has_regions = true;  // Otherwise each test's whole process counts.
  int threads = 1;
};

// Gives each chosen test one line in the log. Returns how many could not be forked.
int RunGoogleTest(const Job& job, const TestSelection& selection, SampleLog& log);

}  // namespace optbench
