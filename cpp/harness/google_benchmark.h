#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/sample_log.h"

namespace optbench {

struct BenchmarkSelection {
  std::vector<std::string> names;  // All that the executable lists, in its order.
  std::vector<int> chosen;         // Indices into `names`.
  int64_t iterations = 0;          // 0 leaves them to the library, to measure time.
  std::map<int, int64_t> slices;   // By index: the iterations of each run, if runs are slices.
  int runs = 1;
};

// Gives each chosen benchmark one line in the log. They share a process, which is started again
// for the rest if one of them ends it.
void RunGoogleBenchmark(const Job& job, const BenchmarkSelection& selection, SampleLog& log);

}  // namespace optbench
