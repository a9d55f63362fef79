// What we need to know about an x86-64 instruction. Zydis knows the opcodes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/elf_file.h"

namespace optbench::x86 {

enum class Flow { kNext, kConditional, kJump, kCall, kReturn, kSystemCall, kTrap };

struct Instruction {
  unsigned length;
  Flow flow;
  bool direct;        // The target of the branch is in the instruction.
  bool landing_mark;  // endbr64, which must stay first in its block.
  unsigned loads, stores;
  uint32_t flags_read, flags_killed;
};

// The flags that `inc` overwrites: all arithmetic ones but carry.
extern const uint32_t kIncrementFlags;

std::optional<Instruction> Decode(Bytes code);

// Sends a function's calls to a handler, which can still call the original.
struct Detour {
  std::vector<uint8_t> entry;  // Replaces the start of the function.
  std::vector<uint8_t> stub;   // Goes at `stub_address`.
  uint64_t original;           // Call this for the function as it was.
};

// Nothing if the function's first instructions cannot be moved.
std::optional<Detour> MakeDetour(Bytes function, uint64_t address, uint64_t stub_address,
                                 uint64_t handler);

}  // namespace optbench::x86
