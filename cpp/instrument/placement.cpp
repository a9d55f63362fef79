#include "instrument/placement.h"

#include <unordered_map>

namespace optbench {
namespace {

constexpr uint32_t kAllFlags = ~0U;

uint32_t LiveBefore(const Step& step, uint32_t live_after) {
  return (live_after & ~step.instruction.flags_killed) | step.instruction.flags_read;
}

// Backward liveness of the flags, to a fixed point.
class Liveness {
 public:
  Liveness(const Assembly& assembly, const Function& function)
      : assembly_(assembly), blocks_(function.blocks), live_in_(blocks_.size()) {
    std::vector<bool> address_taken(blocks_.size());
    for (size_t i = 0; i < blocks_.size(); ++i) {
      for (const std::string_view label : blocks_[i].labels) {
        by_label_[label] = i;
        if (!IsLocalLabel(label) || assembly.address_taken.contains(label)) address_taken[i] = true;
      }
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t i = blocks_.size(); i-- > 0;) {
        uint32_t live = After(i);
        for (size_t s = blocks_[i].steps.size(); s-- > 0;)
          live = LiveBefore(blocks_[i].steps[s], live);
        changed |= std::exchange(live_in_[i], live) != live;
        if (address_taken[i]) at_any_address_ |= live;
      }
    }
  }

  uint32_t After(size_t block) const {
    const Step& last = blocks_[block].steps.back();
    const uint32_t next = block + 1 < blocks_.size() ? live_in_[block + 1] : kAllFlags;
    const bool by_hand = assembly_.lines[last.last_line].inline_asm;
    switch (last.instruction.flow) {
      case Flow::kConditional:
        return next | AtTarget(last);
      case Flow::kJump:
        return AtTarget(last);
      // The ABI passes no flags to or from a function. Hand-written code might.
      case Flow::kCall:
        return by_hand ? next | AtTarget(last) : 0;
      case Flow::kReturn:
        return by_hand ? kAllFlags : 0;
      case Flow::kTrap:
        return 0;
      default:
        return next;
    }
  }

 private:
  uint32_t AtTarget(const Step& branch) const {
    if (!branch.instruction.direct) return at_any_address_;
    const Line& line = assembly_.lines[branch.last_line];
    if (const auto found = by_label_.find(line.symbol); found != by_label_.end()) {
      return live_in_[found->second];
    }
    // A tail call, unless it goes to a part of this function in another section.
    const bool part = IsLocalLabel(line.symbol) || line.symbol.ends_with(".cold") ||
                      line.symbol.find(".__part.") != std::string_view::npos;
    return part || line.inline_asm ? kAllFlags : 0;
  }

  const Assembly& assembly_;
  const std::vector<Block>& blocks_;
  std::unordered_map<std::string_view, size_t> by_label_;
  std::vector<uint32_t> live_in_;
  uint32_t at_any_address_ = 0;
};

// An AArch64 probe leaves the flags alone, but its stores could make a store-exclusive fail for
// ever.
void PlaceAfterExclusiveAccess(Block& block) {
  const Step& first = block.steps.front();
  block.probe_line = first.instruction.landing_mark ? first.last_line + 1 : first.line;
  for (const Step& step : block.steps) {
    if (step.instruction.ends_exclusive_access) block.probe_line = step.last_line + 1;
  }
}

// The first such point is never inside a TLS sequence, which the linker needs whole, because those
// instructions do not touch the flags.
void PlaceWhereFlagsAreDead(const Assembly& assembly, Function& function) {
  const Liveness liveness(assembly, function);
  for (size_t i = 0; i < function.blocks.size(); ++i) {
    Block& block = function.blocks[i];
    const Step& first = block.steps.front();
    block.probe_line = first.instruction.landing_mark ? first.last_line + 1 : first.line;
    block.flags_live = true;
    uint32_t live = liveness.After(i);
    for (size_t s = block.steps.size(); s-- > 0;) {
      const Step& step = block.steps[s];
      live = LiveBefore(step, live);
      if ((live & kIncrementFlags) || step.line == Step::kNoLine) continue;
      block.probe_line = step.instruction.landing_mark ? step.last_line + 1 : step.line;
      block.flags_live = false;
    }
  }
}

}  // namespace

void PlaceProbes(const Assembly& assembly, Function& function) {
  if (assembly.dialect == Dialect::kX86) return PlaceWhereFlagsAreDead(assembly, function);
  for (Block& block : function.blocks) PlaceAfterExclusiveAccess(block);
}

}  // namespace optbench
