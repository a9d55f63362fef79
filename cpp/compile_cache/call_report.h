// Tells optbench what a compile or link read, for compiler_opt/building/calls.py.
//
// A report is a file of fields that each end in a NUL: the start in nanoseconds, the working
// directory, the output, the text of the dependency file, the compiler, and words that may name
// files.
#pragma once

#include <chrono>
#include <filesystem>

#include "command/invocation.h"

namespace optbench {

// The dependency file that the call writes, or nothing. It can write only one.
std::string DependencyList(const Invocation& call);

class CallReport {
 public:
  // Has `call` list the files that it reads. Without the `folder`, no one wants a report.
  CallReport(std::filesystem::path folder, Invocation& call);

  void Add(const Words& words) { words_.insert(words_.end(), words.begin(), words.end()); }
  // Once `call` has succeeded.
  void Write(const Invocation& call);

 private:
  std::chrono::nanoseconds started_ = std::chrono::system_clock::now().time_since_epoch();
  std::filesystem::path folder_;
  std::string list_;  // Empty if there is to be no report.
  Words words_;
};

}  // namespace optbench
