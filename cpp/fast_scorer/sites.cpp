#include "fast_scorer/sites.h"

#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace optbench {
namespace {

int OrdinarySuccessor(llvm::MachineBasicBlock& block) {
  for (const llvm::MachineBasicBlock* each : block.successors()) {
    if (!each->isEHPad() && block.isLayoutSuccessor(each)) return each->getNumber();
  }
  return kNone;
}

Node NodeOf(llvm::MachineBasicBlock& block, const llvm::TargetInstrInfo& target, int outside) {
  if (block.succ_empty()) return {};
  // analyzeBranch gives up on a conditional tail call.
  if (const auto first = block.getFirstTerminator();
      first != block.end() && first->isCall() &&
      target.getName(first->getOpcode()).ends_with("_CC")) {
    return {.condition = static_cast<int>(first->getOperand(1).getImm()),
            .to = {outside, (*block.succ_begin())->getNumber()}};
  }
  llvm::MachineBasicBlock *holds = nullptr, *fails = nullptr;
  llvm::SmallVector<llvm::MachineOperand, 1> condition;
  if (target.analyzeBranch(block, holds, fails, condition)) return {};
  if (!holds) return {.next = OrdinarySuccessor(block)};
  if (condition.empty()) return {.next = holds->getNumber()};
  if (!fails) fails = block.getNextNode();
  return {.condition = static_cast<int>(condition[0].getImm()),
          .to = {holds->getNumber(), fails ? fails->getNumber() : outside}};
}

}  // namespace

Graph GraphOf(llvm::MachineFunction& function) {
  const int outside = static_cast<int>(function.getNumBlockIDs());
  Graph graph(outside + 1);
  for (llvm::MachineBasicBlock& block : function) {
    graph[block.getNumber()] = NodeOf(block, *function.getSubtarget().getInstrInfo(), outside);
  }
  return graph;
}

llvm::StringRef SymbolOf(const llvm::MachineInstr& instruction) {
  for (const llvm::MachineOperand& each : instruction.operands()) {
    if (each.isGlobal()) return each.getGlobal()->getName();
    if (each.isSymbol()) return each.getSymbolName();
  }
  return {};
}

std::vector<Site> SitesOf(llvm::MachineFunction& function, const Graph& graph) {
  std::vector<Site> sites;
  for (llvm::MachineBasicBlock& block : function) {
    sites.push_back({Site::kStart, &block});
    for (llvm::MachineInstr& each : block) {
      if (each.isCall() && !each.isTerminator()) sites.push_back({Site::kAfterCall, &block, &each});
    }
    if (graph[block.getNumber()].condition != kNone) {
      sites.push_back({Site::kConditionFails, &block});
    }
  }
  return sites;
}

}  // namespace optbench
