// What the rewriter adds to a module, for the runtime and for BlockTable.
#pragma once

#include <cstdint>
#include <string_view>

namespace optbench::table {

// The runtime finds a module's counters by this name, before any of the module's code runs.
constexpr char kCounterSection[] = "optbench_counts";

// This section is not loaded, so its addresses are link-time ones and need no relocation. The
// linker drops a function's record together with the function. A record is:
//   a FunctionHeader, and the function's name;
//   a BlockRecord for each block;
//   for each block, the 64-bit NameHash of the symbol that it calls or jumps to, or 0;
//   for each block, 32-bit positions among its instructions: its spills, then its reloads.
constexpr char kSection[] = ".optbench_blocks";
constexpr uint32_t kMagic = 0x4f420000;  // Plus the version.
constexpr uint32_t kVersion = 3;

// For compiler_opt/results/functions.py, and dropped with its function like the above. A record is
// the 64-bit address of the code; the 32-bit numbers of its spills, reloads and copies, or -1 where
// they are not marked; and the name of its source file, ended by a NUL.
constexpr char kFunctionSection[] = ".optbench_functions";

// The names of the inline functions that were instrumented, each ended by a NUL. They stay even if
// the linker takes another copy.
constexpr char kInlineSection[] = ".optbench_inline";

// A module has this section if some of its code is from a compiler that marks no spills or reloads.
constexpr char kUnmarkedSection[] = ".optbench_unmarked";

struct FunctionHeader {
  uint32_t magic, name_size;
  uint64_t block_count;
  uint64_t code;
  uint64_t counters;  // One 64-bit counter a block.
};

// Offsets are from FunctionHeader::code. The weights come from decoding the linked code around the
// probe, because linkers rewrite instructions: a GOT load becomes a `lea`, a TLS call goes away.
// A block that holds only its probe counts a conditional tail call, and the jump follows it.
struct BlockRecord {
  uint32_t start, probe_start, probe_end, end;
  uint32_t spills, reloads;
};

// Stands for the symbol in a jump through a table of the function's own labels.
constexpr char kOwnLabel[] = "(own label)";

// FNV-1a.
constexpr uint64_t NameHash(std::string_view name, uint64_t hash = 0xcbf29ce484222325) {
  for (const unsigned char c : name) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

}  // namespace optbench::table
