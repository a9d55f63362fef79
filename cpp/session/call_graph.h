#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "binary/elf_file.h"

namespace optbench {

// Who called whom, and what each instruction cost, summed over Callgrind's dumps.
class CallGraph {
 public:
  // RunUnderCallgrind() gives dumps the shape that this reads.
  void Add(const std::filesystem::path& dump);
  // In the shape of results/call_graph.py's RawGraph, but for its `counters`.
  nlohmann::json Json() const;
  // How much of an event is from instructions with `rep`, of which Callgrind counts every round.
  uint64_t InReps(const std::string& event) const;
  uint64_t InstructionsOutsideLibraries() const;

 private:
  class Reader;
  using Costs = std::vector<uint64_t>;  // One for each event.

  struct Function {
    size_t module;
    std::string name;
    bool nested;  // These are the runs of it that began while it was running already.
    bool library;
    std::map<uint64_t, Costs> costs;  // By link-time address. A library has all of its at 0.
  };
  struct Calls {
    uint64_t count = 0;
    Costs costs;  // With all that they called.
  };

  size_t FunctionOf(const std::string& module, const std::string& name);

  std::vector<std::string> events_, modules_;
  std::map<std::string, ElfFile> files_;  // By module.
  Costs in_reps_;
  std::vector<Function> functions_;
  std::map<std::pair<std::string, std::string>, size_t> numbers_;  // By module and name.
  std::map<std::tuple<size_t, size_t, uint64_t>, Calls> calls_;    // By caller, callee and address.
};

}  // namespace optbench
