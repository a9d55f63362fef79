// Zydis knows the opcodes.
#include <Zydis/Zydis.h>

#include "binary/instruction.h"

namespace optbench {

const uint32_t kIncrementFlags =
    ZYDIS_CPUFLAG_OF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_PF;

namespace {

constexpr size_t kNearJumpSize = 5;

struct Decoded {
  ZydisDecodedInstruction info;
  ZydisDecodedOperand all_operands[ZYDIS_MAX_OPERAND_COUNT];

  std::span<const ZydisDecodedOperand> operands() const {
    return {all_operands, info.operand_count};
  }
};

bool DecodeFully(Bytes code, Decoded& decoded) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded.info,
                                             decoded.all_operands));
}

Flow FlowOf(const ZydisDecodedInstruction& info) {
  if (info.mnemonic == ZYDIS_MNEMONIC_UD2 || info.mnemonic == ZYDIS_MNEMONIC_UD1)
    return Flow::kTrap;
  // Filed under branches, but they name no target and normally go on to the next instruction.
  if (info.mnemonic == ZYDIS_MNEMONIC_XEND || info.mnemonic == ZYDIS_MNEMONIC_XABORT) {
    return Flow::kNext;
  }
  switch (info.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return Flow::kConditional;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return Flow::kJump;
    case ZYDIS_CATEGORY_CALL:
      return Flow::kCall;
    case ZYDIS_CATEGORY_RET:
      return Flow::kReturn;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
      return Flow::kSystemCall;
    default:
      return Flow::kNext;
  }
}

// These name an address without moving data.
bool IsHint(const ZydisDecodedInstruction& info) {
  switch (info.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
      return true;
    default:
      return info.mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
  }
}

bool IsByChance(const ZydisDecodedInstruction& info) {
  switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
    case ZYDIS_MNEMONIC_RDPMC:
    case ZYDIS_MNEMONIC_RDPID:
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
      return true;
    default:
      return false;
  }
}

// A shift by zero and a `rep` of zero rounds leave the flags alone; the kernel restores them.
bool MayKeepFlags(const Decoded& decoded) {
  const ZydisInstructionCategory category = decoded.info.meta.category;
  if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE) {
    for (const ZydisDecodedOperand& operand : decoded.operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return operand.imm.value.u % 32 == 0;
    }
    return true;
  }
  return category == ZYDIS_CATEGORY_STRINGOP || FlowOf(decoded.info) == Flow::kSystemCall;
}

// Calls `visit` with the index and absolute address of each operand that is relative to rip.
template <typename Visit>
void ForEachRelative(const Decoded& decoded, uint64_t address, Visit visit) {
  for (int i = 0; i < decoded.info.operand_count_visible; ++i) {
    const ZydisDecodedOperand& operand = decoded.all_operands[i];
    ZyanU64 target = 0;
    if (((operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative) ||
         (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP)) &&
        ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded.info, &operand, address, &target))) {
      visit(i, target);
    }
  }
}

// Appends to code that will start at `base`. Addresses in the request are absolute.
bool Append(std::vector<uint8_t>& code, uint64_t base, ZydisEncoderRequest request) {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZyanUSize size = sizeof bytes;
  if (!ZYAN_SUCCESS(
          ZydisEncoderEncodeInstructionAbsolute(&request, bytes, &size, base + code.size()))) {
    return false;
  }
  code.insert(code.end(), bytes, bytes + size);
  return true;
}

bool AppendJump(std::vector<uint8_t>& code, uint64_t base, uint64_t target) {
  ZydisEncoderRequest request{};
  request.machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
  request.mnemonic = ZYDIS_MNEMONIC_JMP;
  request.branch_type = ZYDIS_BRANCH_TYPE_NEAR;
  request.branch_width = ZYDIS_BRANCH_WIDTH_32;
  request.operand_count = 1;
  request.operands[0].type = ZYDIS_OPERAND_TYPE_IMMEDIATE;
  request.operands[0].imm.u = target;
  return Append(code, base, request);
}

bool AppendMoved(std::vector<uint8_t>& code, uint64_t base, const Decoded& decoded, uint64_t from) {
  ZydisEncoderRequest request;
  // A moved call would leave a return address that no unwind table covers.
  if (FlowOf(decoded.info) == Flow::kCall ||
      !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
          &decoded.info, decoded.all_operands, decoded.info.operand_count_visible, &request))) {
    return false;
  }
  ForEachRelative(decoded, from, [&](int i, uint64_t target) {
    if (request.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY) {
      request.operands[i].mem.displacement = static_cast<int64_t>(target);
      return;
    }
    request.operands[i].imm.u = target;
    request.branch_type = ZYDIS_BRANCH_TYPE_NEAR;
    request.branch_width = ZYDIS_BRANCH_WIDTH_32;
  });
  return Append(code, base, request);
}

std::optional<Instruction> Decode(Bytes code) {
  Decoded decoded;
  if (!DecodeFully(code, decoded)) return std::nullopt;
  const ZydisDecodedInstruction& info = decoded.info;
  Instruction result{};
  result.length = info.length;
  result.flow = FlowOf(info);
  result.direct = info.raw.imm[0].is_relative;
  if (result.direct) result.distance = info.length + info.raw.imm[0].value.s;
  result.landing_mark = info.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
  result.by_chance = IsByChance(info);
  result.repeats =
      info.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
  for (const ZydisDecodedOperand& operand : decoded.operands()) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
        IsHint(info)) {
      continue;
    }
    const bool reads = operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    const bool writes = operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    result.loads += reads;
    result.stores += writes;
    result.updates_memory |= reads && writes;
  }
  if (const ZydisAccessedFlags* flags = info.cpu_flags) {
    result.flags_read = flags->tested;
    if (!MayKeepFlags(decoded)) {
      result.flags_killed = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
    }
  }
  return result;
}

std::optional<Detour> MakeDetour(Bytes function, uint64_t address, uint64_t stub_address,
                                 uint64_t handler) {
  Detour detour;
  detour.stub = {0xff, 0x25, 0, 0, 0, 0};  // jmp *0(%rip): the handler may be far away.
  for (int byte = 0; byte < 8; ++byte) detour.stub.push_back(handler >> (8 * byte));
  detour.original = stub_address + detour.stub.size();

  bool movable = true;
  size_t moved = 0;
  Decoded decoded;
  for (size_t at = 0; at < function.size(); at += decoded.info.length) {
    if (!DecodeFully(function.subspan(at), decoded)) return std::nullopt;
    ForEachRelative(decoded, address + at, [&](int, uint64_t target) {
      if (target > address && target < address + kNearJumpSize) movable = false;
    });
    if (at >= kNearJumpSize) continue;
    movable &= AppendMoved(detour.stub, stub_address, decoded, address + at);
    moved = at + decoded.info.length;
  }
  if (!movable || moved < kNearJumpSize ||
      !AppendJump(detour.stub, stub_address, address + moved) ||
      !AppendJump(detour.entry, address, stub_address)) {
    return std::nullopt;
  }
  return detour;
}

}  // namespace

const Architecture kX86{Decode, MakeDetour};

}  // namespace optbench
