#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/sample_log.h"

namespace optbench {

struct BenchmarkSelection {
  std::vector<std::string> names;          // All that the executable lists, in its order.
  std::vector<int> chosen;                 // Indices into `names`.
  int64_t iterations = 0;                  // 0 leaves them to the library, to measure time.
  std::map<int, int64_t> case_iterations;  // By index: in place of `iterations`.
  std::map<int, int64_t>
      slices;                  // By index: the iterations of each run, in place of the library's.
  int runs = 1;                // More are slices.
  bool watches_loops = false;  // Of a timed benchmark with one thread, whose loop can be found.
};

// Gives each chosen benchmark one line in the log. They share a process, which is started again
// for the rest if one of them ends it.
void RunGoogleBenchmark(const Job& job, const BenchmarkSelection& selection, SampleLog& log);

struct BenchmarkProcess;

// An executable that has done its set-up, and waits just before its first benchmark. A fork of it
// is in the same state as a process that was started afresh.
class WaitingBenchmark {
 public:
  // With no names, it is ready to run all that it has.
  WaitingBenchmark(const Job& job, const std::vector<std::string>& names,
                   const std::vector<int>& chosen);
  ~WaitingBenchmark();

  // 0 once it no longer waits, or if it never did.
  pid_t pid() const;
  // A line for each benchmark. Empty if that failed.
  std::string List(bool in_fork);
  // As RunGoogleBenchmark, for the benchmarks that it was started for.
  void Run(const Job& job, const BenchmarkSelection& selection, bool in_fork, SampleLog& log);

 private:
  void Wait();

  std::unique_ptr<BenchmarkProcess> process_;
};

}  // namespace optbench
