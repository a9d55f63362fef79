#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "binary/chance.h"
#include "binary/instruction.h"
#include "binary/table_format.h"

namespace optbench {

constexpr std::array<const char*, 6> kExactCounters = {"instructions", "loads",  "stores",
                                                       "branches",     "spills", "reloads"};
using Weights = std::array<uint64_t, kExactCounters.size()>;

// Stands for the name of whatever is called through a pointer.
constexpr char kThroughPointer[] = "(through a pointer)";

// Addresses are link-time ones.
struct LinkedBlock {
  std::string_view function;
  uint64_t function_address;
  uint64_t start, probe_start, probe_end, end;
  Weights weights;  // Of one execution.
  // The NameHash of what it calls, unless that is plainly an instrumented part of this module.
  uint64_t callee;
  // The same for all that may leave this module's counted code, and so also kThroughPointer's.
  uint64_t way_out;
  unsigned reps;  // Like a call of memset, each does work that the weights do not show.
  Chance chance;
  std::vector<uint64_t> spills, reloads;
};

// Knows the blocks of a linked module.
class BlockTable {
 public:
  explicit BlockTable(const std::string& path);

  const std::string& path() const { return path_; }

  // A block's id is the link-time address of its counter, over 8.
  const LinkedBlock& BlockOf(uint64_t id);
  // Whether this address is in an instrumented function.
  bool Covers(uint64_t address) const;
  // Whether a call that the loader binds to this NameHash can end in this module's counted code.
  bool Exports(uint64_t name) const { return exports_.contains(name); }
  const std::unordered_set<uint64_t>& exports() const { return exports_; }
  // Whether any block names this symbol in a call.
  bool Calls(const std::string& name) const;
  // The symbol behind a block's callee. Empty if the module was stripped of it.
  std::string_view NameOf(uint64_t callee);

 private:
  struct FunctionEntry {
    table::FunctionHeader header;
    std::string_view name;
    Bytes blocks, callees, marks;
  };

  FunctionEntry ReadFunction(Bytes& rest);
  LinkedBlock Decode(const FunctionEntry& function, size_t index);
  bool Defines(uint64_t name);
  uint64_t WayOut(const Instruction& branch, uint64_t address, uint64_t name);

  std::string path_;
  ElfFile file_;
  std::vector<FunctionEntry> functions_;               // By counter address.
  std::vector<std::pair<uint64_t, uint64_t>> ranges_;  // Of their code, in order.
  std::unordered_set<uint64_t> exports_, own_;         // NameHashes of counted functions.
  std::unordered_set<uint64_t> imports_, ifuncs_;
  std::unordered_map<uint64_t, std::string_view> names_;  // By NameHash, from the first use on.
  std::unordered_map<uint64_t, LinkedBlock> blocks_;      // Decoded on first use: most never run.
};

// The inline functions that were instrumented, but for which the linker or the loader takes a
// copy that was not. `modules` are an executable and its libraries, in the loader's order.
std::vector<std::string> DroppedFunctions(const std::vector<std::string>& modules);

}  // namespace optbench
