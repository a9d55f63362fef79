// What we need to know about machine code, for x86-64 and for AArch64.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/elf_file.h"

namespace optbench {

enum class Flow { kNext, kConditional, kJump, kCall, kReturn, kSystemCall, kTrap };

inline bool FallsThrough(Flow flow) {
  return flow != Flow::kJump && flow != Flow::kReturn && flow != Flow::kTrap;
}

struct Instruction {
  unsigned length;
  Flow flow;
  bool direct;        // The target of the branch is in the instruction...
  int64_t distance;   // ...and lies this far from its start.
  bool landing_mark;  // endbr64 or bti, which must stay first in its block.
  bool ends_exclusive_access;
  bool by_chance;  // It reads a clock, a random number or the CPU's own number.
  bool repeats;    // It is an x86 string instruction with `rep`.
  unsigned loads, stores;
  bool updates_memory;                // One operand is both read and written. x86-64 only.
  uint32_t flags_read, flags_killed;  // x86-64 only.
};

// Sends a function's calls to a handler, which can still call the original.
struct Detour {
  std::vector<uint8_t> entry;  // Replaces the start of the function.
  std::vector<uint8_t> stub;   // Goes at `stub_address`.
  uint64_t original;           // Call this for the function as it was.
};

struct Architecture {
  std::optional<Instruction> (*decode)(Bytes code);
  // Nothing if the function's first instructions cannot be moved.
  std::optional<Detour> (*make_detour)(Bytes function, uint64_t address, uint64_t stub_address,
                                       uint64_t handler);
};

extern const Architecture kX86, kAArch64;

// The flags that x86's `inc` overwrites: all arithmetic ones but carry.
extern const uint32_t kIncrementFlags;

// Null for any other.
inline const Architecture* ArchitectureOf(const ElfFile& file) {
  return file.machine() == EM_X86_64 ? &kX86 : file.machine() == EM_AARCH64 ? &kAArch64 : nullptr;
}

}  // namespace optbench
