// A64 sorts its instructions into classes by a few fixed bits (Arm ARM, "A64 instruction set
// encoding"), and the class is all that we need. So extensions that no disassembler in the
// distributions knows yet are counted too.
#include <cstring>

#include "binary/instruction.h"

namespace optbench {
namespace {

struct Word {
  uint32_t bits;

  bool Is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  uint32_t Field(int low, int width) const { return bits >> low & ((1U << width) - 1); }
  int64_t Signed(int low, int width) const {
    return static_cast<int32_t>(bits << (32 - low - width)) >> (32 - width);
  }
};

// Where a direct branch keeps its distance, in instructions.
struct Offset {
  int low, width;
};

std::optional<Offset> BranchOffset(Word word) {
  if (word.Is(0x7c000000, 0x14000000)) return Offset{0, 26};  // b, bl
  if (word.Is(0xff000000, 0x54000000)) return Offset{5, 19};  // b.cond
  if (word.Is(0x7e000000, 0x34000000)) return Offset{5, 19};  // cbz, cbnz
  if (word.Is(0x7e000000, 0x36000000)) return Offset{5, 14};  // tbz, tbnz
  if (word.Is(0x7e000000, 0x74000000)) return Offset{5, 9};   // cb<cc>
  return std::nullopt;
}

Flow FlowOf(Word word) {
  if (word.Is(0xfc000000, 0x14000000)) return Flow::kJump;
  if (word.Is(0xfc000000, 0x94000000)) return Flow::kCall;
  if (BranchOffset(word)) return Flow::kConditional;
  if (word.Is(0xfe000000, 0xd6000000)) {  // To a register, with or without authentication.
    const uint32_t kind = word.Field(21, 2);
    return kind == 0 ? Flow::kJump : kind == 1 ? Flow::kCall : Flow::kReturn;
  }
  if (word.Is(0xffc0001f, 0x5500001f)) return Flow::kReturn;  // retaasppc
  if (word.Is(0xffe00000, 0xd4000000)) return Flow::kSystemCall;
  if (word.Is(0xff000000, 0xd4000000) || word.Is(0xffff0000, 0)) return Flow::kTrap;
  return Flow::kNext;
}

enum Access : unsigned { kNone = 0, kLoad = 1, kStore = 2, kBoth = 3 };

Access ByLoadBit(Word word) { return word.Field(22, 1) ? kLoad : kStore; }

// For the forms with one register, where `size` and `opc` tell the direction.
Access BySizeAndOpcode(Word word) {
  if (word.Field(26, 1)) return ByLoadBit(word);
  const uint32_t opcode = word.Field(22, 2);
  if (word.Field(30, 2) == 3 && opcode == 2) return kNone;  // A prefetch.
  return opcode ? kLoad : kStore;
}

Access AtomicAccess(Word word) {
  const uint32_t operation = word.Field(12, 4);
  if (operation == 12 || operation == 13) return kLoad;  // ldapr, ld64b
  const bool block = word.Field(30, 2) == 3 && operation >= 9 && operation <= 11;
  return block && word.Field(22, 2) == 0 ? kStore : kBoth;
}

Access ScalableAccess(Word word) {
  const bool prefetch = word.Is(0xffc08010, 0x85c00000) || word.Is(0xbe60e010, 0x8400e000) ||
                        word.Is(0xfe60e010, 0x8400c000) || word.Is(0xbfa08010, 0x84200000) ||
                        word.Is(0xffe08010, 0xc4608000);
  return prefetch ? kNone : word.Field(29, 3) == 7 ? kStore : kLoad;
}

Access AccessOf(Word word) {
  if (word.Is(0x9e000000, 0x84000000)) return ScalableAccess(word);
  if (word.Is(0xbe000000, 0xa0000000) && (word.Field(30, 1) || !word.Field(23, 1))) {
    return word.Field(21, 1) ? kStore : kLoad;  // The matrix extension's.
  }
  if (word.Is(0xffffffe0, 0xd50b7420)) return kStore;  // dc zva
  if (!word.Is(0x0a000000, 0x08000000)) return kNone;
  switch (word.Field(28, 2)) {
    case 0: {  // Exclusive, ordered, compare-and-swap, and vector structures.
      const bool swaps = word.Is(0x3fa00000, 0x08a00000) || word.Is(0xbfa00000, 0x08200000);
      return swaps ? kBoth : ByLoadBit(word);
    }
    case 1:
      if (!word.Field(24, 1)) return word.Is(0xff000000, 0xd8000000) ? kNone : kLoad;  // Literal.
      if (word.Is(0x3b200c00, 0x19000400)) return word.Field(22, 2) == 3 ? kStore : kBoth;  // cpy
      if (!word.Field(21, 1))
        return word.Field(26, 1) ? ByLoadBit(word) : word.Field(22, 2) ? kLoad : kStore;
      if (word.Field(30, 2) != 3) return kBoth;             // Atomics of 128 bits.
      return word.Field(10, 2) ? kStore : ByLoadBit(word);  // Memory tags.
    case 2:                                                 // Pairs.
      return ByLoadBit(word);
    default:
      if (word.Is(0x01200c00, 0x00200000)) return AtomicAccess(word);
      return word.Is(0x01200400, 0x00200400) ? kLoad : BySizeAndOpcode(word);  // ldraa
  }
}

std::optional<Word> FirstWord(Bytes code) {
  Word word{};
  if (code.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, code.data(), sizeof word);
  return word;
}

std::optional<Instruction> Decode(Bytes code) {
  const std::optional<Word> word = FirstWord(code);
  if (!word) return std::nullopt;
  Instruction result{};
  result.length = sizeof(Word);
  result.flow = FlowOf(*word);
  if (const std::optional<Offset> offset = BranchOffset(*word)) {
    result.direct = true;
    result.distance = 4 * word->Signed(offset->low, offset->width);
  }
  // bti; and paciasp and pacibsp, which stand in for it.
  result.landing_mark = word->Is(0xffffff3f, 0xd503241f) || word->Is(0xffffffbf, 0xd503233f);
  // mrs from the generic timer's counts, rndr and rndrrs.
  result.by_chance = word->Is(0xffffff00, 0xd53be000) || word->Is(0xffffffc0, 0xd53b2400);
  const Access access = AccessOf(*word);
  result.loads = (access & kLoad) != 0;
  result.stores = (access & kStore) != 0;
  result.ends_exclusive_access = access == kStore && word->Is(0x3f800000, 0x08000000);
  return result;
}

void Append(std::vector<uint8_t>& code, uint64_t value, int size = 4) {
  for (int byte = 0; byte < size; ++byte) code.push_back(value >> (8 * byte));
}

uint32_t WithOffset(Word word, Offset offset, int64_t instructions) {
  const uint32_t mask = ((1U << offset.width) - 1) << offset.low;
  return (word.bits & ~mask) | (static_cast<uint32_t>(instructions) << offset.low & mask);
}

// Appends to code that will start at `base`.
bool AppendJump(std::vector<uint8_t>& code, uint64_t base, uint64_t target) {
  const int64_t instructions = static_cast<int64_t>(target - base - code.size()) / 4;
  Append(code, WithOffset({0x14000000}, {0, 26}, instructions));
  return std::abs(instructions) < 1 << 25;
}

// Does what `word` did at `from`, then goes on after it.
bool AppendMoved(std::vector<uint8_t>& code, uint64_t base, Word word, uint64_t from) {
  if (FlowOf(word) == Flow::kCall || word.Is(0x3b000000, 0x18000000)) return false;  // Literal.
  if (const std::optional<Offset> offset = BranchOffset(word)) {
    Append(code, WithOffset(word, *offset, 2));
    return AppendJump(code, base, from + 4) &&
           AppendJump(code, base, from + 4 * word.Signed(offset->low, offset->width));
  }
  if (!word.Is(0x1f000000, 0x10000000)) {
    Append(code, word.bits);
    return AppendJump(code, base, from + 4);
  }
  const int64_t distance = 4 * word.Signed(5, 19) + word.Field(29, 2);  // adr or adrp
  Append(code, 0x58000040 | word.Field(0, 5));                          // ldr xN, .+8
  const bool near = AppendJump(code, base, from + 4);
  Append(code, word.Field(31, 1) ? (from & -4096) + 4096 * distance : from + distance, 8);
  return near;
}

std::optional<Detour> MakeDetour(Bytes function, uint64_t address, uint64_t stub_address,
                                 uint64_t handler) {
  Detour detour;
  Append(detour.stub, 0x58000050);  // ldr x16, .+8: the handler may be far away.
  Append(detour.stub, 0xd61f0200);  // br x16
  Append(detour.stub, handler, 8);
  detour.original = stub_address + detour.stub.size();
  const std::optional<Word> first = FirstWord(function);
  if (!first || !AppendMoved(detour.stub, stub_address, *first, address) ||
      !AppendJump(detour.entry, address, stub_address)) {
    return std::nullopt;
  }
  return detour;
}

}  // namespace

const Architecture kAArch64{Decode, MakeDetour};

}  // namespace optbench
