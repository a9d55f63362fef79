#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/process.h"

namespace optbench {

// The folder that Callgrind writes to, for all the processes of one measured program.
class CallgrindDumps {
 public:
  struct Totals {
    std::map<std::string, uint64_t> counts;   // By our names for the counters.
    std::map<std::string, uint64_t> in_reps;  // The part of each that is rounds of `rep`, if any.
    nlohmann::json graph;                     // Only if it was asked for.
    std::string flaw;                         // Why they are not the whole, if they are not.
  };

  // Instructions are counted besides the `counters`. Without `whole_process`, nothing counts until
  // the runtime says so.
  CallgrindDumps(const std::vector<std::string>& counters, bool whole_process);
  CallgrindDumps(const CallgrindDumps&) = delete;
  CallgrindDumps& operator=(const CallgrindDumps&) = delete;
  ~CallgrindDumps();

  // Makes the command run under `tool`, which is Callgrind's executable.
  void Wrap(Command& command, const std::string& tool) const;
  // Adds up the dumps that were finished since the last call. All but `primary` are its children.
  Totals Take(pid_t primary, bool with_graph);
  // Forgets them, and the complaints of processes that have ended.
  void Drop();
  // Why Valgrind stopped a process, if it did.
  std::string Complaint() const;

 private:
  std::map<std::string, std::vector<std::string>> events_;  // By counter.
  bool whole_process_;
  std::filesystem::path folder_;
  Fd open_folder_;
};

}  // namespace optbench
