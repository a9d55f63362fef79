#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace optbench {

// The folder that Callgrind writes to, for all the processes of one measured program.
class CallgrindDumps {
 public:
  struct Totals {
    int dumps = 0;
    std::map<std::string, uint64_t> counts;  // By our names for the counters.
    nlohmann::json graph;                    // Only if it was asked for.
  };

  CallgrindDumps();
  CallgrindDumps(const CallgrindDumps&) = delete;
  CallgrindDumps& operator=(const CallgrindDumps&) = delete;
  ~CallgrindDumps();

  // Without `from_start`, nothing counts until the runtime says so.
  std::vector<std::string> Options(bool from_start) const;
  // Adds up the dumps that were finished since the last call.
  Totals Take(bool with_graph = false);
  // Of the dump that a process leaves when it ends.
  void DropLast(pid_t pid) const { std::filesystem::remove(folder_ / std::to_string(pid)); }

 private:
  std::filesystem::path folder_;
};

}  // namespace optbench
