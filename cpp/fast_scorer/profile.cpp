#include "fast_scorer/profile.h"

#include <llvm/CodeGen/MachineJumpTableInfo.h>

namespace optbench {

Profile::Profile(llvm::MachineFunction& function, const std::vector<SiteCounts>& cases)
    : graph_(GraphOf(function)),
      sites_(SitesOf(function, graph_)),
      tag_scope_(llvm::DISubprogram::getDistinct(
          function.getFunction().getContext(), nullptr, "", "", nullptr, 0, nullptr, 0, nullptr, 0,
          0, llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagZero, nullptr)) {
  for (const auto& [number, site] : llvm::enumerate(sites_)) {
    llvm::MachineBasicBlock& block = *site.block;
    blocks_.push_back(block.getNumber());
    callees_.push_back(site.call ? SymbolOf(*site.call) : "");
    if (block.isEHPad() || block.hasAddressTaken() || block.isInlineAsmBrIndirectTarget()) {
      pinned_.insert(&block);
    }
    if (site.kind == Site::kAfterCall) Tag(*site.call, number);
    if (site.kind == Site::kConditionFails) {
      for (llvm::MachineInstr& each : block.terminators()) Tag(each, number);
    }
  }
  if (const llvm::MachineJumpTableInfo* tables = function.getJumpTableInfo()) {
    for (const auto& [table, entry] : llvm::enumerate(tables->getJumpTables())) {
      for (const auto& [index, block] : llvm::enumerate(entry.MBBs)) slots_[block] = {table, index};
    }
  }
  for (const SiteCounts& counts : cases) cases_.push_back(Describe(counts));
}

Profile::Case Profile::Describe(SiteCounts counts) const {
  if (counts.size() > sites_.size()) {
    llvm::report_fatal_error("a function has other blocks than in the build", false);
  }
  counts.resize(sites_.size());
  Case described{std::vector<Outcomes>(graph_.size()), {}};
  std::vector<double> at_end(graph_.size()), inflow(graph_.size());
  for (size_t site = 0; site < sites_.size(); ++site) {
    const int block = blocks_[site];
    if (sites_[site].kind == Site::kConditionFails) {
      described.outcomes[block] = {at_end[block] - counts[site], counts[site]};
      for (const int side : {0, 1}) {
        inflow[graph_[block].to[side]] += described.outcomes[block][side];
      }
    } else {
      at_end[block] = counts[site];
    }
  }
  for (size_t block = 0; block < graph_.size(); ++block) {
    if (graph_[block].next != kNone) inflow[graph_[block].next] += at_end[block];
  }
  for (size_t site = 0; site < sites_.size(); ++site) {
    const Site::Kind kind = sites_[site].kind;
    if (kind == Site::kConditionFails) continue;
    const double expected = kind == Site::kStart ? inflow[blocks_[site]] : counts[site - 1];
    if (counts[site] != expected) described.surplus.emplace_back(site, counts[site] - expected);
  }
  return described;
}

// A debug location is all that the passes keep when they copy or rewrite an instruction.
void Profile::Tag(llvm::MachineInstr& instruction, int site) const {
  instruction.setDebugLoc(llvm::DILocation::get(tag_scope_->getContext(), site + 1, 0, tag_scope_));
}

int Profile::TagOf(const llvm::MachineInstr& instruction) const {
  const llvm::DebugLoc& place = instruction.getDebugLoc();
  return place && place.getScope() == tag_scope_ ? static_cast<int>(place.getLine()) - 1 : kNone;
}

const llvm::MachineBasicBlock* Profile::FindStart(const llvm::MachineFunction& function,
                                                  int site) const {
  if (site == 0) return &function.front();
  const llvm::MachineBasicBlock* block = sites_[site].block;
  if (pinned_.contains(block)) return block;
  const auto slot = slots_.find(block);
  if (slot == slots_.end()) return nullptr;
  const auto& targets = function.getJumpTableInfo()->getJumpTables()[slot->second.table].MBBs;
  return slot->second.index < targets.size() ? targets[slot->second.index] : nullptr;
}

// By site. Calls that have been merged lose their tags, and are known by their callee if it is the
// only such call's.
std::vector<const llvm::MachineInstr*> Profile::FindCalls(
    const llvm::MachineFunction& function) const {
  std::vector<const llvm::MachineInstr*> calls(sites_.size());
  llvm::DenseMap<llvm::StringRef, const llvm::MachineInstr*> merged;
  for (const llvm::MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& each : block) {
      if (!each.isCall() || each.isTerminator()) continue;
      if (const int site = TagOf(each); site != kNone) {
        calls[site] = &each;
      } else if (const auto [at, is_first] = merged.try_emplace(SymbolOf(each), &each); !is_first) {
        at->second = nullptr;
      }
    }
  }
  for (size_t site = 0; site < calls.size(); ++site) {
    if (!calls[site]) calls[site] = merged.lookup(callees_[site]);
  }
  return calls;
}

std::vector<Counts> Profile::Price(llvm::MachineFunction& function, const GotSymbols& got) const {
  Graph finished = GraphOf(function);
  std::vector<Counts> prices(finished.size());
  for (const llvm::MachineBasicBlock& block : function) {
    prices[block.getNumber()] = PriceFrom(block, block.begin(), got);
    for (const llvm::MachineInstr& each : block.terminators()) {
      if (const int site = TagOf(each);
          site != kNone && sites_[site].kind == Site::kConditionFails) {
        finished[block.getNumber()].origin = blocks_[site];
      }
    }
  }
  const std::vector<const llvm::MachineInstr*> calls = FindCalls(function);

  std::vector<Counts> totals;
  for (const Case& one : cases_) {
    Counts& total = totals.emplace_back();
    std::vector<Source> sources;
    for (const auto& [site, count] : one.surplus) {
      if (sites_[site].kind == Site::kStart) {
        if (const llvm::MachineBasicBlock* block = FindStart(function, site)) {
          sources.push_back({blocks_[site], block->getNumber(), count, true});
        }
      } else if (const llvm::MachineInstr* call = calls[site]) {
        const llvm::MachineBasicBlock& block = *call->getParent();
        sources.push_back({blocks_[site], block.getNumber(), count, false});
        total.Add(PriceFrom(block, std::next(llvm::MachineBasicBlock::const_iterator(call)), got),
                  count);
      }
    }
    const std::vector<Flow> flows = Carry(graph_, one.outcomes, sources, finished);
    for (const llvm::MachineBasicBlock& block : function) {
      const int number = block.getNumber(), condition = finished[number].condition;
      total.Add(prices[number], flows[number].entered);
      if (condition != kNone) {
        total.Add(PriceOfLaterJumps(block, condition, flows[number].outcomes), 1);
      }
    }
  }
  return totals;
}

}  // namespace optbench
