// What the rewriter adds to a module, for the runtime and for BlockTable.
#pragma once

#include <cstdint>

namespace optbench::table {

// A note of this name holds two 32-bit offsets, each from itself: to the start and to the end of
// the module's counters. Notes can be found in memory before any of the module's code runs.
constexpr char kNoteName[] = "optbench";

// This section is not loaded, so its addresses are link-time ones and need no relocation. It has
// one record a function: a Function, the function's name, then its Blocks. The linker drops a
// record together with its function.
constexpr char kSection[] = ".optbench_blocks";
constexpr uint32_t kMagic = 0x4f420001;

struct Function {
  uint32_t magic, name_size;
  uint64_t block_count;
  uint64_t code;
  uint64_t counters;  // One 64-bit counter a block.
};

// Offsets are from Function::code. The weights come from decoding the linked code around the
// probe, because linkers rewrite instructions: a GOT load becomes a `lea`, a TLS call goes away.
struct Block {
  uint32_t start, probe_start, probe_end, end;
  uint32_t spills, reloads;
};

}  // namespace optbench::table
