// Finds the basic blocks of a file by assembling it once with a marker on every line of code, and
// decoding the bytes between the markers.
#pragma once

#include <string>
#include <vector>

#include "binary/instruction.h"
#include "rewriter/assembly.h"

namespace optbench {

struct Step {
  static constexpr size_t kNoLine = -1;

  Instruction instruction;
  size_t line;       // kNoLine if it starts inside a data directive, where nothing can be added.
  size_t last_line;  // A prefix has a line of its own.
  bool spill = false, reload = false;
  Bytes bytes = {};  // If they can stand for its line, which takes longer to assemble.
};

// Runs whole or not at all: it also ends at a call, which may never return.
struct Block {
  std::vector<std::string_view> labels;
  std::vector<Step> steps;
  size_t probe_line = 0;  // The counter goes before this line.
  bool flags_live = false;
  std::string_view callee = {};  // Where its last step goes, if that has a name.
};

struct Function {
  std::string_view name;
  std::vector<Block> blocks;
};

class BlockFinder {
 public:
  explicit BlockFinder(const Assembly& assembly);

  // Instructions that repeat an earlier one are left out.
  std::string WithMarkers() const;
  // Points into `marked`, the assembled WithMarkers(). Throws Error for code that cannot be
  // counted.
  std::vector<Function> Find(const ElfFile& marked) const;

 private:
  const Assembly& assembly_;
  std::vector<size_t> originals_;  // For each line, the one whose bytes it has.
};

// Sets each block's probe_line. On x86-64 that is the first point where `inc` destroys no flag that
// is read later, or its start, with flags_live, if there is none.
void PlaceProbes(const Assembly& assembly, std::vector<Function>& functions);

// Sets each block's callee, and each step's spill and reload.
void Mark(const Assembly& assembly, Function& function);

}  // namespace optbench
