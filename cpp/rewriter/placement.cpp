#include <algorithm>
#include <unordered_map>

#include "rewriter/blocks.h"

namespace optbench {
namespace {

constexpr uint32_t kAllFlags = ~0U;

uint32_t LiveBefore(const Step& step, uint32_t live_after) {
  return (live_after & ~step.instruction.flags_killed) | step.instruction.flags_read;
}

// Backward liveness of the flags, to a fixed point over the whole file. The ABI passes no flags to
// or from a function, but those that the machine outliner makes follow no ABI.
class Liveness {
 public:
  Liveness(const Assembly& assembly, const std::vector<Function>& functions)
      : assembly_(assembly), functions_(functions), live_(functions.size()) {
    for (size_t f = 0; f < functions.size(); ++f) {
      live_[f].at_block.resize(functions[f].blocks.size());
      for (size_t b = 0; b < functions[f].blocks.size(); ++b) {
        for (const std::string_view label : functions[f].blocks[b].labels) places_[label] = {f, b};
      }
    }
    while (std::exchange(changed_, false)) {
      for (size_t f = 0; f < functions.size(); ++f) {
        for (size_t b = functions[f].blocks.size(); b-- > 0;) Update(f, b);
      }
    }
  }

  uint32_t After(size_t function, size_t block) const {
    const Step& last = functions_[function].blocks[block].steps.back();
    const Live& live = live_[function];
    const Flow flow = last.instruction.flow;
    const bool by_hand = assembly_.lines[last.last_line].inline_asm;
    const uint32_t next = Next(function, block);
    if (flow == Flow::kTrap) return 0;
    if (flow == Flow::kReturn) return by_hand ? kAllFlags : live.at_return;
    if (flow == Flow::kNext || flow == Flow::kSystemCall) return next;
    return AtTarget(live, last) | (flow == Flow::kJump ? 0 : next);
  }

 private:
  struct Live {
    std::vector<uint32_t> at_block;
    uint32_t at_any_address = 0, at_return = 0;
  };
  struct Place {
    size_t function, block;
  };

  void Update(size_t function, size_t index) {
    const Block& block = functions_[function].blocks[index];
    Live& own = live_[function];
    uint32_t live = After(function, index);
    for (size_t s = block.steps.size(); s-- > 0;) live = LiveBefore(block.steps[s], live);
    Grow(own.at_block[index], live);
    for (const std::string_view label : block.labels) {
      if (assembly_.MayBeTargetOfPointer(label)) Grow(own.at_any_address, live);
    }
    if (const Place* target = TargetOf(block.steps.back())) {
      const bool calls = block.steps.back().instruction.flow == Flow::kCall;
      Grow(live_[target->function].at_return, calls ? Next(function, index) : own.at_return);
    }
  }

  void Grow(uint32_t& flags, uint32_t more) {
    changed_ |= std::exchange(flags, flags | more) != flags;
  }

  uint32_t Next(size_t function, size_t block) const {
    const std::vector<uint32_t>& live = live_[function].at_block;
    if (block + 1 < live.size()) return live[block + 1];
    const Step& last = functions_[function].blocks[block].steps.back();
    return last.instruction.flow == Flow::kCall ? 0 : kAllFlags;  // That call does not return.
  }

  const Place* TargetOf(const Step& branch) const {
    const auto found = places_.find(assembly_.lines[branch.last_line].symbol);
    return branch.instruction.direct && found != places_.end() ? &found->second : nullptr;
  }

  uint32_t AtTarget(const Live& own, const Step& branch) const {
    const Line& line = assembly_.lines[branch.last_line];
    if (const Place* target = TargetOf(branch))
      return live_[target->function].at_block[target->block];
    if (branch.instruction.direct)
      return line.inline_asm || IsLocalLabel(line.symbol) ? kAllFlags : 0;
    return branch.instruction.flow == Flow::kCall && !line.inline_asm ? 0 : own.at_any_address;
  }

  const Assembly& assembly_;
  const std::vector<Function>& functions_;
  std::vector<Live> live_;  // By function.
  std::unordered_map<std::string_view, Place> places_;
  bool changed_ = true;
};

size_t LineFor(const Step& step) {
  return step.instruction.landing_mark ? step.last_line + 1 : step.line;
}

// An AArch64 probe leaves the flags alone, but its stores could make a store-exclusive fail for
// ever.
void PlaceAfterExclusiveAccess(Block& block) {
  block.probe_line = LineFor(block.steps.front());
  for (const Step& step : block.steps) {
    if (step.instruction.ends_exclusive_access) block.probe_line = step.last_line + 1;
  }
}

// The first such point is never inside a TLS sequence, which the linker needs whole, because those
// instructions do not touch the flags.
void PlaceWhereFlagsAreDead(Block& block, uint32_t live) {
  block.probe_line = LineFor(block.steps.front());
  block.flags_live = true;
  for (size_t s = block.steps.size(); s-- > 0;) {
    const Step& step = block.steps[s];
    live = LiveBefore(step, live);
    if ((live & kIncrementFlags) || step.line == Step::kNoLine) continue;
    block.probe_line = LineFor(step);
    block.flags_live = false;
  }
}

}  // namespace

void PlaceProbes(const Assembly& assembly, std::vector<Function>& functions) {
  if (assembly.dialect == Dialect::kAArch64) {
    for (Function& function : functions)
      std::ranges::for_each(function.blocks, PlaceAfterExclusiveAccess);
    return;
  }
  const Liveness liveness(assembly, functions);
  for (size_t f = 0; f < functions.size(); ++f) {
    for (size_t b = 0; b < functions[f].blocks.size(); ++b) {
      PlaceWhereFlagsAreDead(functions[f].blocks[b], liveness.After(f, b));
    }
  }
}

}  // namespace optbench
